//! A chain inside another loop's item, which that item runs by itself.

use std::mem::{MaybeUninit, needs_drop};

use super::route::Route;
use crate::block::reduce::fold;
use crate::on_device;
use crate::producer::{Cursor, Outline, Part, Producer, position};

/// Whether a chain is one.
#[inline]
pub fn is_inner(outline: Outline) -> bool {
    on_device() || Route::is_needless(outline.length, outline.owner)
}

/// For code that is no launch of its own, and uses only memory that it can reach.
pub struct Plain;

impl Cursor for Plain {
    #[inline]
    fn begin(&self, _: usize) {}

    fn position(&self) -> [usize; 3] {
        unreachable!("no chain asks for it")
    }
}

/// # Safety
///
/// The chain must be [inner](is_inner), and its items not have been taken.
#[inline]
pub unsafe fn items<P: Producer>(items: &P) -> impl Iterator<Item = P::Item> {
    let length = items.outline().length;
    let part = items.part(0..length);
    // SAFETY: each index comes once.
    (0..length).filter_map(move |index| unsafe { part.find(index, &Plain) })
}

/// In the tree that a launch would use.
///
/// # Safety
///
/// As for [`items`], and they must be dense.
#[inline]
pub unsafe fn reduce<T>(leaves: &impl Producer<Item = T>, op: &impl Fn(T, T) -> T) -> Option<T> {
    const RUN: usize = 8;
    let length = leaves.outline().length;
    let (part, mut roots) = (leaves.part(0..length), Roots::new());
    // A panic would leak the values of a run.
    let run = if needs_drop::<T>() || size_of::<T>() > 64 {
        1
    } else {
        RUN
    };
    for done in 0..length.div_ceil(run) {
        let start = position(0, done, run);
        // SAFETY: each index comes once. There is a root for each set bit of the number of runs so far.
        unsafe {
            let leaf = |offset| part.get(start.wrapping_add(offset), &Plain);
            let mut value = match run {
                1 => leaf(0),
                _ => fold::<T, RUN>(RUN, length.wrapping_sub(start), leaf, op),
            };
            for _ in 0..done.trailing_ones() {
                value = op(roots.pop().unwrap_unchecked(), value);
            }
            roots.push(value);
        }
    }
    std::iter::from_fn(|| roots.pop()).reduce(|right, left| op(left, right))
}

/// The values of finished subtrees, from the largest on.
struct Roots<T> {
    values: [MaybeUninit<T>; usize::BITS as usize],
    count: usize,
}

impl<T> Roots<T> {
    #[inline]
    fn new() -> Self {
        Roots {
            values: [const { MaybeUninit::uninit() }; _],
            count: 0,
        }
    }

    #[inline]
    fn push(&mut self, value: T) {
        self.values[self.count % usize::BITS as usize].write(value);
        self.count = self.count.wrapping_add(1);
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        self.count = self.count.checked_sub(1)?;
        // SAFETY: it was pushed, and no longer counts.
        Some(unsafe { self.values[self.count % usize::BITS as usize].assume_init_read() })
    }
}

impl<T> Drop for Roots<T> {
    #[inline]
    fn drop(&mut self) {
        while needs_drop::<T>() && self.pop().is_some() {}
    }
}
