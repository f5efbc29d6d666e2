//! The error of every fallible call.

use std::fmt;

/// Why a device could not be opened, or a loop or a transfer failed. Its text names the cause and a way out.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    item: Option<usize>,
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
        }))
    }

    pub(crate) fn panic(item: usize, location: Option<&str>, message: &str) -> Self {
        let place = location
            .map(|location| format!(" at {location}"))
            .unwrap_or_default();
        let message = format!("item {item} panicked{place}: {message}");
        Error(Box::new(Details {
            kind: ErrorKind::Panic,
            message,
            item: Some(item),
        }))
    }

    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The item that panicked: its index, or in a grid its position in row-major order.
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
