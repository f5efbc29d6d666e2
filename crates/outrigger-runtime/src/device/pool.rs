//! Keeps freed device memory for the next launch, since drivers are slow to allocate and to free.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::driver::DeviceMemory;
use crate::process::Process;
use crate::{Error, ErrorKind, lock};

/// The most that a pool keeps. Beyond either limit, the blocks that have waited longest go back to the driver.
const MOST_BYTES: usize = 1 << 30;
const MOST_BLOCKS: usize = 64;

#[derive(Default)]
pub struct Pool {
    /// Addresses and sizes, the oldest first.
    free: Mutex<VecDeque<(u64, usize)>>,
    /// The one whose memory it is.
    owner: Process,
}

/// Device memory that returns to its pool.
pub struct Lease<'d> {
    pool: &'d Pool,
    memory: &'d dyn DeviceMemory,
    start: u64,
    size: usize,
    /// The first byte that has the alignment asked for.
    pub address: u64,
}

impl Pool {
    pub fn lease<'d>(
        &'d self,
        memory: &'d dyn DeviceMemory,
        bytes: usize,
        align: usize,
    ) -> Result<Lease<'d>, Error> {
        let padding = if align > memory.alignment() { align } else { 0 };
        let size = size_class(bytes + padding);
        let kept = {
            let mut free = lock(&self.free);
            free.iter()
                .rposition(|block| block.1 == size)
                .and_then(|index| free.remove(index))
        };
        let allocate = |size| memory.allocate(size).map(|start| (start, size));
        let (start, size) = match kept.map_or_else(|| allocate(size), Ok) {
            // What the pool keeps, or the rounding, may be all that is too much.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                lock(&self.free)
                    .drain(..)
                    .for_each(|block| memory.free(block.0));
                allocate(bytes + padding)?
            }
            block => block?,
        };
        Ok(Lease {
            pool: self,
            memory,
            start,
            size,
            address: start.next_multiple_of(align as u64),
        })
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if !self.pool.owner.is_current() {
            return;
        }
        let mut free = lock(&self.pool.free);
        free.push_back((self.start, self.size));
        while free.len() > MOST_BLOCKS
            || free.iter().map(|block| block.1).sum::<usize>() > MOST_BYTES
        {
            free.pop_front()
                .into_iter()
                .for_each(|block| self.memory.free(block.0));
        }
    }
}

/// Rounds up by at most an eighth, so that launches of nearly the same size share blocks.
fn size_class(bytes: usize) -> usize {
    let step = ((1 << bytes.max(1).ilog2()) / 8).clamp(256, 1 << 24);
    bytes.max(1).next_multiple_of(step)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Memory with room for so many bytes, in one allocation at a time.
    struct Small(usize, Mutex<bool>);

    impl DeviceMemory for Small {
        fn alignment(&self) -> usize {
            256
        }

        fn allocate(&self, bytes: usize) -> Result<u64, Error> {
            match bytes <= self.0 && !std::mem::replace(&mut *lock(&self.1), true) {
                true => Ok(256),
                false => Err(Error::new(ErrorKind::OutOfMemory, "full")),
            }
        }

        fn free(&self, _address: u64) {
            *lock(&self.1) = false;
        }

        unsafe fn write(&self, _: u64, _: *const u8, _: usize) -> Result<(), Error> {
            unreachable!("a pool copies nothing")
        }

        unsafe fn read(&self, _: u64, _: *mut u8, _: usize) -> Result<(), Error> {
            unreachable!("a pool copies nothing")
        }
    }

    #[test]
    fn all_of_a_device_can_be_leased() {
        let (pool, memory) = (Pool::default(), Small(1_000_001, Mutex::default()));
        let lease = |bytes| pool.lease(&memory, bytes, 4).map(drop);
        assert!(lease(1000).is_ok() && lease(1_000_001).is_ok());
        assert_eq!(lease(1_000_002).unwrap_err().kind(), ErrorKind::OutOfMemory);
    }
}
