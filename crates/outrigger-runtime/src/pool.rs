//! Keeps freed device memory for the next launch, since drivers are slow to allocate and to free.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::driver::DeviceMemory;
use crate::{Error, ErrorKind, lock};

/// The most that a pool keeps. Beyond either limit, the blocks that have waited longest go back to the driver.
const MOST_BYTES: usize = 1 << 30;
const MOST_BLOCKS: usize = 64;

#[derive(Default)]
pub struct Pool {
    /// Addresses and sizes, the oldest first.
    free: Mutex<VecDeque<(u64, usize)>>,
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
        let start = match kept {
            Some(block) => block.0,
            None => memory.allocate(size).or_else(|error| {
                if error.kind() != ErrorKind::OutOfMemory {
                    return Err(error);
                }
                lock(&self.free)
                    .drain(..)
                    .for_each(|block| memory.free(block.0));
                memory.allocate(size)
            })?,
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
