//! Reductions, in a tree that depends only on the length.
//!
//! Neighbours are combined in pairs, level by level, and an odd value out moves up as it is. Any aligned run of a
//! power of two is then a whole subtree, so the size of the groups below does not change the result.

mod owning;

use std::mem::{MaybeUninit, needs_drop};
use std::ops::Range;

use outrigger_abi::Form;
use outrigger_abi::captures::Place;
use outrigger_runtime::{Memory, registry};

use crate::block::reduce::fold;
use crate::block::{self, Grid};
use crate::job::{Cursor, Job, Rerun};
use crate::loops::position;
use crate::outputs::{Fresh, Target};
use crate::{Device, Error, Math, View};

/// The most groups of one launch, which bounds the memory for their results.
const MOST_GROUPS: usize = 1 << 20;

impl<M: Math> Device<M> {
    /// Combines `map(i)` for each index of a range, or gives `identity` if the range is empty.
    ///
    /// `combine` must be associative, but need not be commutative. Neighbours are combined in a balanced tree that
    /// depends only on the length, so a float sum has the same bits on every device and any number of threads.
    ///
    /// ```
    /// let (x, y) = ([1.0, 2.0, 3.0], [4.0, 5.0, 6.0]);
    /// let dot = outrigger::Device::open()?.reduce(0..3, 0.0, |i| x[i] * y[i], |a, b| a + b)?;
    /// assert_eq!(dot, 32.0);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn reduce<T: Send>(
        &self,
        range: Range<usize>,
        identity: T,
        map: impl Fn(usize) -> T + Sync,
        combine: impl Fn(T, T) -> T + Sync,
    ) -> Result<T, Error> {
        if range.is_empty() {
            return Ok(identity);
        }
        if const { needs_drop::<T>() } {
            return self.reduce_owning(range, &map, &combine);
        }
        // A long range is taken in slabs, each of them a subtree.
        let slab = MOST_GROUPS * group::<T>();
        let slabs = Level::<T>::on_host(range.len().div_ceil(slab))?;
        for (index, start) in range.clone().step_by(slab).enumerate() {
            let length = slab.min(range.end - start);
            let (leaves, stride) =
                self.reduce_leaves(Leaves { start, map: &map }, length, &combine)?;
            let value = self.reduce_level(leaves, start, stride, &combine)?;
            if slabs.length == 1 {
                return Ok(value);
            }
            slabs.put(index, value)?;
        }
        self.reduce_level(slabs, range.start, slab, &combine)
    }

    /// Gives the first level, and how many items each of its values stands for.
    #[track_caller]
    fn reduce_leaves<T: Send, F: Fn(usize) -> T + Sync>(
        &self,
        leaves: Leaves<F>,
        length: usize,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<(Level<T>, usize), Error> {
        if const { size_of::<T>() > LARGEST_SHARED }
            || !self.is_processor()
            || length < FEWEST_SUBTREES * SUBTREE
        {
            return Ok((self.reduce_groups(leaves, length, combine)?, group::<T>()));
        }
        let (level, whole) = (
            Level::new(self, length.div_ceil(SUBTREE))?,
            length / SUBTREE,
        );
        let rest = Leaves {
            start: leaves.start + whole * SUBTREE,
            ..leaves
        };
        let job = Subtrees {
            results: Fresh(Target::new(level.place())),
            leaves,
            combine,
        };
        // SAFETY: the space has one index for each whole subtree, and the level has room for its result.
        unsafe { self.run(&job, [whole, 1, 1]) }?;
        if whole < level.length {
            level.put(
                whole,
                self.reduce_groups(rest, length % SUBTREE, combine)?
                    .take_first()?,
            )?;
        }
        Ok((level, SUBTREE))
    }

    /// Reduces values that each stand for `stride` items from `start` on.
    #[track_caller]
    fn reduce_level<T: Send>(
        &self,
        mut level: Level<T>,
        start: usize,
        mut stride: usize,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<T, Error> {
        while level.length > 1 {
            level = self.reduce_groups(
                Partials {
                    start,
                    stride,
                    values: View::of(level.place()),
                },
                level.length,
                combine,
            )?;
            stride = stride.saturating_mul(group::<T>());
        }
        level.take_first()
    }

    #[track_caller]
    fn reduce_groups<T: Send, S: Source<T>, C: Fn(T, T) -> T + Sync>(
        &self,
        source: S,
        length: usize,
        combine: &C,
    ) -> Result<Level<T>, Error> {
        let groups = length.div_ceil(group::<T>());
        let level = match self.needs_host_results::<Groups<T, S, C>>() {
            true => Level::on_host(groups),
            false => Level::new(self, groups),
        }?;
        let job = Groups {
            results: Fresh(Target::new(level.place())),
            source,
            length,
            combine,
        };
        // SAFETY: the space has one index for each group and its result.
        unsafe { self.run(&job, [level.length, 1, 1]) }?;
        Ok(level)
    }
}

/// The largest values that a block's threads reduce together. An item reduces larger ones alone.
const LARGEST_SHARED: usize = 32;

/// How many values one item reduces: a power of two that keeps its stack small.
const fn group<T>() -> usize {
    match size_of::<T>() {
        ..=LARGEST_SHARED => block::reduce::group::<T>(),
        size if size <= 64 => 32,
        _ => 4,
    }
}

/// Where a level's values come from.
trait Source<T>: Sync {
    /// The first item that a value stands for.
    fn item(&self, index: usize) -> usize;

    /// # Safety
    ///
    /// The index must be below the level's length, and taken only once.
    unsafe fn take(&self, index: usize) -> T;

    /// Makes an item's value again, if that is where the values come from.
    fn repeat(&self, _item: usize) {}
}

struct Leaves<'a, F> {
    start: usize,
    map: &'a F,
}

impl<T, F: Fn(usize) -> T + Sync> Source<T> for Leaves<'_, F> {
    #[inline]
    fn item(&self, index: usize) -> usize {
        self.start.wrapping_add(index)
    }

    #[inline]
    unsafe fn take(&self, index: usize) -> T {
        (self.map)(self.item(index))
    }

    fn repeat(&self, item: usize) {
        (self.map)(item);
    }
}

struct Partials<'a, T> {
    start: usize,
    stride: usize,
    values: View<'a, T>,
}

// SAFETY: each value is moved out by one thread only.
unsafe impl<T: Send> Sync for Partials<'_, T> {}

impl<T: Send> Source<T> for Partials<'_, T> {
    #[inline]
    fn item(&self, index: usize) -> usize {
        self.start.wrapping_add(index.wrapping_mul(self.stride))
    }

    #[inline]
    unsafe fn take(&self, index: usize) -> T {
        // SAFETY: the caller vouches for the index, and the launch before this one wrote the value.
        unsafe { self.values.place.address.cast::<T>().add(index).read() }
    }
}

/// On the processor, an item reduces so many leaves in its registers, if there are enough such items to fill the lanes.
const SUBTREE: usize = 8 * 8;
const FEWEST_SUBTREES: usize = 1024;

struct Subtrees<'a, T, F, C> {
    results: Fresh<T>,
    leaves: Leaves<'a, F>,
    combine: &'a C,
}

impl<T: Send, F: Fn(usize) -> T + Sync, C: Fn(T, T) -> T + Sync> Job for Subtrees<'_, T, F, C> {
    const FORM: Form = Form::Processor;

    #[inline]
    unsafe fn run(&self, [index, ..]: [usize; 3], cursor: &mut impl Cursor) {
        // SAFETY: the caller vouches for the index, and so for all its leaves. Each is taken once.
        unsafe {
            let leaf = |offset| {
                let index = position(offset, index, SUBTREE);
                cursor.begin(Source::<T>::item(&self.leaves, index));
                self.leaves.take(index)
            };
            let eight =
                |part| fold::<T, 8>(8, 8, |offset| leaf(position(offset, part, 8)), self.combine);
            let value = fold::<T, 8>(8, 8, eight, self.combine);
            cursor.own(self.results.0.element(index)).write(value);
        }
    }

    unsafe fn repeat(&self, item: usize, _: Rerun<Self>) {
        Source::<T>::repeat(&self.leaves, item);
    }
}

struct Groups<'a, T, S, C> {
    results: Fresh<T>,
    source: S,
    length: usize,
    combine: &'a C,
}

impl<T: Send, S: Source<T>, C: Fn(T, T) -> T + Sync> Job for Groups<'_, T, S, C> {
    #[inline]
    unsafe fn run(&self, [index, ..]: [usize; 3], cursor: &mut impl Cursor) {
        // SAFETY: the caller vouches for the index, and each array is as long as its group.
        unsafe {
            let value = if const { size_of::<T>() <= LARGEST_SHARED } {
                self.reduce_as_block(index, cursor)
            } else if const { group::<T>() == 32 } {
                self.reduce_group::<32>(index, cursor)
            } else {
                self.reduce_group::<4>(index, cursor)
            };
            cursor.own(self.results.0.element(index)).write(value);
        }
    }

    unsafe fn repeat(&self, item: usize, _: Rerun<Self>) {
        self.source.repeat(item);
    }
}

impl<T, S: Source<T>, C: Fn(T, T) -> T> Groups<'_, T, S, C> {
    #[inline]
    unsafe fn reduce_as_block(&self, index: usize, cursor: &impl Cursor) -> T {
        let block = Grid {
            whole: [self.length],
            tile: [const { group::<T>() }],
        }
        .block([index]);
        let ([first], [count]) = (block.origin(), block.size());
        cursor.begin(self.source.item(first));
        // SAFETY: the group is not empty, and each of its values is taken once.
        unsafe {
            let leaf = |offset| {
                cursor.begin(self.source.item(first.wrapping_add(offset)));
                self.source.take(first.wrapping_add(offset))
            };
            block.reduce_group(count, leaf, self.combine)
        }
    }

    #[inline]
    unsafe fn reduce_group<const N: usize>(&self, index: usize, cursor: &mut impl Cursor) -> T {
        let first = index.wrapping_mul(N);
        let mut count = N.min(self.length.wrapping_sub(first));
        let mut storage = MaybeUninit::<[T; N]>::uninit();
        let values = storage.as_mut_ptr().cast::<T>();
        // SAFETY: the first `count` values are initialised between the rounds, and each is read once.
        unsafe {
            for offset in 0..count {
                cursor.begin(self.source.item(first.wrapping_add(offset)));
                values
                    .add(offset)
                    .write(self.source.take(first.wrapping_add(offset)));
            }
            while count > 1 {
                for pair in 0..count / 2 {
                    let left = values.add(pair.wrapping_mul(2));
                    values
                        .add(pair)
                        .write((self.combine)(left.read(), left.add(1).read()));
                }
                if count % 2 == 1 {
                    values
                        .add(count / 2)
                        .write(values.add(count.wrapping_sub(1)).read());
                }
                count = count.div_ceil(2);
            }
            values.read()
        }
    }
}

/// One level of the tree. Its values need no drop.
struct Level<T> {
    memory: Memory,
    /// See [`Place::device`].
    owner: usize,
    length: usize,
    values: std::marker::PhantomData<T>,
}

impl<T> Level<T> {
    fn new<M: Math>(device: &Device<M>, length: usize) -> Result<Self, Error> {
        Ok(Level {
            memory: Memory::new::<T>(device.inner, length)?,
            owner: device.inner.number(),
            length,
            values: std::marker::PhantomData,
        })
    }

    fn on_host(length: usize) -> Result<Self, Error> {
        Ok(Level {
            memory: Memory::new::<T>(registry::host(), length)?,
            owner: Place::BORROWED,
            length,
            values: std::marker::PhantomData,
        })
    }

    fn place(&self) -> Place {
        Place {
            address: self.memory.address(),
            length: self.length,
            device: self.owner,
        }
    }

    fn put(&self, index: usize, value: T) -> Result<(), Error> {
        assert!(index < self.length);
        let (value, target) = (
            MaybeUninit::new(value),
            self.memory.address().wrapping_add(index * size_of::<T>()),
        );
        // SAFETY: the index is in range, and no loop is running on this level.
        unsafe {
            self.memory
                .write(target, value.as_ptr().cast(), size_of::<T>())
        }
    }

    fn take_first(self) -> Result<T, Error> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: a level that is passed on has all its values, and this consumes it.
        unsafe {
            self.memory.read(
                self.memory.address(),
                value.as_mut_ptr().cast(),
                size_of::<T>(),
            )?;
            Ok(value.assume_init())
        }
    }
}
