//! A matrix in a slice.

use std::array::from_fn;

/// A view of a row-major matrix, for [`Block::multiply_add`](crate::block::Block::multiply_add). Its items may lie in a
/// slice, a buffer or a shared array. Indices and sizes are given as `[x, y]`.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T, const TRANSPOSED: bool = false>(pub(super) Stored<'a, T>);

/// A matrix as it lies in memory. The slice has an item for each index within the size.
#[derive(Clone, Copy)]
pub(super) struct Stored<'a, T> {
    pub items: &'a [T],
    pub size: [usize; 2],
    /// The items from one row to the next.
    pub stride: usize,
}

impl<'a, T> Matrix<'a, T> {
    /// A matrix of `[width, height]` items.
    ///
    /// # Panics
    ///
    /// If the slice has another length.
    #[inline]
    #[track_caller]
    pub fn new(items: &'a [T], [width, height]: [usize; 2]) -> Self {
        let length = items.len();
        assert!(
            width.checked_mul(height) == Some(length),
            "{length} items are no matrix of {width} columns and {height} rows"
        );
        Matrix(Stored {
            items,
            size: [width, height],
            stride: width,
        })
    }

    /// The matrix whose columns are this one's rows. No item moves.
    #[inline]
    pub fn transposed(self) -> Matrix<'a, T, true> {
        Matrix(self.0)
    }
}

impl<T, const TRANSPOSED: bool> Matrix<'_, T, TRANSPOSED> {
    /// Its width and its height.
    #[inline]
    pub fn size(&self) -> [usize; 2] {
        Self::turn(self.0.size)
    }

    /// The box of a size from an origin on, as far as it lies within this matrix.
    ///
    /// ```
    /// let matrix = outrigger::block::Matrix::new(&[0i8; 12], [4, 3]);
    /// assert_eq!(matrix.part([1, 2], [2, 2]).size(), [2, 1]);
    /// assert_eq!(matrix.transposed().part([1, 2], [2, 2]).size(), [2, 2]);
    /// ```
    #[inline]
    pub fn part(self, origin: [usize; 2], size: [usize; 2]) -> Self {
        let (whole, origin, size) = (self.0, Self::turn(origin), Self::turn(size));
        // It can wrap or lie beyond the end only if the part is empty.
        let start = (origin[1].wrapping_mul(whole.stride)).wrapping_add(origin[0]);
        Matrix(Stored {
            items: &whole.items[start.min(whole.items.len())..],
            size: from_fn(|axis| size[axis].min(whole.size[axis].saturating_sub(origin[axis]))),
            stride: whole.stride,
        })
    }

    /// Zero beyond the edges.
    #[inline]
    pub(super) fn at(&self, index: [usize; 2]) -> T
    where
        T: Copy + Default,
    {
        self.0.at(Self::turn(index))
    }

    #[inline]
    fn turn([x, y]: [usize; 2]) -> [usize; 2] {
        if TRANSPOSED { [y, x] } else { [x, y] }
    }
}

impl<T: Copy + Default> Stored<'_, T> {
    #[inline]
    pub fn holds(&self, [x, y]: [usize; 2]) -> bool {
        (x < self.size[0]) & (y < self.size[1])
    }

    #[inline]
    pub fn address(&self, [x, y]: [usize; 2]) -> *const T {
        let row = self
            .items
            .as_ptr()
            .wrapping_add(y.wrapping_mul(self.stride));
        row.wrapping_add(x)
    }

    /// Zero beyond the edges.
    #[inline]
    pub fn at(&self, index: [usize; 2]) -> T {
        match self.holds(index) {
            // SAFETY: the slice has an item for that index.
            true => unsafe { self.address(index).read() },
            false => T::default(),
        }
    }
}
