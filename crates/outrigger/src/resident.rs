//! Whole values that stay on a device.

use std::fmt;
use std::ops::Deref;

use outrigger_runtime::Kept;

use crate::job::{Cursor, Job};
use crate::{Device, Error, Math};

/// A value of which a device keeps a copy, with all that it owns. It derefs to the value, on the host and in loops.
///
/// A loop on that device which captures it, or any part of it, copies none of it. Other devices copy it as usual.
/// Resident values that share an `Arc` or a static share its copy.
///
/// ```
/// struct Graph {
///     neighbours: Vec<Vec<usize>>,
/// }
///
/// let dev = outrigger::Device::open()?;
/// let graph = dev.keep(Graph { neighbours: vec![vec![1, 2], vec![0], vec![]] })?;
/// assert_eq!(dev.map(0..3, |node| graph.neighbours[node].len())?, [2, 1, 0]);
/// # Ok::<(), outrigger::Error>(())
/// ```
pub struct Resident<T> {
    /// The copy is known by the value's addresses, so it goes first.
    _copy: Kept,
    value: Box<T>,
}

impl<M: Math> Device<M> {
    /// Copies a value to the device once, for all later loops.
    ///
    /// It may hold whatever a loop may capture. A device with its own memory refuses atomics in it, since the value
    /// must not change: keep those in a [`Buffer`](crate::Buffer).
    #[track_caller]
    pub fn keep<T: Sync + 'static>(&self, value: T) -> Result<Resident<T>, Error> {
        /// Has the compiler describe the type.
        struct Keep<'a, T>(#[expect(dead_code, reason = "the runtime reads it")] &'a T);
        impl<T: Sync> Job for Keep<'_, T> {
            const FORM: outrigger_abi::Form = outrigger_abi::Form::Kept;

            unsafe fn run(&self, _: [usize; 3], _: &mut impl Cursor) {}
        }
        let value = Box::new(value);
        let job = Keep::<T>(&value);
        // SAFETY: the value is owned and never changed until the copy has been dropped. If that is leaked, so is it.
        let copy = unsafe { Kept::new(self.inner, &self.describe(&job, [1; 3])) }?;
        Ok(Resident { _copy: copy, value })
    }
}

impl<T> Resident<T> {
    /// Frees the device's copy, and gives the value back.
    pub fn into_inner(this: Self) -> T {
        drop(this._copy);
        *this.value
    }
}

impl<T> Deref for Resident<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Resident<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.value.fmt(f)
    }
}
