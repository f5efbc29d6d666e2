//! The tree on one thread, from left to right.

use std::mem::{MaybeUninit, needs_drop};

use crate::block::reduce::fold;
use crate::producer::position;

/// So many leaves are combined in registers.
const RUN: usize = 8;

/// Asks for each leaf once.
#[inline]
pub fn in_order<T>(length: usize, leaf: impl Fn(usize) -> T, op: &impl Fn(T, T) -> T) -> Option<T> {
    // A panic would leak the values of a run.
    let run = match needs_drop::<T>() || size_of::<T>() > 64 {
        true => 1,
        false => RUN,
    };
    let mut roots = Roots::new();
    for done in 0..length.div_ceil(run) {
        let start = position(0, done, run);
        let (leaf, count) = (
            |offset| leaf(start.wrapping_add(offset)),
            length.wrapping_sub(start),
        );
        // SAFETY: a run is not empty. There is a root for each set bit of the number of runs so far.
        unsafe {
            let mut value = match run {
                1 => leaf(0),
                _ => fold::<T, RUN>(RUN, count, leaf, op),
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
