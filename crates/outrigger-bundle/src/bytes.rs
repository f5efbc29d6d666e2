//! Bounds-checked little-endian fields.

use std::ops::Range;

use crate::error::{Error, Result};

/// Reads fields at offsets that the file chose. A field that is not there is an error that names the structure.
#[derive(Clone, Copy)]
pub(crate) struct Fields<'a> {
    data: &'a [u8],
    start: usize,
    what: &'static str,
}

impl<'a> Fields<'a> {
    /// The structure called `what` that begins at `start`. Offsets count from there.
    pub fn new(data: &'a [u8], start: usize, what: &'static str) -> Self {
        Self { data, start, what }
    }

    /// The place in the whole data of `len` bytes at `offset`.
    pub fn range(self, offset: u64, len: u64) -> Result<Range<usize>> {
        let left = self.data.len().saturating_sub(self.start);
        let needed = u128::from(offset) + u128::from(len);
        if self.start > self.data.len() || needed > left as u128 {
            let what = self.what;
            return Err(self.error(format_args!(
                "{what} is cut short: it needs {needed} bytes, and {left} are left"
            )));
        }
        Ok(self.start + offset as usize..self.start + needed as usize)
    }

    pub fn bytes(self, offset: u64, len: u64) -> Result<&'a [u8]> {
        Ok(&self.data[self.range(offset, len)?])
    }

    pub fn u16(self, offset: u64) -> Result<u16> {
        self.array(offset).map(u16::from_le_bytes)
    }

    pub fn u32(self, offset: u64) -> Result<u32> {
        self.array(offset).map(u32::from_le_bytes)
    }

    pub fn u64(self, offset: u64) -> Result<u64> {
        self.array(offset).map(u64::from_le_bytes)
    }

    pub fn error(self, cause: impl std::fmt::Display) -> Error {
        Error::new(self.start.min(self.data.len()), cause)
    }

    fn array<const N: usize>(self, offset: u64) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.bytes(offset, N as u64)?);
        Ok(array)
    }
}

/// The length of `data` without the NUL bytes at its end.
pub(crate) fn unpadded_len(data: &[u8]) -> usize {
    data.iter()
        .rposition(|&byte| byte != 0)
        .map_or(0, |last| last + 1)
}

/// A name from a file, as text.
pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
