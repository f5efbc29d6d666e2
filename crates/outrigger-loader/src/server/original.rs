//! LLVM's first protocol, whose mailboxes and slot are the last three of seven arguments of `_start`.
//!
//! The client raises its mailbox with a request and lowers it once it has the answer. The server's follows each time.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use outrigger_device::rpc::Slot;

use super::streams::Stream;
use outrigger_runtime::rpc::{self, Halt};

const NOOP: u64 = 0;
const PRINT_TO_STDERR: u64 = 1;
const EXIT: u64 = 2;

#[repr(C)]
struct Shared {
    server: AtomicU32,
    client: AtomicU32,
    slot: Slot,
}

pub struct Original(*mut Shared);

// SAFETY: the memory is no thread's own, and the mailboxes order the accesses to it.
unsafe impl Send for Original {}

impl Original {
    pub const SIZE: usize = size_of::<Shared>();

    /// Also gives the three arguments.
    ///
    /// # Safety
    ///
    /// The two addresses must be those of [`Original::SIZE`] zeroed and aligned bytes that outlive it.
    pub unsafe fn new((host, device): (*mut std::ffi::c_void, u64)) -> (Self, [u64; 3]) {
        use std::mem::offset_of;
        let offsets = [
            offset_of!(Shared, server),
            offset_of!(Shared, client),
            offset_of!(Shared, slot),
        ];
        (
            Original(host.cast()),
            offsets.map(|offset| device + offset as u64),
        )
    }

    /// Says whether there was anything to answer.
    pub fn answer(&self) -> Result<bool, Halt> {
        // SAFETY: the memory is live, and both sides use the mailboxes atomically.
        let (server, client) = unsafe { (&(*self.0).server, &(*self.0).client) };
        let state = client.load(Acquire);
        if state == server.load(Relaxed) {
            return Ok(false);
        }
        // SAFETY: the slot is the server's while the mailboxes differ.
        let slot = unsafe { (&raw const (*self.0).slot).read_volatile() };
        match (state, slot[0]) {
            (0, _) | (_, NOOP) => {}
            (_, PRINT_TO_STDERR) => {
                let text = &rpc::bytes_of(&slot)[size_of::<u64>()..];
                Stream::error().write(text.split(|&byte| byte == 0).next().unwrap_or(text));
            }
            (_, EXIT) => return Err(Halt::Exit(slot[1] as i32)),
            (_, code) => return Err(Halt::Refused(format!("sent the unknown opcode {code:#x}"))),
        }
        server.store(state, Release);
        Ok(true)
    }
}
