//! The error of every fallible call.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex};

/// Why a device could not be opened, or a loop or a transfer failed. Its text names the cause and a way out.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    item: Option<usize>,
    may_move: bool,
    /// That of a chain's panic, which has been shown.
    payload: Option<Arc<Mutex<Box<dyn Any + Send>>>>,
}

/// The sort of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An item panicked. The device stays usable.
    Panic,
    /// Lengths, widths or ranges do not fit together. Nothing was touched.
    Shape,
    /// There is no such device here, or its driver is missing.
    NoDevice,
    /// The device cannot run this loop, or the program has no code for it.
    Unsupported,
    /// A buffer belongs to another device.
    WrongDevice,
    /// Host code changed an atomic while a loop changed the device's copy of it.
    Conflict,
    /// The device or the host has too little memory.
    OutOfMemory,
    /// The driver reported a failure.
    Driver,
}

impl Error {
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Error(Box::new(Details {
            kind,
            message: message.into(),
            item: None,
            may_move: false,
            payload: None,
        }))
    }

    pub(crate) fn panic(item: usize, location: Option<&str>, message: &str) -> Self {
        let place = location
            .map(|location| format!(" at {location}"))
            .unwrap_or_default();
        let message = format!("item {item} panicked{place}: {message}");
        Error::new(ErrorKind::Panic, message).at(item)
    }

    pub(crate) fn at(mut self, item: usize) -> Self {
        self.0.item = Some(item);
        self
    }

    pub(crate) fn movable(mut self) -> Self {
        self.0.may_move = true;
        self
    }

    /// A copy that leaves the payload to the original.
    pub(crate) fn echo(&self) -> Self {
        let mut copy = self.clone();
        copy.0.payload = None;
        copy
    }

    pub(crate) fn with_remark(mut self, remark: fmt::Arguments) -> Self {
        self.0.message += &format!(" ({remark})");
        self
    }

    pub(crate) fn with_payload(mut self, payload: Box<dyn Any + Send>) -> Self {
        self.0.payload = Some(Arc::new(Mutex::new(payload)));
        self
    }

    /// Goes on with an item's panic, or starts one with this text.
    #[doc(hidden)]
    #[track_caller]
    pub fn raise(self) -> ! {
        let payload = self.0.payload.and_then(Arc::into_inner);
        match payload.and_then(|payload| payload.into_inner().ok()) {
            Some(payload) => std::panic::resume_unwind(payload),
            None => panic!("{}", self.0.message),
        }
    }

    /// Whether the caller that has asked for it should run its loops on the processor.
    #[doc(hidden)]
    pub fn may_move(&self) -> bool {
        self.0.may_move
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The item that panicked, or came to what the device cannot do: its index, or in a grid its position in row-major order.
    pub fn item(&self) -> Option<usize> {
        self.0.item
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// This is what `main` and `unwrap` print, so it reads as text too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl std::error::Error for Error {}
