//! A card's memory, and the order of the work that uses it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::api::{Handle, call};
use super::context::Context;
use super::staging::Staging;
use crate::driver::{DeviceMemory, Download, Ticket};
use crate::{Error, lock};

/// A smaller write takes less time than the calls that would put it on a stream of its own.
const WORTH_OVERLAPPING: usize = 256 << 10;

/// How far the context's stream has been given work, and how far a wait has shown it to be.
#[derive(Default)]
pub struct Progress {
    given: AtomicU64,
    last_kernel: AtomicU64,
    over: AtomicU64,
}

impl Progress {
    /// Counts work that the stream has just got.
    pub fn advance(&self) -> Ticket {
        Ticket(self.given.fetch_add(1, SeqCst) + 1)
    }

    pub fn add_kernel(&self) {
        self.last_kernel.fetch_max(self.advance().0, SeqCst);
    }

    pub fn over(&self) -> Ticket {
        Ticket(self.over.load(SeqCst))
    }

    /// `wait` waits for the stream.
    pub fn catch_up(&self, wait: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        let given = self.given.load(SeqCst);
        wait().map(|()| _ = self.over.fetch_max(given, SeqCst))
    }
}

/// The ways to and from a card.
pub struct Copies {
    in_order: Mutex<Staging>,
    /// A second stream, with the event by which the first waits for it. The first write that overlaps makes them.
    aside: Mutex<Option<(Staging, Handle)>>,
}

impl Copies {
    pub fn on(stream: Handle) -> Self {
        Copies {
            in_order: Mutex::new(Staging::new(stream)),
            aside: Mutex::default(),
        }
    }
}

impl DeviceMemory for Context {
    fn alignment(&self) -> usize {
        256
    }

    fn allocate(&self, bytes: usize) -> Result<u64, Error> {
        let (_current, mut address) = (self.enter()?, 0);
        call!(self.api, cuMemAlloc_v2(&mut address, bytes)).map_err(|error| {
            Error::new(
                error.kind(),
                format!("cannot allocate {bytes} bytes on the device: {error}"),
            )
        })?;
        Ok(address)
    }

    fn free(&self, address: u64) {
        // It fails only in a context that a fault has ruined, whose memory is lost anyway.
        let _ = self.enter().and_then(|_current| {
            // The driver does not promise to wait for the work that uses the memory.
            if self.progress.over() < self.ticket() {
                self.synchronise()?;
            }
            call!(self.api, cuMemFree_v2(address))
        });
    }

    unsafe fn write(&self, to: u64, from: *const u8, bytes: usize) -> Result<(), Error> {
        let _current = self.enter()?;
        // SAFETY: the caller vouches for the source.
        unsafe { lock(&self.copies.in_order).write(self, (to, from, bytes), || Ok(())) }
    }

    fn ticket(&self) -> Ticket {
        Ticket(self.progress.given.load(SeqCst))
    }

    fn would_overlap(&self, bytes: usize) -> Option<Ticket> {
        let over = self.progress.over();
        let is_running = self.progress.last_kernel.load(SeqCst) > over.0;
        (is_running && bytes >= WORTH_OVERLAPPING && self.api.cuStreamWaitEvent.is_some())
            .then_some(over)
    }

    unsafe fn write_aside(&self, to: u64, from: *const u8, bytes: usize) -> Result<(), Error> {
        let Some(wait_for) = self.api.cuStreamWaitEvent else {
            // SAFETY: the caller vouches for the source.
            return unsafe { self.write(to, from, bytes) };
        };
        let (_current, aside) = (self.enter()?, &mut *lock(&self.copies.aside));
        let (staging, arrived) = match aside {
            Some(both) => both,
            none => none.insert((Staging::new(self.new_stream()?), self.new_event()?)),
        };
        let stream = staging.stream;
        let join = || {
            call!(self.api, cuEventRecord(*arrived, stream))?;
            // SAFETY: the signature is that of `cuda.h`, and the handles are ours.
            let status = unsafe { wait_for(self.stream, *arrived, 0) };
            self.api.check("cuStreamWaitEvent", status)
        };
        // SAFETY: the caller vouches for the source and the target.
        unsafe { staging.write(self, (to, from, bytes), join) }
    }

    unsafe fn read_all(&self, parts: &[Download]) -> Result<(), Error> {
        let _current = self.enter()?;
        // SAFETY: the caller vouches for the targets.
        unsafe { lock(&self.copies.in_order).read(self, parts) }
    }

    unsafe fn read(&self, from: u64, to: *mut u8, bytes: usize) -> Result<(), Error> {
        // SAFETY: the caller vouches for the target.
        unsafe { self.read_all(&[Download { from, to, bytes }]) }
    }
}
