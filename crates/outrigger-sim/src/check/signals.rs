//! Which warps have told others that their data is ready, by an atomic that may order nothing.
//!
//! A stale atomic load is often harmless. It is a mistake when the writer has stored the data and then changed a
//! counter or a lock, and the reader has looked at the result of its own update of that word and then loads the data.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use super::history::Record;
use crate::lock;
use crate::program::op::WARP;

/// A warp's part in this.
#[derive(Clone, Copy, Default)]
pub struct Party {
    pub has_stored_data: bool,
    /// The address and the time of its latest update whose result it uses.
    pub heard: Option<(u64, u64)>,
}

#[derive(Default)]
pub struct Signals {
    time: AtomicU64,
    /// When each block's warp last wrote each address.
    sent: Mutex<HashMap<(u32, usize, u64), u64>>,
}

impl Signals {
    pub fn now(&self) -> u64 {
        self.time.load(SeqCst)
    }

    pub fn send(&self, block: u32, warp: usize, address: u64) {
        let mut sent = lock(&self.sent);
        sent.insert((block, warp, address), self.time.fetch_add(1, SeqCst) + 1);
    }

    /// The address through which a reader has learnt of a store that was made at some time.
    pub fn link(&self, store: Record, stored: u64, reader: Party) -> Option<u64> {
        let (address, heard) = reader.heard?;
        let key = (store.block, store.thread() as usize / WARP, address);
        let sent = *lock(&self.sent).get(&key)?;
        (stored < sent && sent <= heard).then_some(address)
    }
}
