//! Keeps freed device memory for the next launch, since drivers are slow to allocate and to free.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::driver::{DeviceMemory, Ticket};
use crate::process::Process;
use crate::{Error, ErrorKind, lock};

/// The most that a pool keeps. Beyond either limit, the blocks that have waited longest go back to the driver.
const MOST_BYTES: usize = 1 << 30;
const MOST_BLOCKS: usize = 64;

#[derive(Default)]
pub struct Pool {
    /// The oldest first.
    free: Mutex<VecDeque<Block>>,
    /// The one whose memory it is.
    owner: Process,
}

#[derive(Clone, Copy)]
struct Block {
    start: u64,
    size: usize,
    /// No work after this has used it, before its present lease.
    last_use: Ticket,
}

/// Device memory that returns to its pool. Work that is still queued may use it, since its next user comes after that.
pub struct Lease<'d> {
    pool: &'d Pool,
    memory: &'d dyn DeviceMemory,
    block: Block,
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
        self.take(memory, bytes, align, None)
    }

    /// Likewise, for [`Lease::fill`]. It prefers memory that can be written while the kernels before it run.
    pub fn lease_to_fill<'d>(
        &'d self,
        memory: &'d dyn DeviceMemory,
        bytes: usize,
        align: usize,
    ) -> Result<Lease<'d>, Error> {
        self.take(memory, bytes, align, memory.would_overlap(bytes))
    }

    fn take<'d>(
        &'d self,
        memory: &'d dyn DeviceMemory,
        bytes: usize,
        align: usize,
        over: Option<Ticket>,
    ) -> Result<Lease<'d>, Error> {
        let padding = if align > memory.alignment() { align } else { 0 };
        let size = size_class(bytes + padding);
        let kept = {
            let mut free = lock(&self.free);
            // A new block must not push another out, since freeing waits.
            let can_grow = free.len() < MOST_BLOCKS / 2 && total(&free) + size <= MOST_BYTES / 2;
            let fits = |block: &Block| block.size == size;
            let is_idle = |block: &Block| over.is_none_or(|over| block.last_use <= over);
            let idle = free.iter().rposition(|block| fits(block) && is_idle(block));
            idle.or_else(|| free.iter().position(fits).filter(|_| !can_grow))
                .and_then(|index| free.remove(index))
        };
        let allocate = |size| {
            Ok(Block {
                start: memory.allocate(size)?,
                size,
                last_use: Ticket::default(),
            })
        };
        let block = match kept.map_or_else(|| allocate(size), Ok::<_, Error>) {
            // What the pool keeps, or the rounding, may be all that is too much.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                lock(&self.free)
                    .drain(..)
                    .for_each(|block| memory.free(block.start));
                allocate(bytes + padding)?
            }
            block => block?,
        };
        Ok(Lease {
            pool: self,
            memory,
            block,
            address: block.start.next_multiple_of(align as u64),
        })
    }
}

impl Lease<'_> {
    /// Writes some of its bytes for the first time.
    ///
    /// # Safety
    ///
    /// As for [`DeviceMemory::write`]. They must lie in it, and no work may have used them since it was leased.
    pub unsafe fn fill(&self, to: u64, from: *const u8, bytes: usize) -> Result<(), Error> {
        // SAFETY: the caller vouches for the bytes.
        unsafe {
            match self.memory.would_overlap(bytes) {
                Some(over) if self.block.last_use <= over => {
                    self.memory.write_aside(to, from, bytes)
                }
                _ => self.memory.write(to, from, bytes),
            }
        }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if !self.pool.owner.is_current() {
            return;
        }
        let mut free = lock(&self.pool.free);
        free.push_back(Block {
            last_use: self.memory.ticket(),
            ..self.block
        });
        while free.len() > MOST_BLOCKS || total(&free) > MOST_BYTES {
            free.pop_front()
                .into_iter()
                .for_each(|block| self.memory.free(block.start));
        }
    }
}

fn total(blocks: &VecDeque<Block>) -> usize {
    blocks.iter().map(|block| block.size).sum()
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
