//! Reductions of values that need a drop, in the same tree. Each lies in an `Option` that the host owns, so a panic loses none.

use std::ops::Range;

use crate::job::{Cursor, Job, Rerun};
use crate::loops::{empty_slots, position};
use crate::outputs::{Fresh, Target, borrowed};
use crate::{Device, Error, Math};

/// An item reduces at most `1 << LEVELS` values.
const LEVELS: usize = 6;
/// Items take fewer values where that is the only way to have this many.
const ENOUGH_ITEMS: usize = 1 << 10;
/// The most leaves of one launch, which bounds the number of values that are alive at once.
const SLAB: usize = 1 << 22;

impl<M: Math> Device<M> {
    /// The range must not be empty.
    #[track_caller]
    pub(super) fn reduce_owning<T: Send>(
        &self,
        range: Range<usize>,
        map: &(impl Fn(usize) -> T + Sync),
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<T, Error> {
        let mut slabs = Vec::new();
        for start in range.clone().step_by(SLAB) {
            let length = SLAB.min(range.end - start);
            let group = group(length, 1);
            let mut level = empty_slots(length.div_ceil(group))?;
            let job = Leaves {
                results: Fresh(Target::new(borrowed(level.as_mut_ptr(), level.len()))),
                span: Span {
                    start,
                    stride: 1,
                    length,
                    group,
                },
                map,
                combine,
            };
            // SAFETY: the space has one index for each group and its empty slot.
            unsafe { self.run(&job, [level.len(), 1, 1]) }?;
            slabs.push(Some(self.reduce_slots(level, start, group, combine)?));
        }
        self.reduce_slots(slabs, range.start, SLAB, combine)
    }

    /// Reduces values that each stand for `stride` items from `start` on.
    #[track_caller]
    fn reduce_slots<T: Send>(
        &self,
        mut level: Vec<Option<T>>,
        start: usize,
        mut stride: usize,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<T, Error> {
        while level.len() > 1 {
            let (length, group) = (level.len(), group(level.len(), 4));
            let job = Slots {
                values: Target::new(borrowed(level.as_mut_ptr(), length)),
                span: Span {
                    start,
                    stride,
                    length,
                    group,
                },
                combine,
            };
            // SAFETY: the space has one index for each group.
            unsafe { self.run(&job, [length.div_ceil(group), 1, 1]) }?;
            level.retain(Option::is_some);
            stride = stride.saturating_mul(group);
        }
        Ok(level.pop().flatten().expect("the range is not empty"))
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
    start: usize,
    stride: usize,
    length: usize,
    group: usize,
}

impl Span {
    /// Combines one group. `take` gets each value's index and the first item that it stands for.
    #[inline]
    fn reduce<T>(
        self,
        index: usize,
        cursor: &impl Cursor,
        take: impl Fn(usize, usize) -> Option<T>,
        combine: impl Fn(T, T) -> T,
    ) -> Option<T> {
        // As in a binary counter, each place holds a whole subtree of its level, or none.
        let mut subtrees = [const { None }; LEVELS + 1];
        let first = position(0, index, self.group);
        for index in first..first.wrapping_add(self.group.min(self.length.wrapping_sub(first))) {
            let item = position(self.start, index, self.stride);
            cursor.begin(item);
            let mut carry = take(index, item);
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

struct Leaves<'a, T, F, C> {
    results: Fresh<Option<T>>,
    span: Span,
    map: &'a F,
    combine: &'a C,
}

impl<T: Send, F: Fn(usize) -> T + Sync, C: Fn(T, T) -> T + Sync> Job for Leaves<'_, T, F, C> {
    #[inline]
    unsafe fn run(&self, [index, ..]: [usize; 3], cursor: &mut impl Cursor) {
        let value = self.span.reduce(
            index,
            cursor,
            |_, item| Some((self.map)(item)),
            self.combine,
        );
        // SAFETY: the caller vouches for the index.
        unsafe { cursor.own(self.results.0.element(index)).write(value) };
    }

    unsafe fn repeat(&self, item: usize, _: Rerun<Self>) {
        (self.map)(item);
    }
}

/// Leaves each group's value in its first slot.
struct Slots<'a, T, C> {
    values: Target<Option<T>>,
    span: Span,
    combine: &'a C,
}

impl<T: Send, C: Fn(T, T) -> T + Sync> Job for Slots<'_, T, C> {
    #[inline]
    unsafe fn run(&self, [index, ..]: [usize; 3], cursor: &mut impl Cursor) {
        // SAFETY: the caller vouches for the index, and groups are disjoint. The first slot is empty once it is taken.
        unsafe {
            let value = self.span.reduce(
                index,
                cursor,
                |index, _| (*self.values.element(index)).take(),
                self.combine,
            );
            self.values
                .element(position(0, index, self.span.group))
                .write(value);
        }
    }
}
