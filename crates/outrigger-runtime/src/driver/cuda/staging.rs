//! Moves large blocks through two pinned buffers, so that the host fills or empties one while the other crosses the bus.
//!
//! The driver does the like for pageable memory, but on one thread, which is slower than the bus.

use std::ops::{ControlFlow, Range};
use std::ptr::null_mut;

use outrigger_abi::kernel::Tile;

use super::api::{Handle, call};
use super::context::Context;
use crate::Error;
use crate::schedule::{self, Grain};

const BUFFER_BYTES: usize = 4 << 20;
/// A smaller block has nothing to overlap.
pub const WORTH_STAGING: usize = 2 * BUFFER_BYTES;

pub struct Staging([Buffer; 2]);

struct Buffer {
    memory: *mut u8,
    /// Recorded after the last copy that uses the memory.
    used: Handle,
}

impl Staging {
    pub fn new(context: &Context) -> Result<Self, Error> {
        const DISABLE_TIMING: u32 = 2;
        let buffer = || {
            let (mut memory, mut used) = (null_mut(), null_mut());
            call!(context.api, cuMemHostAlloc(&mut memory, BUFFER_BYTES, 0))?;
            call!(context.api, cuEventCreate(&mut used, DISABLE_TIMING))?;
            Ok::<_, Error>(Buffer {
                memory: memory.cast(),
                used,
            })
        };
        Ok(Staging([buffer()?, buffer()?]))
    }

    /// # Safety
    ///
    /// `from` must be readable for that many bytes.
    pub unsafe fn write(
        &mut self,
        context: &Context,
        to: u64,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Error> {
        for (part, buffer) in self.parts(bytes) {
            call!(context.api, cuEventSynchronize(buffer.used))?;
            // SAFETY: the caller vouches for the source, and the device has finished with the buffer.
            unsafe { copy(from.add(part.start), buffer.memory, part.len()) };
            call!(
                context.api,
                cuMemcpyHtoDAsync_v2(
                    to + part.start as u64,
                    buffer.memory,
                    part.len(),
                    context.stream
                )
            )?;
            call!(context.api, cuEventRecord(buffer.used, context.stream))?;
        }
        context.synchronise()
    }

    /// # Safety
    ///
    /// `to` must be writable for that many bytes.
    pub unsafe fn read(
        &mut self,
        context: &Context,
        from: u64,
        to: *mut u8,
        bytes: usize,
    ) -> Result<(), Error> {
        let request = |(part, buffer): (Range<usize>, &Buffer)| {
            call!(
                context.api,
                cuMemcpyDtoHAsync_v2(
                    buffer.memory,
                    from + part.start as u64,
                    part.len(),
                    context.stream
                )
            )?;
            call!(context.api, cuEventRecord(buffer.used, context.stream))
        };
        let mut ahead = self.parts(bytes);
        ahead.next().map(request).transpose()?;
        for (part, buffer) in self.parts(bytes) {
            ahead.next().map(request).transpose()?;
            call!(context.api, cuEventSynchronize(buffer.used))?;
            // SAFETY: the caller vouches for the target, and the device has filled the buffer.
            unsafe { copy(buffer.memory, to.add(part.start), part.len()) };
        }
        Ok(())
    }

    fn parts(&self, bytes: usize) -> impl Iterator<Item = (Range<usize>, &Buffer)> {
        let ranges = (0..bytes)
            .step_by(BUFFER_BYTES)
            .map(move |start| start..bytes.min(start + BUFFER_BYTES));
        ranges.zip(self.0.iter().cycle())
    }
}

/// Like [`std::ptr::copy_nonoverlapping`], on the threads that are free.
unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    const GRAIN: Grain = Grain {
        size: [256 << 10, 1],
        downwards: false,
    };
    let (from, to) = (from.expose_provenance(), to.expose_provenance());
    schedule::spread(Tile::of_size([bytes as u64, 1, 1]), GRAIN, &|piece| {
        let start = piece.start[0] as usize;
        let from = std::ptr::with_exposed_provenance::<u8>(from + start);
        // SAFETY: the caller vouches for both blocks, and the pieces are disjoint parts of them.
        unsafe {
            from.copy_to_nonoverlapping(
                std::ptr::with_exposed_provenance_mut(to + start),
                piece.count() as usize,
            )
        };
        ControlFlow::Continue(())
    });
}
