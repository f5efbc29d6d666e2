//! Whole values that stay on a device.

use std::fmt;
use std::ops::Deref;

use outrigger_abi::Form;
use outrigger_runtime::{Kept, Term};

use crate::job::{Job, Zero};
use crate::producer::{Cursor, Part};
use crate::{Device, Error, Math};

/// A value of which a device keeps a copy, with all that it owns. It derefs to the value, on the host and in loops.
///
/// A loop on that device which captures it, or any part of it, copies none of it. Other devices copy it as usual.
/// Resident values that share an `Arc` or a static share its copy.
///
/// What the value only borrows is not copied again if a loop gets there through the value, as in `layers[l][i]`. A loop
/// that captures such a reference on its own gets a new copy, since the value may have been forgotten.
/// [`Device::with_kept`] has no such limit.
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
///
/// What it borrows cannot change while it is kept:
///
/// ```compile_fail,E0502
/// let mut weights = vec![1.0; 8];
/// let kept = outrigger::Device::open()?.keep(&weights[..4])?;
/// weights[0] = 2.0;
/// println!("{}", kept[0]);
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
    pub fn keep<T: Sync>(&self, value: T) -> Result<Resident<T>, Error> {
        let value = Box::new(value);
        // SAFETY: the value moves in with its copy.
        let copy = unsafe { self.copy_to_keep(&*value, Term::Open) }?;
        Ok(Resident { _copy: copy, value })
    }

    /// As [`keep`](Self::keep), until a function returns. Loops then copy nothing that the value borrows, however they get there.
    ///
    /// ```
    /// let (dev, file) = (outrigger::Device::open()?, vec![1, 2, 3, 4]);
    /// let last = &file[2..];
    /// assert_eq!(dev.with_kept(&file, || dev.map(0..2, |i| last[i]))??, [3, 4]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn with_kept<T: Sync, R>(&self, value: &T, work: impl FnOnce() -> R) -> Result<R, Error> {
        // SAFETY: the value is borrowed until the copy has been dropped.
        let _copy = unsafe { self.copy_to_keep(value, Term::Scoped) }?;
        Ok(work())
    }

    /// # Safety
    ///
    /// As for [`Kept::new`].
    #[track_caller]
    pub(crate) unsafe fn copy_to_keep<T: Sync>(
        &self,
        value: &T,
        term: Term,
    ) -> Result<Kept, Error> {
        /// Has the compiler describe the type.
        struct Keep<'a, T>(#[expect(dead_code, reason = "the runtime reads it")] &'a T);
        impl<T: Sync> Part for Keep<'_, T> {
            type Item = ();
            const FORM: Form = Form::Kept;
            unsafe fn get(&self, _: usize, _: &impl Cursor) {}
        }
        let job = Job {
            part: Keep(value),
            size: [1],
            origin: Zero,
        };
        // SAFETY: the caller vouches for the value.
        unsafe { Kept::new(self.inner, &self.describe(&job), term) }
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
