//! The one form that all loops and chains take: items that can be made by their index.
//!
//! A [`Producer`] owns what its items come from. For each launch it lends a [`Part`], which holds only the memory of those
//! items, and its closures by reference.

mod adaptors;
mod integers;
mod moved;
mod places;
mod room;
mod runs;
mod tuples;

use std::ops::Range;

use outrigger_abi::Form;
use outrigger_abi::captures::Place;

pub use self::adaptors::{Enumerate, Filter, FilterMap, Fold, Found, Map, Rev, Steps, Window};
pub use self::integers::{Count, Indices, Integer, Positions};
pub use self::moved::{Moved, Owned};
pub use self::places::{Elements, Fresh, Target, borrowed};
pub use self::room::{Room, reserve};
pub use self::runs::{Backward, Cut, Forward, Overlapping, Runs, Slice, Whole, WholeBackward};

/// Items in a row.
pub trait Producer: Send + Sync {
    type Item;
    /// Whether each index has an item.
    const IS_DENSE: bool = true;
    /// Whether making an item calls a closure.
    const CALLS: bool = false;

    fn outline(&self) -> Outline;

    /// The items of some indices below the length, counted from 0 again.
    fn part(&self, range: Range<usize>) -> impl Part<Item = Self::Item>;
}

/// A dense producer whose indices mean something to the user.
pub trait Indexed: Producer {}

/// What a launch gets of a [`Producer`]. The compiler makes the capture plan from this type.
pub trait Part: Sync {
    type Item;
    /// Which devices it may be launched on.
    const FORM: Form = Form::Portable;

    /// # Safety
    ///
    /// The index must be in range and have an item, which is asked for only once. The device that asks must be able to use
    /// the [owner](Outline::owner)'s memory.
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> Self::Item;

    /// # Safety
    ///
    /// As for [`get`](Self::get), but the index need not have an item.
    #[inline]
    unsafe fn find(&self, index: usize, cursor: &impl Cursor) -> Option<Self::Item> {
        // SAFETY: a part that does not replace this method is dense.
        Some(unsafe { self.get(index, cursor) })
    }

    /// Runs an item on the host that has panicked in a kernel, for the sake of its message.
    ///
    /// # Safety
    ///
    /// The item must have been [begun](Cursor::begin) and not finished. It is counted from the launch's first.
    unsafe fn repeat(&self, item: usize, cursor: &impl Cursor) {
        // SAFETY: the caller vouches for the item.
        unsafe { self.get(item, cursor) };
    }
}

/// What a part and the device that runs it tell each other.
pub trait Cursor {
    /// Names the item that any later panic belongs to.
    fn begin(&self, item: usize);

    /// Where the running item lies in the whole loop.
    fn position(&self) -> [usize; 3];

    /// The address of some items of a place.
    ///
    /// # Safety
    ///
    /// They must lie within it.
    #[inline]
    unsafe fn reach<T>(&self, place: &Place, start: usize, _length: usize) -> *mut T {
        // SAFETY: the caller vouches for the start.
        unsafe { place.address.cast::<T>().add(start) }
    }

    /// Passes through the address of the item's own element of an output, each of whose elements is some item's.
    #[inline]
    fn own<T>(&self, element: *mut T) -> *mut T {
        element
    }
}

/// What is known of a producer without running it.
#[derive(Clone, Copy)]
pub struct Outline {
    /// The number of its indices.
    pub length: usize,
    /// Whether it has even more than that, which no program lives to see.
    pub is_endless: bool,
    /// The [device](Place::device) of its buffers, or [`MIXED`](Self::MIXED).
    pub owner: usize,
    /// The fewest and the most items that the user wants one thread to take in a row.
    pub grain: [usize; 2],
}

impl Outline {
    /// No device has this number.
    pub const MIXED: usize = usize::MAX;

    #[inline]
    pub fn of(length: usize, owner: usize) -> Self {
        Outline {
            length,
            is_endless: false,
            owner,
            grain: [1, usize::MAX],
        }
    }

    #[inline]
    pub fn with_length(self, length: usize) -> Self {
        Outline { length, ..self }
    }

    /// That of two producers side by side.
    #[inline]
    pub fn beside(self, other: Self) -> Self {
        Outline {
            length: self.length.min(other.length),
            is_endless: self.is_endless && other.is_endless,
            owner: match (self.owner, other.owner) {
                (Place::BORROWED, owner) | (owner, Place::BORROWED) => owner,
                (one, other) if one == other => one,
                _ => Self::MIXED,
            },
            grain: [
                self.grain[0].max(other.grain[0]),
                self.grain[1].min(other.grain[1]),
            ],
        }
    }
}

impl<P: Producer> Producer for &P {
    type Item = P::Item;
    const IS_DENSE: bool = P::IS_DENSE;
    const CALLS: bool = P::CALLS;

    fn outline(&self) -> Outline {
        P::outline(self)
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = P::Item> {
        P::part(self, range)
    }
}

/// A position in row-major order. It cannot overflow, and wrapping keeps a debug build's check out of the kernel.
#[inline]
pub fn position(column: usize, row: usize, width: usize) -> usize {
    row.wrapping_mul(width).wrapping_add(column)
}
