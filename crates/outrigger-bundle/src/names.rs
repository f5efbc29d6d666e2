//! Names in string tables.

use std::cell::Cell;

use crate::error::{Error, Result};

/// Many records may point at one long string, so the names read from an image are limited in proportion to its size.
pub(crate) struct Names {
    left: Cell<usize>,
}

impl Names {
    pub fn within(data: &[u8]) -> Self {
        Self {
            left: Cell::new(data.len().saturating_mul(8)),
        }
    }

    /// The NUL-terminated string at `offset` of `table`.
    pub fn at<'a>(&self, table: &'a [u8], offset: u64) -> Result<&'a [u8]> {
        let rest = table.get(offset as usize..).unwrap_or_default();
        match memchr::memchr(0, rest) {
            Some(len) => self.count(&rest[..len]),
            None => Err(Error::new(
                0,
                format_args!("a name at {offset:#x} runs past the end of its string table"),
            )),
        }
    }

    pub fn count<'a>(&self, name: &'a [u8]) -> Result<&'a [u8]> {
        let left = self.left.get().checked_sub(name.len());
        self.left.set(
            left.ok_or_else(|| Error::new(0, "its names are over the limit of 8 times its size"))?,
        );
        Ok(name)
    }
}
