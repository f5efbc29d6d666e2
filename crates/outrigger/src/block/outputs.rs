//! What a thread loop can write to.

use std::array::from_fn;
use std::marker::PhantomData;

use outrigger_abi::intrinsic;

use super::{Grid, Parts, PerThread, Shared, Tile, flatten};
use crate::on_device;

/// The outputs of a thread loop with `N` axes: `&mut` a [`Tile`], a [`Shared`] array, [`PerThread`] values, a slice or
/// an array; the [`Parts`] of a tile; or a tuple of two to four of those.
pub trait ThreadOutputs<const N: usize>: for<'i> LendToThread<'i> + sealed::Outputs<N> {}

impl<const N: usize, O: sealed::Outputs<N>> ThreadOutputs<N> for O {}

/// What [`ThreadOutputs`] lend to one thread: `&mut` an item, a [`Tile`], or a tuple of those.
// The defaulted parameter limits `for<'i>` to the lifetimes that `Self` outlives.
pub trait LendToThread<'i, Bound = &'i Self> {
    /// The loan.
    type Item;
}

mod sealed {
    use super::LendToThread;

    pub trait Outputs<const N: usize>: for<'i> LendToThread<'i> {
        const IS_SINGLE: bool = true;

        /// The indices that all outputs have.
        fn size(&self) -> [usize; N];

        /// The size of the first of the block's arrays among them.
        fn span(&self) -> Option<[usize; N]> {
            None
        }

        /// Comes before the loop.
        fn begin(&self) {}

        /// # Safety
        ///
        /// The index must be within the size, and lent only once by a loop over `span`.
        unsafe fn lend<'i>(
            &self,
            index: [usize; N],
            span: [usize; N],
        ) -> <Self as LendToThread<'i>>::Item;
    }
}

macro_rules! block_array {
    ($($array:ident $(.$field:tt)?),*) => {$(
        impl<'i, T, const N: usize> LendToThread<'i> for &mut $array<'_, T, N> {
            type Item = &'i mut T;
        }

        impl<T: Send, const N: usize> sealed::Outputs<N> for &mut $array<'_, T, N> {
            #[inline]
            fn size(&self) -> [usize; N] {
                self$(.$field)?.size
            }

            #[inline]
            fn span(&self) -> Option<[usize; N]> {
                Some(self$(.$field)?.size)
            }

            #[inline]
            unsafe fn lend<'i>(&self, index: [usize; N], span: [usize; N]) -> <Self as LendToThread<'i>>::Item {
                let array = &self$(.$field)?;
                let is_own = (0..N).all(|axis| span[axis] == array.size[axis]);
                // SAFETY: the caller vouches for the index.
                unsafe { &mut *if is_own { array.own(index) } else { array.start.add(flatten(index, array.size)) } }
            }
        }
    )*};
}

block_array!(Shared, PerThread.0);

impl<'i, T, const N: usize> LendToThread<'i> for &mut Tile<'_, T, N> {
    type Item = &'i mut T;
}

impl<T: Send, const N: usize> sealed::Outputs<N> for &mut Tile<'_, T, N> {
    #[inline]
    fn size(&self) -> [usize; N] {
        self.size
    }

    #[inline]
    unsafe fn lend<'i>(
        &self,
        index: [usize; N],
        _: [usize; N],
    ) -> <Self as LendToThread<'i>>::Item {
        // SAFETY: the caller vouches for the index.
        unsafe { &mut *self.element(index) }
    }
}

impl<'i, T, const N: usize> LendToThread<'i> for Parts<'_, T, N> {
    type Item = Tile<'i, T, N>;
}

impl<T: Send, const N: usize> sealed::Outputs<N> for Parts<'_, T, N> {
    #[inline]
    fn size(&self) -> [usize; N] {
        from_fn(|axis| self.tile.size[axis].div_ceil(self.part[axis]))
    }

    #[inline]
    unsafe fn lend<'i>(
        &self,
        index: [usize; N],
        _: [usize; N],
    ) -> <Self as LendToThread<'i>>::Item {
        let (origin, size) = Grid {
            whole: self.tile.size,
            tile: self.part,
        }
        .cut(index);
        Tile {
            start: self.tile.element(origin),
            size,
            whole: self.tile.whole,
            items: PhantomData,
        }
    }
}

macro_rules! row {
    ($([$($generics:tt)*] $row:ty),*) => {$(
        impl<'i, $($generics)*> LendToThread<'i> for &mut $row {
            type Item = &'i mut T;
        }

        impl<$($generics)*> sealed::Outputs<1> for &mut $row where T: Send {
            #[inline]
            fn size(&self) -> [usize; 1] {
                [self.len()]
            }

            #[inline]
            fn begin(&self) {
                if on_device() {
                    intrinsic::lend(self.as_ptr().cast_mut().cast());
                }
            }

            #[inline]
            unsafe fn lend<'i>(&self, [i]: [usize; 1], _: [usize; 1]) -> <Self as LendToThread<'i>>::Item {
                // SAFETY: the caller vouches for the index. The `&mut` is read as the pointer that it is, which keeps
                // its right to write.
                unsafe { &mut *std::ptr::from_ref(self).cast::<*mut $row>().read().cast::<T>().add(i) }
            }
        }
    )*};
}

row!([T] [T], [T, const LENGTH: usize] [T; LENGTH]);

macro_rules! tuple {
    ($($output:ident $index:tt),*) => {
        impl<'i, $($output: LendToThread<'i>),*> LendToThread<'i> for ($($output,)*) {
            type Item = ($($output::Item,)*);
        }

        impl<const N: usize, $($output: sealed::Outputs<N>),*> sealed::Outputs<N> for ($($output,)*) {
            const IS_SINGLE: bool = false;

            #[inline]
            fn size(&self) -> [usize; N] {
                from_fn(|axis| usize::MAX$(.min(self.$index.size()[axis]))*)
            }

            #[inline]
            fn span(&self) -> Option<[usize; N]> {
                None$(.or(self.$index.span()))*
            }

            #[inline]
            fn begin(&self) {
                $(self.$index.begin();)*
            }

            #[inline]
            unsafe fn lend<'i>(&self, index: [usize; N], span: [usize; N]) -> <Self as LendToThread<'i>>::Item {
                // SAFETY: the size is within each output's.
                unsafe { ($(self.$index.lend(index, span),)*) }
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
