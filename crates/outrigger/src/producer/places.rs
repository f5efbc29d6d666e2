//! Producers of references into slices and buffers.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;

use outrigger_abi::captures::Place;

use super::{Cursor, Indexed, Outline, Part, Producer};
use crate::{View, ViewMut, view};

/// Items that a loop has to itself. The compiler knows this type by its path.
pub struct Target<T> {
    pub place: Place,
    items: PhantomData<T>,
}

// SAFETY: each item goes to one thread only.
unsafe impl<T: Send> Send for Target<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send> Sync for Target<T> {}

impl<T> Target<T> {
    pub fn new(place: Place) -> Self {
        Target {
            place,
            items: PhantomData,
        }
    }

    pub fn narrow(&self, range: Range<usize>) -> Self {
        Target::new(view::part::<T>(self.place, range))
    }

    /// # Safety
    ///
    /// The index must be at most the length.
    #[inline]
    pub unsafe fn element(&self, index: usize) -> *mut T {
        // SAFETY: the caller vouches for the index.
        unsafe { self.place.address.cast::<T>().add(index) }
    }

    /// # Safety
    ///
    /// The index must be below the length, and the element the running item's alone.
    #[inline]
    pub unsafe fn own(&self, index: usize, cursor: &impl Cursor) -> *mut T {
        // SAFETY: the caller vouches for the index.
        cursor.own(unsafe { cursor.reach(&self.place, index, 1) })
    }
}

/// A [`Target`] that has no contents yet. The compiler knows this type by its path.
pub struct Fresh<T>(pub Target<T>);

pub fn borrowed<T>(start: *mut T, length: usize) -> Place {
    Place {
        address: start.cast(),
        length,
        device: Place::BORROWED,
    }
}

impl<'a, T: Sync> Producer for View<'a, T> {
    type Item = &'a T;

    fn outline(&self) -> Outline {
        Outline::of(self.place.length, self.place.device)
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = &'a T> {
        self.view(range)
    }
}

impl<T: Sync> Indexed for View<'_, T> {}

impl<'a, T: Sync> Part for View<'a, T> {
    type Item = &'a T;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> &'a T {
        // SAFETY: the caller vouches for the index and the device.
        unsafe { NonNull::new_unchecked(cursor.reach(&self.place, index, 1)).as_ref() }
    }
}

/// Lends each element of an output.
pub struct Elements<'a, T>(pub Target<T>, PhantomData<&'a mut [T]>);

// SAFETY: each item goes to one thread only.
unsafe impl<T: Send> Sync for Elements<'_, T> {}

impl<T> Elements<'_, T> {
    pub fn narrow(&self, range: Range<usize>) -> Self {
        Elements(self.0.narrow(range), PhantomData)
    }
}

impl<'a, T> From<ViewMut<'a, T>> for Elements<'a, T> {
    fn from(view: ViewMut<'a, T>) -> Self {
        Elements(Target::new(view.place), PhantomData)
    }
}

impl<'a, T: Send + 'a> Producer for Elements<'a, T> {
    type Item = &'a mut T;

    fn outline(&self) -> Outline {
        Outline::of(self.0.place.length, self.0.place.device)
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = &'a mut T> {
        self.narrow(range)
    }
}

impl<'a, T: Send + 'a> Indexed for Elements<'a, T> {}

impl<'a, T: Send + 'a> Part for Elements<'a, T> {
    type Item = &'a mut T;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> &'a mut T {
        // SAFETY: the caller vouches for the index and the device. Unlike `&mut *`, this adds no check of the address in
        // debug builds, which would hide from the compiler that an output is only written.
        unsafe { NonNull::new_unchecked(self.0.own(index, cursor)).as_mut() }
    }
}
