//! The server's side of LLVM's RPC protocol. `outrigger_device::rpc` describes the memory.
//!
//! A server's thread makes no driver calls, since most of them can block until the kernel ends.
//! A kernel can fault in the middle of an exchange, so every wait also looks at a stop flag.

mod port;
pub(crate) mod printing;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use outrigger_device::rpc::{Client, Header, Slot};

pub use self::port::Port;
pub use self::port::bytes_of;

/// Why a server stops before its kernel has ended.
#[derive(Debug)]
pub enum Halt {
    /// The kernel has ended in the middle of an exchange.
    Abandoned,
    /// What the client asked for cannot be done. The text follows "the program".
    Refused(String),
    Exit(i32),
    Abort,
}

/// The memory that a client and a server share.
#[derive(Clone, Copy)]
pub struct Ports {
    host: *mut u8,
    device: u64,
    count: usize,
    lanes: usize,
}

// SAFETY: the memory is no thread's own, and the mailboxes order the accesses to it.
unsafe impl Send for Ports {}

/// Where the arrays start, in bytes for each port.
const OUTBOX: usize = 0;
const INBOX: usize = 4;
const HEADERS: usize = 8;
const SLOTS: usize = HEADERS + size_of::<Header>();

impl Ports {
    /// The bytes that they take.
    pub fn size(count: usize, lanes: usize) -> usize {
        count * (SLOTS + lanes * size_of::<Slot>())
    }

    /// # Safety
    ///
    /// The two addresses must be those of [`Ports::size`] zeroed and aligned bytes that outlive every use of the
    /// ports. `count` must be even, which aligns the slots. Only one server may use them at a time.
    pub unsafe fn new(
        (host, device): (*mut std::ffi::c_void, u64),
        count: usize,
        lanes: usize,
    ) -> Self {
        Ports {
            host: host.cast(),
            device,
            count,
            lanes,
        }
    }

    /// Puts [filler](port::FILLER) in every slot, before any client runs.
    pub fn fill_slots(&self) {
        // SAFETY: the memory has that many slots.
        unsafe {
            self.entry::<Slot>(SLOTS, 0)
                .write_bytes(port::FILLER, self.count * self.lanes)
        };
    }

    /// What a module's client must hold.
    pub fn client(&self) -> Client {
        let at = |array: usize| self.device as usize + array * self.count;
        Client {
            ports: self.count as u64,
            inbox: at(OUTBOX) as _,
            outbox: at(INBOX) as _,
            headers: at(HEADERS) as _,
            slots: at(SLOTS) as _,
            locks: std::array::from_fn(|_| AtomicU32::new(0)),
        }
    }

    /// Has `handle` answer each port that waits, and says whether there was any.
    pub fn answer(
        &self,
        stop: &AtomicBool,
        mut handle: impl FnMut(&mut Port) -> Result<(), Halt>,
    ) -> Result<bool, Halt> {
        let mut answered = false;
        for index in (0..self.count).filter(|&index| self.owns(index)) {
            let mut port = Port::open(self, index, stop)?;
            handle(&mut port)?;
            port.close();
            answered = true;
        }
        Ok(answered)
    }

    fn owns(&self, index: usize) -> bool {
        self.mailbox(INBOX, index).load(Acquire) != self.mailbox(OUTBOX, index).load(Relaxed)
    }

    fn hand_over(&self, index: usize) {
        self.mailbox(OUTBOX, index)
            .store(self.mailbox(INBOX, index).load(Relaxed), Release);
    }

    fn mailbox(&self, array: usize, index: usize) -> &AtomicU32 {
        // SAFETY: the entry lies in the memory, and both sides use it atomically.
        unsafe { AtomicU32::from_ptr(self.entry(array, index)) }
    }

    fn entry<T>(&self, array: usize, index: usize) -> *mut T {
        self.host
            .wrapping_add(array * self.count)
            .cast::<T>()
            .wrapping_add(index)
    }
}

/// Calls `answer` until `stop` is set and it has found nothing more to do.
pub fn serve(
    stop: &AtomicBool,
    mut answer: impl FnMut() -> Result<bool, Halt>,
) -> Result<(), Halt> {
    loop {
        if !wait(stop, &mut answer)? {
            return Ok(());
        }
    }
}

/// Polls until `ready` says yes, or still says no after `stop` was set. The longer it waits, the longer it sleeps, so
/// it adds a small share to any delay and costs nothing when idle. Whoever sets `stop` may unpark the thread.
fn wait(stop: &AtomicBool, mut ready: impl FnMut() -> Result<bool, Halt>) -> Result<bool, Halt> {
    const SPINNING: Duration = Duration::from_micros(30);
    const LONGEST_SLEEP: Duration = Duration::from_millis(10);
    let start = Instant::now();
    loop {
        let stopped = stop.load(Acquire);
        match (ready()?, start.elapsed()) {
            (true, _) => return Ok(true),
            _ if stopped => return Ok(false),
            (_, waited) if waited < SPINNING => std::hint::spin_loop(),
            (_, waited) => std::thread::park_timeout((waited / 8).min(LONGEST_SLEEP)),
        }
    }
}
