//! Gives buffers addresses.

use outrigger_ir::address::{self, FIRST_GLOBAL, FIRST_PRIVATE};

use super::{Api, Portable, State};
use crate::driver::DeviceMemory;
use crate::{Error, ErrorKind, lock};

/// A buffer with its size.
pub struct Allocation<B> {
    pub buffer: B,
    pub bytes: u64,
}

/// The live allocations. Their numbers are used again, to keep a launch's table of them short.
pub struct Allocations<B> {
    numbered: Vec<Option<Allocation<B>>>,
    vacant: Vec<usize>,
}

impl<B> Default for Allocations<B> {
    fn default() -> Self {
        Allocations {
            numbered: Vec::new(),
            vacant: Vec::new(),
        }
    }
}

impl<B> Allocations<B> {
    pub fn get(&self, number: u32) -> Option<&Allocation<B>> {
        self.numbered
            .get(number.checked_sub(FIRST_GLOBAL)? as usize)?
            .as_ref()
    }

    /// The buffer that holds some bytes, and their offset there.
    pub fn find(&self, address: u64, bytes: usize) -> Result<(&B, u64), Error> {
        let (number, offset) = address::split(address);
        let found = self
            .get(number)
            .filter(|allocation| offset + bytes as u64 <= allocation.bytes);
        let outside = || {
            Error::new(
                ErrorKind::Driver,
                format!("{bytes} bytes at {address:#x} are not device memory"),
            )
        };
        Ok((&found.ok_or_else(outside)?.buffer, offset))
    }
}

impl<B> Allocation<B> {
    /// A buffer that starts with some bytes.
    pub fn holding<A: Api<Buffer = B>>(api: &mut A, contents: &[u8]) -> Result<Self, Error> {
        let mut padded = contents.to_vec();
        padded.resize(contents.len().max(1).next_multiple_of(16), 0);
        let buffer = api.create(padded.len() as u64)?;
        // SAFETY: the source is a slice.
        unsafe { api.write(&buffer, 0, padded.as_ptr(), padded.len()) }?;
        Ok(Allocation {
            buffer,
            bytes: padded.len() as u64,
        })
    }
}

impl<A: Api> State<A> {
    pub fn allocate(&mut self, bytes: usize) -> Result<u64, Error> {
        let (most, all) = (self.capacity.allocation, &mut self.allocations);
        let exhausted = |why: String| {
            Error::new(
                ErrorKind::OutOfMemory,
                format!(
                    "cannot allocate {bytes} bytes on the device: {why}; work on smaller parts"
                ),
            )
        };
        let bytes = (bytes as u64)
            .max(1)
            .checked_next_multiple_of(16)
            .filter(|&bytes| bytes <= most);
        let bytes =
            bytes.ok_or_else(|| exhausted(format!("its limit for one allocation is {most}")))?;
        if all.vacant.is_empty() && all.numbered.len() == (FIRST_PRIVATE - FIRST_GLOBAL) as usize {
            return Err(exhausted(format!(
                "it has {} allocations, which is its limit",
                all.numbered.len()
            )));
        }
        let buffer = self.api.create(bytes).map_err(|error| {
            if error.kind() == ErrorKind::OutOfMemory {
                exhausted(error.to_string())
            } else {
                error
            }
        })?;
        let index = all.vacant.pop().unwrap_or(all.numbered.len());
        all.numbered
            .resize_with(all.numbered.len().max(index + 1), || None);
        all.numbered[index] = Some(Allocation { buffer, bytes });
        Ok(address::join(FIRST_GLOBAL + index as u32, 0))
    }

    pub fn free(&mut self, address: u64) {
        let index = (address::split(address).0 - FIRST_GLOBAL) as usize;
        self.allocations.numbered[index] = None;
        self.allocations.vacant.push(index);
    }
}

impl<A: Api> DeviceMemory for Portable<A> {
    /// A kernel sees only made-up addresses, which are as aligned as any type needs.
    fn alignment(&self) -> usize {
        1 << 29
    }

    fn allocate(&self, bytes: usize) -> Result<u64, Error> {
        lock(&self.0).allocate(bytes)
    }

    fn free(&self, address: u64) {
        lock(&self.0).free(address);
    }

    unsafe fn write(&self, to: u64, from: *const u8, bytes: usize) -> Result<(), Error> {
        let state = &mut *lock(&self.0);
        let (buffer, offset) = state.allocations.find(to, bytes)?;
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the source.
        unsafe { state.api.write(buffer, offset, from, bytes) }
    }

    unsafe fn read(&self, from: u64, to: *mut u8, bytes: usize) -> Result<(), Error> {
        let state = &mut *lock(&self.0);
        let (buffer, offset) = state.allocations.find(from, bytes)?;
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller vouches for the target.
        unsafe { state.api.read(buffer, offset, to, bytes) }
    }
}
