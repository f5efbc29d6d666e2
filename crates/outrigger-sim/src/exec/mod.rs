//! Runs a launch: blocks on all cores, the warps of a block in turn, the lanes of a warp in lockstep.

mod access;
mod barrier;
mod block;
mod builtin;
mod cache;
mod call;
mod collective;
mod fault;
mod grid;
mod locate;
mod matrix;
mod meter;
mod printf;
mod registers;
mod stack;
mod stale;
mod stall;
mod step;
mod trace;
mod warp;
mod witness;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

pub use grid::run;

use crate::check::Checks;
use crate::memory::{self, Allocation, Bytes};
use crate::program::Kernel;

/// A launch whose shape the driver has checked against the card's limits.
pub struct Launch {
    pub id: u64,
    pub kernel: Arc<Kernel>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared: u32,
    /// As long as the kernel's parameters.
    pub parameters: Arc<Bytes>,
    pub stack_limit: u64,
    /// Where the blocks of a cooperative launch meet.
    pub workspace: u64,
    pub checks: Checks,
    pub surroundings: Arc<Surroundings>,
}

impl Launch {
    fn threads(&self) -> u32 {
        self.block.iter().product()
    }
}

/// What the kernels of one context share with each other and with the host.
#[derive(Default)]
pub struct Surroundings {
    /// What `printf` wrote since the host last waited.
    pub output: Mutex<Vec<u8>>,
    pub heap: Mutex<Heap>,
    /// Host threads that are waiting for the device.
    pub waiters: AtomicUsize,
    /// Streams that are running something, and are not stuck.
    pub working_streams: AtomicUsize,
    /// Tells running kernels to stop.
    pub cancelled: AtomicBool,
    /// A kernel has polled for a while, so it may need another stream's work to go on.
    pub is_polling: AtomicBool,
    stall: Mutex<stall::Stall>,
}

/// The memory behind `malloc` in kernels.
pub struct Heap {
    pub limit: u64,
    used: u64,
    live: HashMap<u64, Arc<Allocation>>,
}

impl Default for Heap {
    fn default() -> Self {
        Self {
            limit: 8 << 20,
            used: 0,
            live: HashMap::new(),
        }
    }
}

impl Drop for Heap {
    fn drop(&mut self) {
        for allocation in self.live.values() {
            memory::release(allocation, "its context was destroyed".into());
        }
    }
}

/// The coordinates of the `index`th item, with x changing fastest.
fn coordinates(index: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}
