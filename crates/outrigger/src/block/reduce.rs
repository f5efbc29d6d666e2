//! Reductions by the threads of one block, in the [fixed tree](crate::Device::reduce).

use std::mem::MaybeUninit;
use std::ops::Range;

use outrigger_abi::blocks::MOST_THREADS;
use outrigger_abi::intrinsic;

use super::Block;
use crate::on_device;

const THREADS: usize = MOST_THREADS as usize;
/// No device that shuffles has smaller warps.
const MOST_WARPS: usize = THREADS / 32;
/// The most values that one thread reduces before the threads combine theirs.
const MOST_OWN: usize = 8;

/// How many values a block reduces at once: a power of two whose tree fits any GPU's shared memory.
pub(crate) const fn group<T>() -> usize {
    match size_of::<T>() {
        ..=4 => THREADS * MOST_OWN,
        5..=8 => THREADS * MOST_OWN / 2,
        9..=32 => THREADS,
        33..=256 => 32,
        _ => 2,
    }
}

impl<const N: usize> Block<N> {
    /// Combines `map(i)` for each index of a range on the block's threads, with the same bits as
    /// [`Device::reduce`](crate::Device::reduce).
    ///
    /// ```
    /// let (matrix, mut largest) = ([3, 9, 4, 1, 5, 2], [0; 2]);
    /// outrigger::Device::open()?.for_each_tile_1d(&mut largest, 1, |block, mut tile| {
    ///     let [row] = block.index();
    ///     tile[0] = block.reduce(0..3, 0, |i| matrix[3 * row + i], i32::max);
    /// })?;
    /// assert_eq!(largest, [9, 5]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[inline]
    pub fn reduce<T: Copy + Send>(
        &self,
        range: Range<usize>,
        identity: T,
        map: impl Fn(usize) -> T + Sync,
        combine: impl Fn(T, T) -> T + Sync,
    ) -> T {
        // The roots of the finished subtrees, one for each bit of the number of groups so far.
        let (mut roots, mut depth) = ([MaybeUninit::<T>::uninit(); usize::BITS as usize], 0usize);
        for done in 0..range.len().div_ceil(group::<T>()) {
            let start = range.start.wrapping_add(done.wrapping_mul(group::<T>()));
            let count = group::<T>().min(range.end.wrapping_sub(start));
            // SAFETY: the count is in range, and the closures are `Sync`.
            let mut value =
                unsafe { self.reduce_group(count, |i| map(start.wrapping_add(i)), &combine) };
            for _ in 0..done.trailing_ones() {
                depth = depth.wrapping_sub(1);
                // SAFETY: the roots below the depth are set.
                value = combine(unsafe { roots[depth % roots.len()].assume_init() }, value);
            }
            roots[depth % roots.len()].write(value);
            depth = depth.wrapping_add(1);
        }
        // SAFETY: as above.
        let roots = (0..depth)
            .rev()
            .map(|index| unsafe { roots[index % roots.len()].assume_init() });
        roots
            .reduce(|right, left| combine(left, right))
            .unwrap_or(identity)
    }

    /// # Safety
    ///
    /// The count must be from 1 to [`group`], and the closures sound to call at the same time.
    #[inline]
    pub(crate) unsafe fn reduce_group<T>(
        &self,
        count: usize,
        leaf: impl Fn(usize) -> T,
        combine: &impl Fn(T, T) -> T,
    ) -> T {
        let shuffles =
            const { group::<T>() >= THREADS } && on_device() && intrinsic::warp_size() != 0;
        // SAFETY: the caller vouches for all that these ask.
        unsafe {
            if shuffles {
                self.reduce_by_shuffles(count, leaf, combine)
            } else {
                self.reduce_in_memory(count, leaf, combine)
            }
        }
    }

    /// Each level of the tree is one thread loop.
    #[inline]
    unsafe fn reduce_in_memory<T>(
        &self,
        mut count: usize,
        leaf: impl Fn(usize) -> T,
        combine: &impl Fn(T, T) -> T,
    ) -> T {
        let memory = self.uninitialised::<T, 1>([group::<T>() + group::<T>() / 2]);
        // SAFETY: each level reads the `count` values at `from` once, and writes half as many to the other part.
        unsafe {
            let (mut from, mut to) = (
                memory.start.cast::<T>(),
                memory.start.add(group::<T>()).cast::<T>(),
            );
            self.threads([count], |[i]| from.add(i).write(leaf(i)));
            while count > 1 {
                self.threads([count / 2], |[pair]| {
                    let left = from.add(pair.wrapping_mul(2));
                    to.add(pair).write(combine(left.read(), left.add(1).read()));
                });
                if count % 2 == 1 {
                    to.add(count / 2)
                        .write(from.add(count.wrapping_sub(1)).read());
                }
                (from, to, count) = (to, from, count.div_ceil(2));
            }
            from.read()
        }
    }

    /// Each thread reduces a few neighbours, each warp its threads' values, and the block those of its warps.
    #[inline]
    unsafe fn reduce_by_shuffles<T>(
        &self,
        count: usize,
        leaf: impl Fn(usize) -> T,
        combine: &impl Fn(T, T) -> T,
    ) -> T {
        let (each, warp) = (
            const { group::<T>().div_ceil(THREADS) },
            intrinsic::warp_size(),
        );
        let (own, received) = (
            self.uninitialised::<T, 1>([THREADS]),
            self.uninitialised::<T, 1>([THREADS]),
        );
        let (warps, busy) = (
            self.uninitialised::<T, 1>([MOST_WARPS]),
            count.div_ceil(each),
        );
        // SAFETY: a busy thread holds a value until the thread before it in the tree takes it, and never reads it after.
        unsafe {
            self.threads([THREADS], |[t]| {
                let first = t.wrapping_mul(each);
                if t < busy {
                    let value = fold::<T, MOST_OWN>(
                        each,
                        count.wrapping_sub(first),
                        |i| leaf(first.wrapping_add(i)),
                        combine,
                    );
                    own.own([t]).cast::<T>().write(value);
                }
            });
            for level in 0..warp.trailing_zeros() {
                let distance = 1usize.wrapping_shl(level);
                intrinsic::shuffle_down(received.start.cast(), own.start.cast(), distance);
                self.threads([THREADS], |[t]| {
                    if t.trailing_zeros() > level && t.wrapping_add(distance) < busy {
                        let (left, right) =
                            (own.own([t]).cast::<T>(), received.own([t]).cast::<T>());
                        left.write(combine(left.read(), right.read()));
                    }
                });
            }
            let warp = warp.max(1);
            self.threads([THREADS], |[t]| {
                if t % warp == 0 && t < busy {
                    warps.start.add(t / warp).write(own.own([t]).read());
                }
            });
            fold::<T, MOST_WARPS>(
                MOST_WARPS,
                busy.div_ceil(warp),
                |i| warps.start.add(i).cast::<T>().read(),
                combine,
            )
        }
    }
}

/// The tree over `leaf(0..count.min(width))`. Where `width` is a constant, the loops unroll into registers.
///
/// # Safety
///
/// The count must not be 0, and the width must be a power of two up to `ROOM`.
#[inline(always)]
pub(crate) unsafe fn fold<T, const ROOM: usize>(
    width: usize,
    count: usize,
    leaf: impl Fn(usize) -> T,
    combine: &impl Fn(T, T) -> T,
) -> T {
    let mut storage = MaybeUninit::<[T; ROOM]>::uninit();
    let values = storage.as_mut_ptr().cast::<T>();
    // SAFETY: a subtree's value lies at its first leaf, and is read once.
    unsafe {
        for i in 0..width {
            if i == 0 || i < count {
                values.add(i).write(leaf(i));
            }
        }
        for level in 0..width.trailing_zeros() {
            for pair in 0..width.wrapping_shr(level) / 2 {
                let left = pair.wrapping_shl(level).wrapping_mul(2);
                let right = left | 1usize.wrapping_shl(level);
                if right < count {
                    values
                        .add(left)
                        .write(combine(values.add(left).read(), values.add(right).read()));
                }
            }
        }
        values.read()
    }
}
