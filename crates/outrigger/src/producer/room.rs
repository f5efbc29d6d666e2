//! A new `Vec` that a loop fills.

use std::mem::needs_drop;
use std::ops::Range;

use outrigger_abi::captures::Place;

use super::{Cursor, Fresh, Outline, Part, Producer, Target, borrowed};
use crate::{Error, ErrorKind, on_device};

/// Results that need a drop go into slots, which say after a panic whether they have a value.
pub struct Room<T> {
    plain: Vec<T>,
    slots: Vec<Option<T>>,
    length: usize,
}

impl<T: Send> Room<T> {
    /// It uses the allocation of `spare` if it can.
    pub fn new(length: usize, mut spare: Vec<T>) -> Result<Self, Error> {
        let mut slots = Vec::new();
        spare.clear();
        if needs_drop::<T>() {
            reserve(&mut slots, length)?;
            slots.resize_with(length, || None);
        } else {
            reserve(&mut spare, length)?;
        }
        Ok(Room {
            plain: spare,
            slots,
            length,
        })
    }

    pub fn spots(&mut self) -> Spots<T> {
        let plain = self.length - self.slots.len();
        Spots {
            plain: Fresh(Target::new(borrowed(self.plain.as_mut_ptr(), plain))),
            slots: Fresh(Target::new(borrowed(
                self.slots.as_mut_ptr(),
                self.slots.len(),
            ))),
        }
    }

    /// # Safety
    ///
    /// Each of its spots must have been given a value.
    pub unsafe fn into_vec(mut self) -> Vec<T> {
        if !needs_drop::<T>() {
            // SAFETY: the caller vouches for the values.
            unsafe { self.plain.set_len(self.length) };
            return self.plain;
        }
        let values = self.slots.into_iter();
        let values = values.map(|slot| slot.expect("each item has run"));
        if self.plain.capacity() < self.length {
            return values.collect();
        }
        self.plain.extend(values);
        self.plain
    }
}

/// Where the results go. One of the two is empty.
pub struct Spots<T> {
    plain: Fresh<T>,
    slots: Fresh<Option<T>>,
}

/// Where one goes.
pub struct Spot<T>(*mut T);

impl<T> Spot<T> {
    /// # Safety
    ///
    /// Its room must still be there.
    #[inline]
    pub unsafe fn put(self, value: T) {
        // SAFETY: the caller vouches for the room, which holds nothing there that needs a drop.
        unsafe {
            if const { needs_drop::<T>() } {
                self.0.cast::<Option<T>>().write(Some(value));
            } else {
                self.0.write(value);
            }
        }
    }
}

impl<T: Send> Producer for Spots<T> {
    type Item = Spot<T>;

    fn outline(&self) -> Outline {
        let length = self.plain.0.place.length + self.slots.0.place.length;
        Outline::of(length, Place::BORROWED)
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = Spot<T>> {
        let (plain, slots) = match needs_drop::<T>() {
            true => (0..0, range),
            false => (range, 0..0),
        };
        Spots {
            plain: Fresh(self.plain.0.narrow(plain)),
            slots: Fresh(self.slots.0.narrow(slots)),
        }
    }
}

impl<T: Send> Part for Spots<T> {
    type Item = Spot<T>;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> Spot<T> {
        // SAFETY: the caller vouches for the index.
        unsafe {
            if const { needs_drop::<T>() } {
                Spot(self.slots.0.own(index, cursor).cast())
            } else {
                Spot(self.plain.0.own(index, cursor))
            }
        }
    }
}

/// Makes room for so many more items.
pub fn reserve<T>(items: &mut Vec<T>, length: usize) -> Result<(), Error> {
    // A kernel can make no `Error`, and has a fault of its own for a full heap.
    if on_device() {
        items.reserve(length);
        return Ok(());
    }
    items.try_reserve(length).map_err(|_| {
        Error::new(
            ErrorKind::OutOfMemory,
            format!("the host cannot hold {length} items; work on smaller parts"),
        )
    })
}
