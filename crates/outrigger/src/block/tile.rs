//! The part of an output that one block writes.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};

use super::{check, flatten};

/// A box of an output's items. Index it with `[x, y]` from its own corner, or pass it to a thread loop.
pub struct Tile<'b, T, const N: usize> {
    pub(super) start: *mut T,
    pub(super) size: [usize; N],
    /// The size of the whole output.
    pub(super) whole: [usize; N],
    pub(super) items: PhantomData<&'b mut [T]>,
}

/// A [`Tile`] cut into smaller ones, for a thread loop that gives one to each thread.
pub struct Parts<'t, T, const N: usize> {
    pub(super) tile: Tile<'t, T, N>,
    pub(super) part: [usize; N],
}

// SAFETY: it is a `&mut [T]` with gaps.
unsafe impl<T: Send, const N: usize> Send for Tile<'_, T, N> {}
// SAFETY: it is a `&mut [T]` with gaps.
unsafe impl<T: Sync, const N: usize> Sync for Tile<'_, T, N> {}

impl<T, const N: usize> Tile<'_, T, N> {
    /// Its length on each axis.
    #[inline]
    pub fn size(&self) -> [usize; N] {
        self.size
    }

    /// Cuts it into parts of a size. Those at the far edges may be smaller.
    ///
    /// ```
    /// let mut owners = [0; 5];
    /// outrigger::Device::open()?.for_each_tile_1d(&mut owners, 8, |block, mut tile| {
    ///     block.for_each(tile.parts([2]), |thread, mut part| part.as_mut_slice().fill(thread));
    /// })?;
    /// assert_eq!(owners, [0, 0, 1, 1, 2]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If a length is 0.
    #[inline]
    #[track_caller]
    pub fn parts(&mut self, size: [usize; N]) -> Parts<'_, T, N> {
        assert!(
            size.iter().all(|&length| length != 0),
            "a part's size must not be 0"
        );
        Parts {
            tile: Tile {
                items: PhantomData,
                ..*self
            },
            part: size,
        }
    }

    #[inline]
    pub(super) fn element(&self, index: [usize; N]) -> *mut T {
        self.start.wrapping_add(flatten(index, self.whole))
    }
}

impl<T> Tile<'_, T, 1> {
    /// Its items.
    #[inline]
    pub fn as_slice(&self) -> &[T] {
        // SAFETY: one axis has no gaps.
        unsafe { std::slice::from_raw_parts(self.start, self.size[0]) }
    }

    /// Its items.
    #[inline]
    pub fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: one axis has no gaps.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.size[0]) }
    }
}

impl<T, const N: usize> Index<[usize; N]> for Tile<'_, T, N> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: [usize; N]) -> &T {
        check(index, self.size);
        // SAFETY: the index is checked.
        unsafe { &*self.element(index) }
    }
}

impl<T, const N: usize> IndexMut<[usize; N]> for Tile<'_, T, N> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; N]) -> &mut T {
        check(index, self.size);
        // SAFETY: the index is checked.
        unsafe { &mut *self.element(index) }
    }
}

impl<T> Index<usize> for Tile<'_, T, 1> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: usize) -> &T {
        &self.as_slice()[index]
    }
}

impl<T> IndexMut<usize> for Tile<'_, T, 1> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.as_mut_slice()[index]
    }
}
