//! The producer that moves items out of a `Vec`.

use std::cell::UnsafeCell;
use std::mem::needs_drop;
use std::ops::Range;

use outrigger_abi::captures::Place;

use super::room::split;
use super::{Cursor, Indexed, Outline, Part, Producer, Target, borrowed};

/// One of the two is empty. An item that needs a drop lies in a slot, which says whether it has been taken.
pub struct Owned<T> {
    plain: Vec<T>,
    slots: Vec<UnsafeCell<Option<T>>>,
}

// SAFETY: a shared one only moves each item to one thread.
unsafe impl<T: Send> Sync for Owned<T> {}

impl<T: Clone + Sync> Clone for Owned<T> {
    fn clone(&self) -> Self {
        // SAFETY: only a chain that is being consumed changes the slots.
        let clone = |slot: &UnsafeCell<Option<T>>| unsafe { &*slot.get() }.clone().into();
        Owned {
            plain: self.plain.clone(),
            slots: self.slots.iter().map(clone).collect(),
        }
    }
}

impl<T> From<Vec<T>> for Owned<T> {
    fn from(items: Vec<T>) -> Self {
        match needs_drop::<T>() {
            true => Owned {
                plain: Vec::new(),
                slots: items.into_iter().map(|item| Some(item).into()).collect(),
            },
            false => Owned {
                plain: items,
                slots: Vec::new(),
            },
        }
    }
}

impl<T: Send> Producer for Owned<T> {
    type Item = T;

    fn outline(&self) -> Outline {
        Outline::of(self.plain.len() + self.slots.len(), Place::BORROWED)
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = T> {
        let place = |start: *const T, length| borrowed(start.cast_mut(), length);
        let plain = Target::new(place(self.plain.as_ptr(), self.plain.len()));
        let slots = Target::new(place(self.slots.as_ptr().cast(), self.slots.len()));
        let (of_plain, of_slots) = split::<T>(range);
        Taking {
            plain: Moved(plain.narrow(of_plain)),
            slots: slots.narrow(of_slots),
        }
    }
}

impl<T: Send> Indexed for Owned<T> {}

/// Items that a loop reads once. They are an output only if it may write through pointers in them. The compiler
/// knows this type by its path.
pub struct Moved<T>(pub Target<T>);

impl<T: Send> Part for Moved<T> {
    type Item = T;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> T {
        // SAFETY: the caller vouches for the index, and takes each item once.
        unsafe { cursor.reach::<T>(&self.0.place, index, 1).read() }
    }
}

struct Taking<T> {
    plain: Moved<T>,
    slots: Target<Option<T>>,
}

impl<T: Send> Part for Taking<T> {
    type Item = T;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> T {
        // SAFETY: the caller vouches for the index, and takes each item once.
        unsafe {
            if const { needs_drop::<T>() } {
                let slot = self.slots.own(index, cursor);
                slot.replace(None).unwrap_unchecked()
            } else {
                self.plain.get(index, cursor)
            }
        }
    }
}
