//! Device-wide primitives, written as loops over blocks. `processor` has their forms for the host's threads, and
//! `chained` those that take one pass on a card.

mod chained;
mod filter;
mod processor;
mod scan;
mod sort;
mod threads;

use std::ops::Range;

use outrigger_abi::captures::Place;

pub use self::sort::{IntegerKey, SortKey};
use crate::producer::{Target, borrowed};
use crate::{Buffer, Device, Error, Math, Output, View, ViewMut};

impl<M: Math> Device<M> {
    /// Runs several loops on an output, which is copied to the device and back at most once.
    #[track_caller]
    fn in_place<T: Copy>(
        &self,
        output: impl Output<Item = T>,
        loops: impl Fn(&Self, ViewMut<T>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let place = output.into_view().place;
        self.inner.check_owner(place.device)?;
        self.or_on_processor(place.device == Place::BORROWED, |dev| {
            let Some(mut copy) = dev.copy_of(View::of(place))? else {
                return loops(dev, ViewMut::of(place));
            };
            loops(dev, copy.view_mut(..))?;
            // SAFETY: only host memory has a copy, and the output borrows it exclusively.
            copy.read_at(dev.site(), 0, unsafe {
                std::slice::from_raw_parts_mut(place.address.cast(), place.length)
            })
        })
    }

    /// A buffer of the items, if each loop would otherwise copy them.
    fn copy_of<T: Copy>(&self, items: View<T>) -> Result<Option<Buffer<T>>, Error> {
        let is_afar = items.place.device == Place::BORROWED && self.limits().memory.is_some();
        is_afar.then(|| self.upload(&items)).transpose()
    }
}

/// An output whose items any thread may write.
struct Scatter<T>(Target<T>);

impl<T> Scatter<T> {
    fn new(items: ViewMut<T>) -> Self {
        Scatter(Target::new(items.place))
    }

    fn of(items: &mut [T]) -> Self {
        Scatter(Target::new(borrowed(items.as_mut_ptr(), items.len())))
    }

    /// The first item, for a block whose threads both read and write the items.
    #[inline]
    fn lend(&self) -> *mut T {
        if crate::on_device() {
            outrigger_abi::intrinsic::lend(self.0.place.address);
        }
        self.0.place.address.cast()
    }

    /// # Safety
    ///
    /// As for [`put`](Self::put), for each index of the range. The items must be initialised.
    #[inline]
    #[expect(clippy::mut_from_ref, reason = "each thread takes a range of its own")]
    unsafe fn slice(&self, range: Range<usize>) -> &mut [T] {
        // SAFETY: the caller vouches for the range.
        unsafe { std::slice::from_raw_parts_mut(self.0.element(range.start), range.len()) }
    }

    /// # Safety
    ///
    /// The items must still be borrowed, the index must be below their number, and no other thread may use it.
    #[inline]
    unsafe fn put(&self, index: usize, value: T) {
        // SAFETY: the caller vouches for the index.
        unsafe { self.0.element(index).write(value) }
    }
}
