//! The producer that moves items out of a `Vec`.

use std::mem::needs_drop;
use std::ops::Range;

use outrigger_abi::captures::Place;

use super::{Cursor, Indexed, Outline, Part, Producer, Target, borrowed};

/// One of the two is empty. An item that needs a drop lies in a slot, which says whether it has been taken.
pub struct Owned<T> {
    plain: Vec<T>,
    slots: Vec<Option<T>>,
}

// SAFETY: a shared one only moves each item to one thread.
unsafe impl<T: Send> Sync for Owned<T> {}

impl<T: Clone + Sync> Clone for Owned<T> {
    fn clone(&self) -> Self {
        Owned {
            plain: self.plain.clone(),
            slots: self.slots.clone(),
        }
    }
}

impl<T> From<Vec<T>> for Owned<T> {
    fn from(items: Vec<T>) -> Self {
        match needs_drop::<T>() {
            true => Owned {
                plain: Vec::new(),
                slots: items.into_iter().map(Some).collect(),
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
        /// `Vec::as_ptr` makes no reference to the items, so its pointer may still write them.
        fn target<T>(items: &Vec<T>, range: Range<usize>) -> Target<T> {
            let range = if items.is_empty() { 0..0 } else { range };
            Target::new(borrowed(items.as_ptr().cast_mut(), items.len())).narrow(range)
        }
        Taking {
            plain: Moved(target(&self.plain, range.clone())),
            slots: target(&self.slots, range),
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
