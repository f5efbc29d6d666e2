//! LLVM 22's RPC protocol: its layout, which the server shares, and a client.
//!
//! The shared memory has four arrays, with one entry for each port: the server's mailboxes, the client's mailboxes,
//! headers, and a slot for each lane. The client owns a port's slots while its two mailboxes are equal, and each side
//! hands them over by inverting its own. Where LLVM's client serves a warp at once, this one serves a single thread,
//! so it needs no lanes to stay together.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use crate::{bytes, gpu};

/// The variable in which the host stores the [`Client`].
pub const CLIENT: &str = "__llvm_rpc_client";
/// The most ports that a client has locks for.
pub const MAX_PORTS: usize = 4096;

/// What one lane sends or receives at a time.
pub type Slot = [u64; 8];

/// Where the shared arrays are.
#[repr(C)]
pub struct Client {
    /// The number of ports. LLVM has a `u32` and padding here.
    pub ports: u64,
    /// The server's mailboxes.
    pub inbox: *const u32,
    /// The client's mailboxes.
    pub outbox: *mut u32,
    /// The headers.
    pub headers: *mut Header,
    /// The slots.
    pub slots: *mut Slot,
    /// One bit for each port. They start clear.
    pub locks: [AtomicU32; MAX_PORTS / 32],
}

/// What an exchange is about.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Header {
    /// The slots that take part.
    pub lanes: u64,
    /// One of the [`opcode`]s.
    pub opcode: u32,
}

/// The opcodes that this client sends.
pub mod opcode {
    /// The high byte of the opcodes of LLVM's C library.
    pub const LIBC: u32 = (b'c' as u32) << 24;
    /// An empty packet each way, and then the status.
    pub const EXIT: u32 = LIBC | 1;
    /// An empty packet each way, and then a third.
    pub const ABORT: u32 = LIBC | 13;

    const OUTRIGGER: u32 = (b'o' as u32) << 24;
    /// A loop's text, with no answer. Each packet fills all of the port's slots: the stream, the number of bytes that
    /// are still to come, and as many of them as fit. Most lines therefore take one packet and no wait.
    pub const PRINT: u32 = OUTRIGGER | 1;
    /// A whole program's system call: its number and six arguments, and then its result.
    pub const SYSTEM_CALL: u32 = OUTRIGGER | 2;
}

/// The bytes before the text in a packet of [`opcode::PRINT`].
pub const PRINT_PREFIX: usize = 16;

/// Sends text to standard output (1) or standard error (2) in one piece. The host reports a failure to write it.
pub fn print(stream: u32, text: &str) -> bool {
    let room = gpu::lanes() as usize * size_of::<Slot>() - PRINT_PREFIX;
    exchange(opcode::PRINT, |port| {
        let mut sent = 0;
        loop {
            let (rest, slots) = (text.len() - sent, port.wait().cast::<u8>());
            // SAFETY: the client owns the slots, which have room for the prefix and the piece.
            unsafe {
                slots.cast::<[u64; 2]>().write([stream.into(), rest as u64]);
                bytes::copy(
                    slots.add(PRINT_PREFIX),
                    text.as_ptr().add(sent),
                    rest.min(room),
                );
            }
            port.hand_over();
            sent += room;
            if rest <= room {
                break;
            }
        }
    });
    true
}

/// A port that this thread has locked.
pub(crate) struct Port {
    inbox: *const u32,
    outbox: *mut u32,
    /// What the outbox holds.
    state: u32,
    slots: *mut Slot,
}

/// Opens the thread's port. It is always the same one, which keeps the thread's messages in order.
#[inline(always)]
pub(crate) fn exchange(opcode: u32, mut talk: impl FnMut(&mut Port)) {
    let client = gpu::client();
    let index = gpu::thread().checked_rem(client.ports as u32).unwrap_or(0) as usize % MAX_PORTS;
    let (lock, bit) = (&client.locks[index / 32], 1 << (index % 32));
    // A lane that held a port while its neighbour waited for the server, or for that port, would never go on.
    for turn in 0..gpu::turns() {
        if turn == gpu::turn() {
            while lock.fetch_or(bit, Acquire) & bit != 0 {
                gpu::pause();
            }
            // SAFETY: the host has made each array this long, and the lock keeps other threads off the port.
            unsafe {
                let outbox = client.outbox.add(index);
                let mut port = Port {
                    inbox: client.inbox.add(index),
                    outbox,
                    state: gpu::load_mailbox(outbox),
                    slots: client.slots.add(index * gpu::lanes() as usize),
                };
                port.wait();
                client.headers.add(index).write(Header { lanes: 1, opcode });
                talk(&mut port);
            }
            lock.fetch_and(!bit, Release);
        }
        gpu::end_turn();
    }
}

impl Port {
    /// Waits until the client owns the slots.
    pub(crate) fn wait(&mut self) -> *mut Slot {
        // SAFETY: it is the port's mailbox.
        while unsafe { gpu::load_mailbox(self.inbox) } != self.state {
            gpu::pause();
        }
        self.slots
    }

    /// Gives the slots to the server.
    pub(crate) fn hand_over(&mut self) {
        self.state ^= 1;
        // SAFETY: it is the port's mailbox.
        unsafe { gpu::store_mailbox(self.outbox, self.state) }
    }
}
