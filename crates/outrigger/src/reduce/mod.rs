//! Reductions, in a tree that depends only on the length.
//!
//! Neighbours are combined in pairs, level by level, and an odd value out moves up as it is. Any aligned run of a
//! power of two is then a whole subtree, so the size of the groups below does not change the result.

mod owning;

use std::mem::{MaybeUninit, needs_drop};
use std::ops::Range;

use outrigger_abi::Form;
use outrigger_abi::captures::Place;
use outrigger_runtime::{Launch, Memory, registry};

use crate::block::reduce::fold;
use crate::block::{self, Grid};
use crate::job::{Job, Zero};
use crate::loops::countable;
use crate::producer::{
    Cursor, Fresh, Indices, Integer, Map, Moved, Part, Producer, Target, borrowed, position,
};
use crate::{Device, Error, Math};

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
    pub fn reduce<T: Send, R: Indices>(
        &self,
        range: R,
        identity: T,
        map: impl Fn(R::Index) -> T + Sync,
        combine: impl Fn(T, T) -> T + Sync,
    ) -> Result<T, Error> {
        let indices = countable(range)?;
        if indices.length == Some(0) {
            return Ok(identity);
        }
        // SAFETY: the leaves are new, and have no buffers.
        unsafe { self.reduce_all(&Map(indices, &map), indices.start.as_item(), &combine) }
    }

    /// `first` is the number of the first item.
    ///
    /// # Safety
    ///
    /// The leaves must be dense, at least one, and not taken before. The device must be able to use their memory.
    #[track_caller]
    pub(crate) unsafe fn reduce_all<T: Send>(
        &self,
        leaves: &impl Producer<Item = T>,
        first: usize,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<T, Error> {
        if const { needs_drop::<T>() } {
            return self.reduce_owning(leaves, first, combine);
        }
        // A long range is taken in slabs, each of them a subtree.
        let (length, slab) = (leaves.outline().length, MOST_GROUPS * group::<T>());
        let slabs = Level::<T>::on_host(length.div_ceil(slab))?;
        for (index, start) in (0..length).step_by(slab).enumerate() {
            let range = start..length.min(start.saturating_add(slab));
            let (level, stride) = self.reduce_leaves(leaves, range, first, combine)?;
            let value = self.reduce_level(level, first.wrapping_add(start), stride, combine)?;
            if slabs.length == 1 {
                return Ok(value);
            }
            slabs.put(index, value)?;
        }
        self.reduce_level(slabs, first, slab, combine)
    }

    /// Shows the first launch of such a reduction on a GPU. It must not be run, since its results have no room.
    #[track_caller]
    pub(crate) fn describe_reduction<T: Send, R>(
        &self,
        leaves: &impl Producer<Item = T>,
        range: Range<usize>,
        combine: &(impl Fn(T, T) -> T + Sync),
        look: &mut dyn FnMut(&Launch) -> R,
    ) -> R {
        let values = Numbered::leaves(leaves, range.clone(), 0);
        if const { needs_drop::<T>() } {
            look(&self.describe(&owning::job(values, range.len(), &mut [], combine)))
        } else {
            look(&self.describe(&Groups::job(values, range.len(), combine)))
        }
    }

    /// Gives the first level, and how many items each of its values stands for.
    #[track_caller]
    fn reduce_leaves<T: Send>(
        &self,
        leaves: &impl Producer<Item = T>,
        range: Range<usize>,
        first: usize,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<(Level<T>, usize), Error> {
        let (length, whole) = (range.len(), range.len() / SUBTREE);
        let rest = range.start + whole * SUBTREE..range.end;
        if const { size_of::<T>() > LARGEST_SHARED }
            || !self.is_processor()
            || whole < FEWEST_SUBTREES
        {
            let values = Numbered::leaves(leaves, range, first);
            return Ok((self.reduce_groups(values, length, combine)?, group::<T>()));
        }
        let level = Level::new(self, length.div_ceil(SUBTREE))?;
        let part = Subtrees {
            results: Fresh(Target::new(level.place())),
            leaves: Numbered::leaves(leaves, range.start..rest.start, first),
            combine,
        };
        // SAFETY: the space has one index for each whole subtree, and the level has room for its result.
        unsafe { self.run_part(part, [whole]) }?;
        if !rest.is_empty() {
            let values = Numbered::leaves(leaves, rest.clone(), first);
            let last = self.reduce_groups(values, rest.len(), combine)?;
            level.put(whole, last.take_first()?)?;
        }
        Ok((level, SUBTREE))
    }

    /// Reduces values that each stand for `stride` items from `first` on.
    #[track_caller]
    fn reduce_level<T: Send>(
        &self,
        mut level: Level<T>,
        first: usize,
        mut stride: usize,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<T, Error> {
        while level.length > 1 {
            let values = Numbered {
                values: Moved(Target::new(level.place())),
                first,
                stride,
            };
            level = self.reduce_groups(values, level.length, combine)?;
            stride = stride.saturating_mul(group::<T>());
        }
        level.take_first()
    }

    #[track_caller]
    fn reduce_groups<T: Send>(
        &self,
        values: Numbered<impl Part<Item = T>>,
        length: usize,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<Level<T>, Error> {
        let mut job = Groups::job(values, length, combine);
        let level = match self.needs_host_results(&job) {
            true => Level::on_host(job.size[0]),
            false => Level::new(self, job.size[0]),
        }?;
        job.part.results = Fresh(Target::new(level.place()));
        // SAFETY: the space has one index for each group and its result.
        unsafe { self.run(&job) }?;
        Ok(level)
    }
}

/// The largest subtrees of a reduction of `length` items that cover some of them, in order.
pub(crate) fn subtrees(
    mut items: Range<usize>,
    length: usize,
) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = items.clone().next()?;
        let end = |level| {
            start
                .saturating_add(1usize.checked_shl(level).unwrap_or(usize::MAX))
                .min(length)
        };
        items.start = (0..=start.trailing_zeros())
            .rev()
            .map(end)
            .find(|&end| end <= items.end)?;
        Some(start..items.start)
    })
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

/// The values of a level, each of which stands for `stride` items from `first` on.
struct Numbered<P> {
    values: P,
    first: usize,
    stride: usize,
}

impl Numbered<()> {
    fn leaves<P: Producer>(
        leaves: &P,
        range: Range<usize>,
        first: usize,
    ) -> Numbered<impl Part<Item = P::Item>> {
        Numbered {
            first: first.wrapping_add(range.start),
            values: leaves.part(range),
            stride: 1,
        }
    }
}

impl<P: Part> Part for Numbered<P> {
    type Item = P::Item;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> P::Item {
        cursor.begin(position(self.first, index, self.stride));
        // SAFETY: the caller vouches for the index.
        unsafe { self.values.get(index, cursor) }
    }

    /// Makes a leaf again. A reduction's launches start at 0, so they pass the item's own number.
    unsafe fn repeat(&self, item: usize, cursor: &impl Cursor) {
        if self.stride == 1 {
            // SAFETY: the caller vouches for the item.
            unsafe { self.values.get(item.wrapping_sub(self.first), cursor) };
        }
    }
}

/// On the processor, an item reduces so many leaves in its registers, if there are enough such items to fill the lanes.
const SUBTREE: usize = 8 * 8;
const FEWEST_SUBTREES: usize = 1024;

struct Subtrees<'a, P: Part, C> {
    results: Fresh<P::Item>,
    leaves: Numbered<P>,
    combine: &'a C,
}

impl<T: Send, P: Part<Item = T>, C: Fn(T, T) -> T + Sync> Part for Subtrees<'_, P, C> {
    type Item = ();
    const FORM: Form = Form::Processor;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) {
        // SAFETY: the caller vouches for the index, and so for all its leaves. Each is taken once.
        unsafe {
            let leaf = |offset| self.leaves.get(position(offset, index, SUBTREE), cursor);
            let eight =
                |part| fold::<T, 8>(8, 8, |offset| leaf(position(offset, part, 8)), self.combine);
            let value = fold::<T, 8>(8, 8, eight, self.combine);
            self.results.0.own(index, cursor).write(value);
        }
    }

    unsafe fn repeat(&self, item: usize, cursor: &impl Cursor) {
        // SAFETY: the caller vouches for the item.
        unsafe { self.leaves.repeat(item, cursor) }
    }
}

struct Groups<'a, P: Part, C> {
    results: Fresh<P::Item>,
    values: Numbered<P>,
    length: usize,
    combine: &'a C,
}

impl<T: Send, P: Part<Item = T>, C: Fn(T, T) -> T + Sync> Part for Groups<'_, P, C> {
    type Item = ();

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) {
        // SAFETY: the caller vouches for the index, and each array is as long as its group.
        unsafe {
            let value = if const { size_of::<T>() <= LARGEST_SHARED } {
                self.reduce_as_block(index, cursor)
            } else if const { group::<T>() == 32 } {
                self.reduce_group::<32>(index, cursor)
            } else {
                self.reduce_group::<4>(index, cursor)
            };
            self.results.0.own(index, cursor).write(value);
        }
    }

    unsafe fn repeat(&self, item: usize, cursor: &impl Cursor) {
        // SAFETY: the caller vouches for the item.
        unsafe { self.values.repeat(item, cursor) }
    }
}

impl<'a, T, P: Part<Item = T>, C: Fn(T, T) -> T> Groups<'a, P, C> {
    /// It has no room for its results yet.
    fn job(values: Numbered<P>, length: usize, combine: &'a C) -> Job<Self, Zero, 1> {
        let part = Groups {
            results: Fresh(Target::new(borrowed(std::ptr::dangling_mut::<T>(), 0))),
            values,
            length,
            combine,
        };
        Job {
            part,
            size: [length.div_ceil(group::<T>())],
            origin: Zero,
        }
    }

    #[inline]
    unsafe fn reduce_as_block(&self, index: usize, cursor: &impl Cursor) -> T {
        let block = Grid {
            whole: [self.length],
            tile: [const { group::<T>() }],
        }
        .block([index]);
        let ([first], [count]) = (block.origin(), block.size());
        cursor.begin(position(self.values.first, first, self.values.stride));
        // SAFETY: the group is not empty, and each of its values is taken once.
        unsafe {
            let leaf = |offset| self.values.get(first.wrapping_add(offset), cursor);
            block.reduce_group(count, leaf, self.combine)
        }
    }

    #[inline]
    unsafe fn reduce_group<const N: usize>(&self, index: usize, cursor: &impl Cursor) -> T {
        let first = index.wrapping_mul(N);
        let mut count = N.min(self.length.wrapping_sub(first));
        let mut storage = MaybeUninit::<[T; N]>::uninit();
        let values = storage.as_mut_ptr().cast::<T>();
        // SAFETY: the first `count` values are initialised between the rounds, and each is read once.
        unsafe {
            for offset in 0..count {
                let value = self.values.get(first.wrapping_add(offset), cursor);
                values.add(offset).write(value);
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
