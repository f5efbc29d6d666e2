//! The launches that make one level of the tree.

use std::mem::MaybeUninit;
use std::ops::Range;

use outrigger_abi::Form;

use crate::block::reduce::fold;
use crate::block::{self, Grid};
use crate::job::{Job, Zero};
use crate::producer::{Cursor, Fresh, Part, Producer, Target, borrowed, position};

/// The largest values that a block's threads reduce together. An item reduces larger ones alone.
pub const LARGEST_SHARED: usize = 32;

/// How many values one item reduces: a power of two that keeps its stack small.
pub const fn group<T>() -> usize {
    match size_of::<T>() {
        ..=LARGEST_SHARED => block::reduce::group::<T>(),
        size if size <= 64 => 32,
        _ => 4,
    }
}

/// The values of a level, each of which stands for `stride` items from `first` on.
pub struct Numbered<P> {
    pub values: P,
    pub first: usize,
    pub stride: usize,
}

impl Numbered<()> {
    pub fn leaves<P: Producer>(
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
pub const SUBTREE: usize = 8 * 8;
pub const FEWEST_SUBTREES: usize = 1024;
/// Likewise, for groups of large values and the threads.
pub const FEWEST_GROUPS: usize = 256;

/// Otherwise an item makes one leaf.
pub struct Singles<P: Part> {
    pub results: Fresh<P::Item>,
    pub leaves: Numbered<P>,
}

impl<P: Part<Item: Send>> Part for Singles<P> {
    type Item = ();
    const FORM: Form = Form::Processor;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) {
        // SAFETY: the caller vouches for the index.
        unsafe {
            let value = self.leaves.get(index, cursor);
            self.results.0.own(index, cursor).write(value);
        }
    }

    unsafe fn repeat(&self, item: usize, cursor: &impl Cursor) {
        // SAFETY: the caller vouches for the item.
        unsafe { self.leaves.repeat(item, cursor) }
    }
}

pub struct Subtrees<'a, P: Part, C> {
    pub results: Fresh<P::Item>,
    pub leaves: Numbered<P>,
    pub combine: &'a C,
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

pub struct Groups<'a, P: Part, C, const IS_FIRST: bool> {
    pub results: Fresh<P::Item>,
    pub values: Numbered<P>,
    length: usize,
    pub combine: &'a C,
}

impl<T: Send, P: Part<Item = T>, C: Fn(T, T) -> T + Sync, const IS_FIRST: bool> Part
    for Groups<'_, P, C, IS_FIRST>
{
    type Item = ();
    const FORM: Form = match IS_FIRST && size_of::<T>() <= LARGEST_SHARED {
        true => Form::Gpu,
        false => Form::Portable,
    };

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

impl<'a, T, P: Part<Item = T>, C: Fn(T, T) -> T, const IS_FIRST: bool> Groups<'a, P, C, IS_FIRST> {
    /// It has no room for its results yet.
    pub fn job(values: Numbered<P>, length: usize, combine: &'a C) -> Job<Self, Zero, 1> {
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
