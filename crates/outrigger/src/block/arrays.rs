//! Arrays that live as long as their block.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{self, Deref, DerefMut, Index, IndexMut};

use outrigger_abi::intrinsic;

use super::{Block, check, flatten, widen};
use crate::{HasAtomic, on_device};

/// An array in a block's shared memory. Index it with `[x, y]`, or use it as a slice of its rows, one after another.
pub struct Shared<'b, T, const N: usize> {
    pub(crate) start: *mut T,
    pub(super) size: [usize; N],
    /// The memory, on the host.
    owner: ManuallyDrop<Vec<T>>,
    block: PhantomData<&'b mut [T]>,
}

/// One value for each thread, kept from one thread loop to the next. A GPU holds them in registers if their number is
/// a constant of at most 4,096, and otherwise in shared memory.
pub struct PerThread<'b, T, const N: usize>(pub(super) Shared<'b, T, N>);

// SAFETY: it is a `&mut [T]`.
unsafe impl<T: Send, const N: usize> Send for Shared<'_, T, N> {}
// SAFETY: it is a `&mut [T]`.
unsafe impl<T: Sync, const N: usize> Sync for Shared<'_, T, N> {}

impl<const N: usize> Block<N> {
    /// A new shared array, filled with a value.
    ///
    /// Its size may depend on captured values, on the block's place and on a sequential loop's variable, but not on
    /// data that the loop reads. Inside such a loop, the array of one round must not be used in the next.
    #[inline]
    pub fn shared<T: Copy + Send + Sync, const M: usize>(
        &self,
        size: [usize; M],
        value: T,
    ) -> Shared<'_, T, M> {
        self.shared_from(size, |_| value)
    }

    /// A new [`shared`](Self::shared) array, which the block's threads fill with `item(index)`.
    ///
    /// ```
    /// let mut reversed = [1, 2, 3, 4, 5];
    /// outrigger::Device::open()?.for_each_tile_1d(&mut reversed, 3, |block, mut tile| {
    ///     let copy = block.shared_from(block.size(), |[i]| tile[i]);
    ///     block.for_each(&mut tile, |i, item| *item = copy[copy.len() - 1 - i]);
    /// })?;
    /// assert_eq!(reversed, [3, 2, 1, 5, 4]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[inline]
    pub fn shared_from<T: Copy + Send + Sync, const M: usize>(
        &self,
        size: [usize; M],
        item: impl Fn([usize; M]) -> T + Sync,
    ) -> Shared<'_, T, M> {
        let array = self.allocate::<T, M>(size);
        // SAFETY: each thread writes its own element, which initialises them all.
        unsafe { self.threads(size, |index| array.own(index).write(item(index))) };
        array
    }

    /// A value for each thread of the loops that have this size, such as the sums of a tiled product.
    #[inline]
    pub fn per_thread<T: Copy + Send + Sync, const M: usize>(
        &self,
        size: [usize; M],
        value: T,
    ) -> PerThread<'_, T, M> {
        PerThread(self.shared(size, value))
    }

    #[inline]
    pub(crate) fn uninitialised<T, const M: usize>(
        &self,
        size: [usize; M],
    ) -> Shared<'_, MaybeUninit<T>, M> {
        self.allocate(size)
    }

    /// The caller initialises the elements.
    #[inline]
    fn allocate<T, const M: usize>(&self, size: [usize; M]) -> Shared<'_, T, M> {
        let [width, height, depth] = widen(size, 1);
        let mut owner = Vec::new();
        let start = if on_device() {
            intrinsic::shared(width, height, depth, size_of::<T>(), align_of::<T>()).cast()
        } else {
            let count = width
                .checked_mul(height)
                .and_then(|area| area.checked_mul(depth));
            let reserved = count.is_some_and(|count| owner.try_reserve_exact(count).is_ok());
            assert!(
                reserved,
                "the host has no room for a shared array of the size {size:?}"
            );
            owner.as_mut_ptr()
        };
        Shared {
            start,
            size,
            owner: ManuallyDrop::new(owner),
            block: PhantomData,
        }
    }
}

impl<T, const N: usize> Shared<'_, T, N> {
    /// Its length on each axis.
    #[inline]
    pub fn size(&self) -> [usize; N] {
        self.size
    }

    /// Its items as atomics, which any thread may update.
    ///
    /// ```
    /// use std::sync::atomic::Ordering::Relaxed;
    ///
    /// let mut counts = [0; 3];
    /// outrigger::Device::open()?.for_each_tile_1d(&mut counts, 3, |block, mut tile| {
    ///     let mut bins = block.shared([3], 0u32);
    ///     let atomics = bins.as_atomic();
    ///     block.for_range(0..10, |i| {
    ///         atomics[i % 3].fetch_add(1, Relaxed);
    ///     });
    ///     block.for_each(&mut tile, |i, count| *count = bins[i]);
    /// })?;
    /// assert_eq!(counts, [4, 3, 3]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[inline]
    pub fn as_atomic(&mut self) -> &[T::Atomic]
    where
        T: HasAtomic,
    {
        // SAFETY: the twin has the same layout, and the borrow is exclusive.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.len()) }
    }

    /// The element of the running thread, in a loop of this array's size.
    #[inline]
    pub(crate) fn own(&self, index: [usize; N]) -> *mut T {
        let position = flatten(index, self.size);
        match on_device() {
            true => {
                intrinsic::own_slot(self.start.cast(), position.wrapping_mul(size_of::<T>())).cast()
            }
            false => self.start.wrapping_add(position),
        }
    }

    #[inline]
    fn count(&self) -> usize {
        self.size.into_iter().fold(1, usize::wrapping_mul)
    }
}

impl<T, const N: usize> Drop for Shared<'_, T, N> {
    #[inline]
    fn drop(&mut self) {
        if !on_device() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.owner) }
        }
    }
}

impl<T, const N: usize> Deref for Shared<'_, T, N> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the array holds that many values.
        unsafe { std::slice::from_raw_parts(self.start, self.count()) }
    }
}

impl<T, const N: usize> DerefMut for Shared<'_, T, N> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the array holds that many values.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.count()) }
    }
}

impl<T, const N: usize> Index<[usize; N]> for Shared<'_, T, N> {
    type Output = T;

    #[inline]
    #[track_caller]
    fn index(&self, index: [usize; N]) -> &T {
        check(index, self.size);
        // SAFETY: the index is checked.
        unsafe { &*self.start.add(flatten(index, self.size)) }
    }
}

impl<T, const N: usize> IndexMut<[usize; N]> for Shared<'_, T, N> {
    #[inline]
    #[track_caller]
    fn index_mut(&mut self, index: [usize; N]) -> &mut T {
        check(index, self.size);
        // SAFETY: the index is checked.
        unsafe { &mut *self.start.add(flatten(index, self.size)) }
    }
}

macro_rules! index_as_slice {
    ($($index:ty),*) => {$(
        impl<T, const N: usize> Index<$index> for Shared<'_, T, N> {
            type Output = <[T] as Index<$index>>::Output;

            #[inline]
            #[track_caller]
            fn index(&self, index: $index) -> &Self::Output {
                &(**self)[index]
            }
        }

        impl<T, const N: usize> IndexMut<$index> for Shared<'_, T, N> {
            #[inline]
            #[track_caller]
            fn index_mut(&mut self, index: $index) -> &mut Self::Output {
                &mut (**self)[index]
            }
        }
    )*};
}

index_as_slice!(
    usize,
    ops::Range<usize>,
    ops::RangeFrom<usize>,
    ops::RangeTo<usize>,
    ops::RangeInclusive<usize>,
    ops::RangeToInclusive<usize>,
    ops::RangeFull
);
