//! Reductions, in a tree that depends only on the length.
//!
//! Neighbours are combined in pairs, level by level, and an odd value out moves up as it is. Any aligned run of a
//! power of two is then a whole subtree, so the size of the groups below does not change the result.

mod owning;
mod parts;
mod sequential;
mod sweep;

use std::mem::{MaybeUninit, needs_drop};
use std::ops::Range;
use std::panic::Location;

use outrigger_abi::captures::Place;
use outrigger_runtime::{Launch, Memory, batch, registry, traffic};

use self::parts::{
    FEWEST_GROUPS, FEWEST_SUBTREES, Groups, LARGEST_SHARED, Numbered, SUBTREE, Singles, Stretches,
    Subtrees, group,
};
pub(crate) use self::sequential::in_order;
use self::sweep::Sweeps;
use crate::job::{Job, Zero};
use crate::loops::countable;
use crate::producer::{Fresh, Indices, Integer, Map, Moved, Part, Producer, Target};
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
        self.together(|dev| dev.reduce_slabs(leaves, first, combine))
    }

    fn reduce_slabs<T: Send>(
        &self,
        leaves: &impl Producer<Item = T>,
        first: usize,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<T, Error> {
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
        let is_large = const { size_of::<T>() > LARGEST_SHARED };
        // Groups would be too few for the threads, and each leaf may be a lot of work.
        let is_short = match is_large {
            true => length < FEWEST_GROUPS * group::<T>(),
            false => whole < FEWEST_SUBTREES,
        };
        if self.is_processor() && is_short {
            return Ok((self.make_leaves(leaves, range, first)?, 1));
        }
        if const { size_of::<T>() > LARGEST_SHARED } || !self.is_processor() {
            return Ok((
                self.reduce_to_groups(leaves, range, first, combine)?,
                group::<T>(),
            ));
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
            let (start, last) = (
                first.wrapping_add(rest.start),
                self.make_leaves(leaves, rest, first)?,
            );
            level.put(whole, self.reduce_level(last, start, 1, combine)?)?;
        }
        Ok((level, SUBTREE))
    }

    /// A card takes most of a long range in sweeps.
    #[track_caller]
    fn reduce_to_groups<T: Send>(
        &self,
        leaves: &impl Producer<Item = T>,
        range: Range<usize>,
        first: usize,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<Level<T>, Error> {
        let job = |range: Range<usize>| {
            Groups::job(
                Numbered::leaves(leaves, range.clone(), first),
                range.len(),
                combine,
            )
        };
        let sweeps = range.len() / sweep::leaves::<T>();
        if const { sweep::suits::<T>() } && self.is_card() && sweeps >= self.limits().processors {
            let end = range.start + sweeps * sweep::leaves::<T>();
            let (head, mut tail) = (job(range.start..end), job(end..range.end));
            // Both launches would copy the captures, and then the bus sets the pace anyway.
            // SAFETY: the launch is that of a live job.
            let is_copied =
                || unsafe { traffic(self.inner, &self.describe(&tail)) } > range.len() / 16;
            if !self.needs_host_results(&tail) && !is_copied() {
                let level = Level::new(self, head.size[0] + tail.size[0])?;
                let (results, mut part) = (Target::new(level.place()), Sweeps(head.part));
                part.0.results = Fresh(results.narrow(0..head.size[0]));
                tail.part.results = Fresh(results.narrow(head.size[0]..level.length));
                // SAFETY: each space has one index for each of its results, or for each sweep of them.
                unsafe { self.run_part(part, [sweeps]).and_then(|()| self.run(&tail)) }?;
                return Ok(level);
            }
        }
        self.reduce_groups(job(range))
    }

    #[track_caller]
    fn make_leaves<T: Send>(
        &self,
        leaves: &impl Producer<Item = T>,
        range: Range<usize>,
        first: usize,
    ) -> Result<Level<T>, Error> {
        let level = Level::new(self, range.len())?;
        let part = Singles {
            results: Fresh(Target::new(level.place())),
            leaves: Numbered::leaves(leaves, range, first),
        };
        // SAFETY: the space has one index for each leaf and its result.
        unsafe { self.run_part(part, [level.length]) }?;
        Ok(level)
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
            let mut job = Groups::job(values, level.length, combine);
            level = if const { size_of::<T>() <= LARGEST_SHARED } && self.is_processor() {
                let next = Level::new(self, job.size[0])?;
                job.part.results = Fresh(Target::new(next.place()));
                // SAFETY: the space has one index for each group and its result.
                unsafe { self.run_part(Stretches(job.part), job.size) }?;
                next
            } else {
                self.reduce_groups(job)?
            };
            stride = stride.saturating_mul(group::<T>());
        }
        level.take_first(self.site())
    }

    #[track_caller]
    fn reduce_groups<T: Send, C: Fn(T, T) -> T + Sync>(
        &self,
        mut job: Job<Groups<impl Part<Item = T>, C>, Zero, 1>,
    ) -> Result<Level<T>, Error> {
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
            self.memory.write(
                Location::caller(),
                target,
                value.as_ptr().cast(),
                size_of::<T>(),
            )
        }
    }

    fn take_first(self, site: &Location) -> Result<T, Error> {
        let mut value = MaybeUninit::<T>::uninit();
        // SAFETY: a level that is passed on has all its values, and this consumes it.
        unsafe {
            batch::read(
                &self.memory,
                site,
                self.memory.address(),
                value.as_mut_ptr().cast(),
                size_of::<T>(),
            )?;
            Ok(value.assume_init())
        }
    }
}
