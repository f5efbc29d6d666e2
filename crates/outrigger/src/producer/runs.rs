//! Producers of chunks and windows.

use std::ops::Range;

use outrigger_abi::captures::Place;

use super::{Cursor, Elements, Indexed, Outline, Part, Producer, position};
use crate::View;

/// Runs of the items of a slice or a buffer.
#[derive(Clone)]
pub struct Runs<S, C> {
    pub items: S,
    pub cut: C,
}

pub trait Slice: Send + Sync {
    type Run;

    fn place(&self) -> &Place;

    fn narrow(&self, range: Range<usize>) -> Self;

    /// # Safety
    ///
    /// As for [`Part::get`], for each of the items.
    unsafe fn run(&self, start: usize, length: usize, cursor: &impl Cursor) -> Self::Run;
}

impl<'a, T: Sync> Slice for View<'a, T> {
    type Run = &'a [T];

    #[inline]
    fn place(&self) -> &Place {
        &self.place
    }

    fn narrow(&self, range: Range<usize>) -> Self {
        self.view(range)
    }

    #[inline]
    unsafe fn run(&self, start: usize, length: usize, cursor: &impl Cursor) -> &'a [T] {
        // SAFETY: the caller vouches for the items.
        unsafe { std::slice::from_raw_parts(cursor.reach(&self.place, start, length), length) }
    }
}

impl<'a, T: Send + 'a> Slice for Elements<'a, T> {
    type Run = &'a mut [T];

    #[inline]
    fn place(&self) -> &Place {
        &self.0.place
    }

    fn narrow(&self, range: Range<usize>) -> Self {
        self.narrow(range)
    }

    #[inline]
    unsafe fn run(&self, start: usize, length: usize, cursor: &impl Cursor) -> &'a mut [T] {
        // SAFETY: the caller vouches for the items.
        unsafe {
            std::slice::from_raw_parts_mut(cursor.reach(&self.0.place, start, length), length)
        }
    }
}

/// A way to cut `total` items into runs of a size that is not 0. Cutting the items of some neighbouring runs gives those again.
pub trait Cut: Copy + Send + Sync {
    fn count(self, total: usize) -> usize;

    /// A run's start and length.
    fn run(self, total: usize, index: usize) -> (usize, usize);
}

macro_rules! cuts {
    ($($(#[$doc:meta])* $name:ident($size:ident) |$total:ident| $count:expr, |$index:ident| $run:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name(pub usize);

        impl Cut for $name {
            fn count(self, $total: usize) -> usize {
                let $size = self.0;
                $count
            }

            #[inline]
            #[allow(unused_variables)]
            fn run(self, $total: usize, $index: usize) -> (usize, usize) {
                let $size = self.0;
                $run
            }
        }
    )*};
}

cuts! {
    /// The last may be short.
    Forward(size) |total| total.div_ceil(size), |index| {
        let start = position(0, index, size);
        (start, size.min(total.wrapping_sub(start)))
    };
    /// Without that one.
    Whole(size) |total| total / size, |index| (position(0, index, size), size);
    /// From the end.
    Backward(size) |total| total.div_ceil(size), |index| {
        let end = total.wrapping_sub(position(0, index, size));
        (end.saturating_sub(size), size.min(end))
    };
    WholeBackward(size) |total| total / size, |index| (total.wrapping_sub(position(size, index, size)), size);
    /// One starts at each item. It is only for reading.
    Overlapping(size) |total| total.saturating_sub(size - 1), |index| (index, size);
}

impl<S: Slice, C: Cut> Runs<S, C> {
    /// The items of some runs.
    pub fn span(&self, runs: Range<usize>) -> Range<usize> {
        if runs.is_empty() {
            return 0..0;
        }
        let total = self.items.place().length;
        let [first, last] = [runs.start, runs.end - 1].map(|index| self.cut.run(total, index));
        first.0.min(last.0)..(first.0 + first.1).max(last.0 + last.1)
    }
}

impl<S: Slice, C: Cut> Producer for Runs<S, C> {
    type Item = S::Run;

    fn outline(&self) -> Outline {
        let place = self.items.place();
        Outline::of(self.cut.count(place.length), place.device)
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = S::Run> {
        Runs {
            items: self.items.narrow(self.span(range)),
            cut: self.cut,
        }
    }
}

impl<S: Slice, C: Cut> Indexed for Runs<S, C> {}

impl<S: Slice, C: Cut> Part for Runs<S, C> {
    type Item = S::Run;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> S::Run {
        let (start, length) = self.cut.run(self.items.place().length, index);
        // SAFETY: the caller vouches for the index, and runs that can be written are disjoint.
        unsafe { self.items.run(start, length, cursor) }
    }
}
