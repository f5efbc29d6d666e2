//! Moves bytes through two pinned buffers, so that the host fills or empties one while the other crosses the bus.
//!
//! A write then needs no wait, since the device reads our copy. The driver does the like for pageable memory, but may
//! wait for the stream first, and copies on one thread, which is slower than the bus.

use std::ops::{ControlFlow, Range};

use outrigger_abi::kernel::Tile;

use super::api::{Handle, call};
use super::context::Context;
use crate::Error;
use crate::driver::{Download, Ticket};
use crate::schedule::{self, Grain};

const BUFFER_BYTES: usize = 4 << 20;
/// Each copy starts at a multiple of this.
const ALIGN: usize = 256;

pub struct Staging {
    pub stream: Handle,
    /// The one that is being filled comes first. Each is made when it is needed.
    buffers: [Option<Buffer>; 2],
    /// How many bytes of that one are taken.
    taken: usize,
    /// The place after the last copy.
    last: Ticket,
}

#[derive(Clone, Copy)]
struct Buffer {
    memory: *mut u8,
    /// Recorded after the last copy that uses the memory.
    used: Handle,
    /// Whether that copy may still be running.
    is_busy: bool,
}

impl Staging {
    pub fn new(stream: Handle) -> Self {
        Staging {
            stream,
            buffers: [None; 2],
            taken: 0,
            last: Ticket::default(),
        }
    }

    /// `join` has the context's stream wait for this one, if they differ.
    ///
    /// # Safety
    ///
    /// `from` must be readable for that many bytes.
    pub unsafe fn write(
        &mut self,
        context: &Context,
        (to, from, bytes): (u64, *const u8, usize),
        join: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.reclaim(context);
        let written = parts(bytes).try_for_each(|part| {
            let (room, to) = (self.take(context, part.len())?, to + part.start as u64);
            // SAFETY: the caller vouches for the source, and the device has finished with the room.
            unsafe { copy(from.add(part.start), room, part.len()) };
            call!(
                context.api,
                cuMemcpyHtoDAsync_v2(to, room, part.len(), self.stream)
            )
        });
        let joined = join();
        self.last = context.progress.advance();
        written.and(joined)
    }

    /// # Safety
    ///
    /// The targets must be writable. The stream must be the context's.
    pub unsafe fn read(&mut self, context: &Context, all: &[Download]) -> Result<(), Error> {
        self.reclaim(context);
        let size = |one: &Download| one.bytes.next_multiple_of(ALIGN);
        let total = all.iter().map(size).sum();
        if total > BUFFER_BYTES {
            // SAFETY: the caller vouches for the targets.
            (all.iter()).try_for_each(|one| unsafe { self.read_in_parts(context, one) })?;
            return context.synchronise();
        }
        let start = self.take(context, total)?;
        let rooms = all.iter().scan(start, |room, one| {
            Some((std::mem::replace(room, room.wrapping_add(size(one))), one))
        });
        let requested = (rooms.clone())
            .try_for_each(|(room, one)| self.request(context, one.from, room, one.bytes));
        requested.and(context.synchronise())?;
        // SAFETY: the caller vouches for the targets, and the device has filled the rooms.
        rooms.for_each(|(room, one)| unsafe { copy(room, one.to, one.bytes) });
        Ok(())
    }

    /// The stream's order keeps these copies behind the writes that still use the buffers.
    unsafe fn read_in_parts(&mut self, context: &Context, one: &Download) -> Result<(), Error> {
        let buffers = [self.buffer(context, 0)?, self.buffer(context, 1)?];
        let request = |(part, buffer): (Range<usize>, &Buffer)| {
            let from = one.from + part.start as u64;
            self.request(context, from, buffer.memory, part.len())?;
            call!(context.api, cuEventRecord(buffer.used, self.stream))
        };
        let parts = || parts(one.bytes).zip(buffers.iter().cycle());
        let mut ahead = parts();
        ahead.next().map(request).transpose()?;
        for (part, buffer) in parts() {
            ahead.next().map(request).transpose()?;
            call!(context.api, cuEventSynchronize(buffer.used))?;
            // SAFETY: the caller vouches for the target, and the device has filled the buffer.
            unsafe { copy(buffer.memory, one.to.add(part.start), part.len()) };
        }
        Ok(())
    }

    fn request(
        &self,
        context: &Context,
        from: u64,
        to: *mut u8,
        bytes: usize,
    ) -> Result<(), Error> {
        call!(
            context.api,
            cuMemcpyDtoHAsync_v2(to, from, bytes, self.stream)
        )
    }

    /// Frees both buffers if some wait has outlasted all copies.
    fn reclaim(&mut self, context: &Context) {
        if self.last <= context.progress.over() {
            self.taken = 0;
            (self.buffers.iter_mut().flatten()).for_each(|buffer| buffer.is_busy = false);
        }
    }

    /// Room that the device has finished with, for at most a buffer's bytes.
    fn take(&mut self, context: &Context, bytes: usize) -> Result<*mut u8, Error> {
        if self.taken + bytes > BUFFER_BYTES {
            let (full, next) = (self.buffer(context, 0)?, self.buffer(context, 1)?);
            call!(context.api, cuEventRecord(full.used, self.stream))?;
            if next.is_busy {
                call!(context.api, cuEventSynchronize(next.used))?;
            }
            let full = Buffer {
                is_busy: true,
                ..full
            };
            (self.buffers, self.taken) = ([Some(next), Some(full)], 0);
        }
        let room = self.buffer(context, 0)?.memory.wrapping_add(self.taken);
        self.taken += bytes.next_multiple_of(ALIGN);
        Ok(room)
    }

    fn buffer(&mut self, context: &Context, index: usize) -> Result<Buffer, Error> {
        if let Some(buffer) = self.buffers[index] {
            return Ok(buffer);
        }
        Ok(*self.buffers[index].insert(Buffer {
            memory: context.pin(BUFFER_BYTES)?.cast(),
            used: context.new_event()?,
            is_busy: false,
        }))
    }
}

fn parts(bytes: usize) -> impl Iterator<Item = Range<usize>> {
    let starts = (0..bytes).step_by(BUFFER_BYTES);
    starts.map(move |start| start..bytes.min(start + BUFFER_BYTES))
}

/// Like [`std::ptr::copy_nonoverlapping`], on the threads that are free.
unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize) {
    const GRAIN: Grain = Grain {
        size: [256 << 10, 1],
        downwards: false,
    };
    if bytes as u64 <= GRAIN.size[0] {
        // SAFETY: the caller vouches for both blocks.
        return unsafe { from.copy_to_nonoverlapping(to, bytes) };
    }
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
