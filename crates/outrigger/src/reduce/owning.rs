//! Reductions of values that need a drop, in the same tree. Each lies in an `Option` that the host owns, so a panic loses none.

use super::parts::Numbered;
use crate::job::{Job, Zero};
use crate::producer::{Cursor, Fresh, Part, Producer, Target, borrowed, position, reserve};
use crate::{Device, Error, Math};

/// An item reduces at most `1 << LEVELS` values.
const LEVELS: usize = 6;
/// Items take fewer values where that is the only way to have this many.
const ENOUGH_ITEMS: usize = 1 << 10;
/// The most leaves of one launch, which bounds the number of values that are alive at once.
const SLAB: usize = 1 << 22;

impl<M: Math> Device<M> {
    /// The leaves must be as [`reduce_all`](Self::reduce_all) says.
    #[track_caller]
    pub(super) fn reduce_owning<T: Send>(
        &self,
        leaves: &impl Producer<Item = T>,
        first: usize,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<T, Error> {
        let (mut slabs, total) = (Vec::new(), leaves.outline().length);
        for start in (0..total).step_by(SLAB) {
            let length = SLAB.min(total - start);
            let (group, mut level) = (group(length, 1), Vec::new());
            reserve(&mut level, length.div_ceil(group))?;
            level.resize_with(length.div_ceil(group), || None);
            let values = Numbered::leaves(leaves, start..start + length, first);
            // SAFETY: the space has one index for each group and its empty slot.
            unsafe { self.run(&job(values, length, &mut level, combine)) }?;
            let first = first.wrapping_add(start);
            slabs.push(Some(self.reduce_slots(level, first, group, combine)?));
        }
        self.reduce_slots(slabs, first, SLAB, combine)
    }

    /// Reduces values that each stand for `stride` items from `first` on.
    #[track_caller]
    fn reduce_slots<T: Send>(
        &self,
        mut level: Vec<Option<T>>,
        first: usize,
        mut stride: usize,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<T, Error> {
        while level.len() > 1 {
            let (length, group) = (level.len(), group(level.len(), 4));
            let part = Slots {
                values: Target::new(borrowed(level.as_mut_ptr(), length)),
                first,
                stride,
                span: Span { length, group },
                combine,
            };
            // SAFETY: the space has one index for each group.
            unsafe { self.run_part(part, [length.div_ceil(group)]) }?;
            level.retain(Option::is_some);
            stride = stride.saturating_mul(group);
        }
        Ok(level.pop().flatten().expect("there is a leaf"))
    }
}

/// The launch that reduces so many leaves to a level.
pub(super) fn job<'a, T, P: Part<Item = T>, C>(
    leaves: Numbered<P>,
    length: usize,
    level: &mut [Option<T>],
    combine: &'a C,
) -> Job<Leaves<'a, P, C>, Zero, 1> {
    let group = group(length, 1);
    let part = Leaves {
        results: Fresh(Target::new(borrowed(level.as_mut_ptr(), level.len()))),
        leaves,
        span: Span { length, group },
        combine,
    };
    Job {
        part,
        size: [length.div_ceil(group)],
        origin: Zero,
    }
}

fn group(length: usize, least: usize) -> usize {
    (length / ENOUGH_ITEMS)
        .next_power_of_two()
        .clamp(least, 1 << LEVELS)
}

/// The values of a launch, of which each item takes a `group`.
#[derive(Clone, Copy)]
struct Span {
    length: usize,
    group: usize,
}

impl Span {
    /// Combines one group. `take` gets each value's index.
    #[inline]
    fn reduce<T>(
        self,
        index: usize,
        take: impl Fn(usize) -> Option<T>,
        combine: impl Fn(T, T) -> T,
    ) -> Option<T> {
        // As in a binary counter, each place holds a whole subtree of its level, or none.
        let mut subtrees = [const { None }; LEVELS + 1];
        let first = position(0, index, self.group);
        for index in first..first.wrapping_add(self.group.min(self.length.wrapping_sub(first))) {
            let mut carry = take(index);
            for place in &mut subtrees {
                let Some(left) = place.take() else {
                    *place = carry;
                    break;
                };
                carry = carry.map(|right| combine(left, right));
            }
        }
        subtrees
            .into_iter()
            .flatten()
            .reduce(|right, left| combine(left, right))
    }
}

pub(super) struct Leaves<'a, P: Part, C> {
    results: Fresh<Option<P::Item>>,
    leaves: Numbered<P>,
    span: Span,
    combine: &'a C,
}

impl<T: Send, P: Part<Item = T>, C: Fn(T, T) -> T + Sync> Part for Leaves<'_, P, C> {
    type Item = ();

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) {
        // SAFETY: the caller vouches for the index, and groups are disjoint.
        unsafe {
            let take = |index| Some(self.leaves.get(index, cursor));
            let value = self.span.reduce(index, take, self.combine);
            self.results.0.own(index, cursor).write(value);
        }
    }

    unsafe fn repeat(&self, item: usize, cursor: &impl Cursor) {
        // SAFETY: the caller vouches for the item.
        unsafe { self.leaves.repeat(item, cursor) }
    }
}

/// Leaves each group's value in its first slot.
struct Slots<'a, T, C> {
    values: Target<Option<T>>,
    first: usize,
    stride: usize,
    span: Span,
    combine: &'a C,
}

impl<T: Send, C: Fn(T, T) -> T + Sync> Part for Slots<'_, T, C> {
    type Item = ();

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) {
        // SAFETY: the caller vouches for the index, and groups are disjoint. The first slot is empty once it is taken.
        unsafe {
            let take = |index| {
                cursor.begin(position(self.first, index, self.stride));
                (*self.values.element(index)).take()
            };
            let value = self.span.reduce(index, take, self.combine);
            self.values
                .element(position(0, index, self.span.group))
                .write(value);
        }
    }

    unsafe fn repeat(&self, _: usize, _: &impl Cursor) {}
}
