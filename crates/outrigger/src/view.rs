//! Borrowed parts of buffers and slices.

use std::alloc::Layout;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Deref, RangeBounds};

use outrigger_abi::captures::Place;
use outrigger_runtime as runtime;

use crate::producer::borrowed;
use crate::{Buffer, on_device};

/// Items of a [`Buffer`] or a slice, so that one function can take both. In a loop it reads as a slice.
///
/// ```
/// use outrigger::{Device, Error, View};
///
/// fn total<'a>(dev: &Device, items: impl Into<View<'a, u32>>) -> Result<u32, Error> {
///     let items = items.into();
///     dev.reduce(0..items.len(), 0, |i| items[i], |a, b| a + b)
/// }
///
/// let dev = Device::open()?;
/// assert_eq!(total(&dev, &[1, 2, 3])?, 6);
/// assert_eq!(total(&dev, dev.upload(&[1, 2, 3])?.view(1..))?, 5);
/// # Ok::<(), Error>(())
/// ```
// The compiler knows this type by its path.
pub struct View<'a, T> {
    pub(crate) place: Place,
    items: PhantomData<&'a [T]>,
}

/// Items of a [`Buffer`] or a slice, as a loop's output.
pub struct ViewMut<'a, T> {
    pub(crate) place: Place,
    items: PhantomData<&'a mut [T]>,
}

// SAFETY: it is a `&[T]`.
unsafe impl<T: Sync> Send for View<'_, T> {}
// SAFETY: it is a `&[T]`.
unsafe impl<T: Sync> Sync for View<'_, T> {}
// SAFETY: it is a `&mut [T]`.
unsafe impl<T: Send> Send for ViewMut<'_, T> {}
// SAFETY: it is a `&mut [T]`.
unsafe impl<T: Sync> Sync for ViewMut<'_, T> {}

impl<'a, T> View<'a, T> {
    /// One item, with no check even in a debug build.
    ///
    /// # Safety
    ///
    /// The index must be below the length, and the running loop's device able to use the items.
    #[inline]
    pub(crate) unsafe fn item(&self, index: usize) -> &'a T {
        // SAFETY: the caller vouches for the item.
        unsafe {
            std::ptr::NonNull::new_unchecked(self.place.address.cast::<T>().add(index)).as_ref()
        }
    }

    /// The place must hold values of `T` that nothing changes during `'a`.
    pub(crate) fn of(place: Place) -> Self {
        View {
            place,
            items: PhantomData,
        }
    }

    /// The number of items. Host code may ask it.
    pub fn len(&self) -> usize {
        self.place.length
    }

    /// Whether there are no items. Host code may ask it.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Some of its items.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds, as for a slice.
    #[track_caller]
    pub fn view(&self, range: impl RangeBounds<usize>) -> View<'a, T> {
        View::of(part::<T>(self.place, range))
    }

    #[inline]
    #[track_caller]
    pub(crate) fn as_slice(self) -> &'a [T] {
        // SAFETY: the items are in host memory, or a launch has checked that they are its device's.
        unsafe { std::slice::from_raw_parts(self.start(), self.place.length) }
    }

    /// Where this code finds the items, if it may.
    #[inline]
    #[track_caller]
    fn start(self) -> *mut T {
        let owner = self.place.device;
        let in_reach =
            owner == Place::BORROWED || (owner == runtime::Device::HOST && !cfg!(debug_assertions));
        let address = match in_reach || on_device() {
            true => self.place.address,
            false => runtime::host::reach_buffer(
                owner,
                self.place.address,
                layout::<T>(self.place.length),
            ),
        };
        address.cast()
    }
}

impl<'a, T> ViewMut<'a, T> {
    #[track_caller]
    pub(crate) fn into_slice(self) -> &'a mut [T] {
        let start = View::<T>::of(self.place).start();
        // SAFETY: the items are in reach, and the view had them to itself.
        unsafe { std::slice::from_raw_parts_mut(start, self.place.length) }
    }

    /// The place must hold values of `T` that nothing else uses during the view's lifetime.
    pub(crate) fn of(place: Place) -> Self {
        ViewMut {
            place,
            items: PhantomData,
        }
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.place.length
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Some of its items, to read.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds, as for a slice.
    #[track_caller]
    pub fn view(&self, range: impl RangeBounds<usize>) -> View<'_, T> {
        View::of(part::<T>(self.place, range))
    }

    /// Some of its items, as an output.
    ///
    /// # Panics
    ///
    /// If the range is out of bounds, as for a slice.
    #[track_caller]
    pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> ViewMut<'_, T> {
        ViewMut::of(part::<T>(self.place, range))
    }
}

#[inline]
#[track_caller]
pub(crate) fn part<T>(whole: Place, range: impl RangeBounds<usize>) -> Place {
    // Slicing units checks the range, with a slice's own messages, and touches no item.
    // SAFETY: any number of zero-sized values lie at a dangling address.
    let units = unsafe { std::slice::from_raw_parts(std::ptr::dangling::<()>(), whole.length) };
    let bounds = (range.start_bound().cloned(), range.end_bound().cloned());
    let (length, start) = (
        units[bounds].len(),
        whole.length - units[(bounds.0, Bound::Unbounded)].len(),
    );
    Place {
        address: whole.address.wrapping_add(start * size_of::<T>()),
        length,
        device: whole.device,
    }
}

impl<T> Deref for View<'_, T> {
    type Target = [T];

    /// # Panics
    ///
    /// If the items are a buffer's and this is not a loop of its device. Release builds allow it for `host`.
    #[inline]
    #[track_caller]
    fn deref(&self) -> &[T] {
        View::as_slice(*self)
    }
}

/// That of items which exist.
pub(crate) fn layout<T>(length: usize) -> Layout {
    Layout::array::<T>(length).expect("they lie in one allocation")
}

impl<T> Clone for View<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for View<'_, T> {}

impl<'a, T> From<&'a [T]> for View<'a, T> {
    fn from(items: &'a [T]) -> Self {
        View::of(borrowed(items.as_ptr().cast_mut(), items.len()))
    }
}

impl<'a, T, const N: usize> From<&'a [T; N]> for View<'a, T> {
    fn from(items: &'a [T; N]) -> Self {
        items[..].into()
    }
}

impl<'a, T> From<&'a Vec<T>> for View<'a, T> {
    fn from(items: &'a Vec<T>) -> Self {
        items[..].into()
    }
}

impl<'a, T> From<&'a Buffer<T>> for View<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        buffer.view(..)
    }
}

impl<'a, T> From<&'a mut [T]> for ViewMut<'a, T> {
    fn from(items: &'a mut [T]) -> Self {
        ViewMut::of(borrowed(items.as_mut_ptr(), items.len()))
    }
}

impl<'a, T, const N: usize> From<&'a mut [T; N]> for ViewMut<'a, T> {
    fn from(items: &'a mut [T; N]) -> Self {
        items.as_mut_slice().into()
    }
}

impl<'a, T> From<&'a mut Vec<T>> for ViewMut<'a, T> {
    fn from(items: &'a mut Vec<T>) -> Self {
        items.as_mut_slice().into()
    }
}

impl<'a, T> From<&'a mut Buffer<T>> for ViewMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        buffer.view_mut(..)
    }
}

impl<T> fmt::Debug for View<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("View")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for ViewMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ViewMut")
            .field("len", &self.len())
            .finish_non_exhaustive()
    }
}
