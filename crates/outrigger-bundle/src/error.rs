//! What is wrong with a file, and where.

use std::fmt;

/// A part of a file that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Where the damaged part starts. Within compressed or escaped data, it is where that data starts.
    pub offset: usize,
    /// The containers around the damaged part, outermost first. These names come from the file.
    pub path: Vec<String>,
    /// What is wrong. It may quote the file.
    pub cause: String,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(offset: usize, cause: impl fmt::Display) -> Self {
        Self {
            offset,
            path: Vec::new(),
            cause: cause.to_string(),
        }
    }

    /// The same error, for a caller whose data starts `base` bytes earlier.
    pub(crate) fn shifted(mut self, base: usize) -> Self {
        self.offset = self.offset.saturating_add(base);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at offset {:#x}", self.offset)?;
        if !self.path.is_empty() {
            write!(f, " ({})", self.path.join(" > "))?;
        }
        write!(f, ": {}", self.cause)
    }
}

impl std::error::Error for Error {}
