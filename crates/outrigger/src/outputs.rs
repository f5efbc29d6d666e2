//! What a loop can write to.

use std::marker::PhantomData;
use std::ops::Range;

use outrigger_abi::captures::Place;
use outrigger_runtime as runtime;

use crate::job::Cursor;
use crate::{Buffer, Error, ErrorKind, ViewMut, view};

/// One output of a loop: `&mut` a `Vec`, slice, array, boxed slice or [`Buffer`], or a [`ViewMut`].
pub trait Output: Sized + sealed::Output<Self::Item> {
    /// The type of its items.
    type Item: Send;
}

/// One [`Output`], or a tuple of two to four with the same length.
pub trait Outputs: for<'i> Lend<'i> + sealed::Outputs {}

/// What [`Outputs`] lend to one call of a loop's closure: `&mut` an item, or a tuple of those.
///
/// ```compile_fail,E0521
/// let kept = std::sync::Mutex::new(None);
/// outrigger::Device::open()?.for_each(&mut [0], |_, item| *kept.lock().unwrap() = Some(item))?;
/// # Ok::<(), outrigger::Error>(())
/// ```
// The defaulted parameter limits `for<'i>` to the lifetimes that `Self` outlives.
pub trait Lend<'i, Bound = &'i Self> {
    /// The loan.
    type Item;
}

pub(crate) mod sealed {
    use super::*;

    pub trait Output<T> {
        fn into_target(self) -> Target<T>;
    }

    pub trait Storage {
        type Item;
        fn place(&mut self) -> Place;
    }

    pub trait Outputs: for<'i> Lend<'i> {
        type Targets: Sync;

        /// The targets and their common length.
        fn into_targets(self, device: &runtime::Device) -> Result<(Self::Targets, usize), Error>;

        /// A range of their elements, if the device may write to them.
        fn part(
            targets: &Self::Targets,
            device: &runtime::Device,
            range: Range<usize>,
        ) -> Result<Self::Targets, Error>;

        /// See [`Target::within_reach`].
        fn within_reach(targets: &Self::Targets, index: usize) -> Self::Targets;

        /// # Safety
        ///
        /// The index must be below the length, and lent only once.
        unsafe fn lend<'i>(
            targets: &Self::Targets,
            index: usize,
            cursor: &impl Cursor,
        ) -> <Self as Lend<'i>>::Item;
    }

    /// Items that a loop has to itself. The compiler knows this type by its path.
    pub struct Target<T> {
        pub(crate) place: Place,
        pub(crate) items: PhantomData<T>,
    }
}

pub(crate) use sealed::Target;

// SAFETY: each item goes to one thread only.
unsafe impl<T: Send> Sync for Target<T> {}

impl<T> Target<T> {
    pub(crate) fn new(place: Place) -> Self {
        Target {
            place,
            items: PhantomData,
        }
    }

    /// Its length, if the device may write to it.
    pub(crate) fn length_on(&self, device: &runtime::Device) -> Result<usize, Error> {
        device
            .check_owner(self.place.device)
            .map(|()| self.place.length)
    }

    /// For an item that the host runs again: the first elements, or copies of them if they are a GPU's.
    pub(crate) fn within_reach(&self, count: usize) -> Self {
        let mut place = view::part::<T>(self.place, 0..count);
        if place.device != Place::BORROWED {
            place.address =
                runtime::host::reach_buffer(place.device, place.address, view::layout::<T>(count));
        }
        Target::new(place)
    }

    /// # Safety
    ///
    /// The index must be at most the length.
    #[inline]
    pub(crate) unsafe fn element(&self, index: usize) -> *mut T {
        // SAFETY: the caller vouches for the index.
        unsafe { self.place.address.cast::<T>().add(index) }
    }

    /// # Safety
    ///
    /// The index must be below the length, and the element the current item's alone.
    #[inline]
    unsafe fn lend<'i>(&self, index: usize, cursor: &impl Cursor) -> &'i mut T {
        // SAFETY: the caller vouches for the index. Unlike `&mut *`, this adds no check of the address in debug
        // builds, which would hide from the compiler that an output is only written.
        unsafe { std::ptr::NonNull::new_unchecked(cursor.own(self.element(index))).as_mut() }
    }
}

/// A [`Target`] that has no contents yet. The compiler knows this type by its path.
pub(crate) struct Fresh<T>(pub Target<T>);

pub(crate) fn borrowed<T>(start: *mut T, length: usize) -> Place {
    Place {
        address: start.cast(),
        length,
        device: Place::BORROWED,
    }
}

macro_rules! storage {
    ($([$($generics:tt)*] $ty:ty => |$this:ident| $place:expr;)*) => {$(
        impl<$($generics)*> sealed::Storage for $ty {
            type Item = T;
            fn place(&mut self) -> Place {
                let $this = self;
                $place
            }
        }
    )*};
}

storage! {
    [T] [T] => |items| borrowed(items.as_mut_ptr(), items.len());
    [T, const N: usize] [T; N] => |items| items[..].place();
    [T] Vec<T> => |items| items[..].place();
    [T] Box<[T]> => |items| items[..].place();
    [T, S: sealed::Storage<Item = T> + ?Sized] &mut S => |inner| S::place(inner);
    [T: Copy] Buffer<T> => |buffer| buffer.view_mut(..).place;
    [T] ViewMut<'_, T> => |view| view.place;
}

impl<S: sealed::Storage<Item: Send> + ?Sized> Output for &mut S {
    type Item = S::Item;
}

impl<S: sealed::Storage + ?Sized> sealed::Output<S::Item> for &mut S {
    fn into_target(self) -> Target<S::Item> {
        Target::new(S::place(self))
    }
}

impl<T: Send> Output for ViewMut<'_, T> {
    type Item = T;
}

impl<T> sealed::Output<T> for ViewMut<'_, T> {
    fn into_target(self) -> Target<T> {
        Target::new(self.place)
    }
}

impl<'i, O: Output> Lend<'i> for O {
    type Item = &'i mut O::Item;
}

impl<O: Output> Outputs for O {}

impl<O: Output> sealed::Outputs for O {
    type Targets = Target<O::Item>;

    fn into_targets(self, device: &runtime::Device) -> Result<(Self::Targets, usize), Error> {
        let target = self.into_target();
        target.length_on(device).map(|length| (target, length))
    }

    fn part(
        target: &Self::Targets,
        device: &runtime::Device,
        range: Range<usize>,
    ) -> Result<Self::Targets, Error> {
        target.length_on(device)?;
        Ok(Target::new(view::part::<O::Item>(target.place, range)))
    }

    fn within_reach(target: &Self::Targets, index: usize) -> Self::Targets {
        target.within_reach(index + 1)
    }

    #[inline]
    unsafe fn lend<'i>(
        target: &Self::Targets,
        index: usize,
        cursor: &impl Cursor,
    ) -> <Self as Lend<'i>>::Item {
        // SAFETY: the caller vouches that the element exists and is this item's alone.
        unsafe { target.lend(index, cursor) }
    }
}

macro_rules! tuple {
    ($($output:ident $index:tt),*) => {
        impl<'i, $($output: Output),*> Lend<'i> for ($($output,)*) {
            type Item = ($(&'i mut $output::Item,)*);
        }

        impl<$($output: Output),*> Outputs for ($($output,)*) {}

        impl<$($output: Output),*> sealed::Outputs for ($($output,)*) {
            type Targets = ($(Target<$output::Item>,)*);

            fn into_targets(self, device: &runtime::Device) -> Result<(Self::Targets, usize), Error> {
                let targets = ($(self.$index.into_target(),)*);
                common_length(&[$(targets.$index.length_on(device)?),*]).map(|length| (targets, length))
            }

            fn part(targets: &Self::Targets, device: &runtime::Device, range: Range<usize>) -> Result<Self::Targets, Error> {
                Ok(($(<$output as sealed::Outputs>::part(&targets.$index, device, range.clone())?,)*))
            }

            fn within_reach(targets: &Self::Targets, index: usize) -> Self::Targets {
                ($(targets.$index.within_reach(index + 1),)*)
            }

            #[inline]
            unsafe fn lend<'i>(targets: &Self::Targets, index: usize, cursor: &impl Cursor) -> <Self as Lend<'i>>::Item {
                // SAFETY: as for one output.
                unsafe { ($(targets.$index.lend(index, cursor),)*) }
            }
        }
    };
}

tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);

fn common_length(lengths: &[usize]) -> Result<usize, Error> {
    if lengths.iter().all(|&length| length == lengths[0]) {
        return Ok(lengths[0]);
    }
    Err(Error::new(
        ErrorKind::Shape,
        format!("a loop's outputs must have one length, but theirs are {lengths:?}"),
    ))
}
