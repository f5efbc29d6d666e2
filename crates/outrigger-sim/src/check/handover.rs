//! Reads that a block has finished before it raises a flag.
//!
//! Thrust compacts arrays in place: a block loads its tile, passes a barrier and stores a flag with no release, and
//! whoever has seen the flag may overwrite the tile. PTX's model calls that a race, but the loads have had their
//! values by the barrier. So they do not race with the writes of a block that has polled since.

use std::collections::HashMap;
use std::sync::Mutex;

use super::history::Record;
use super::order::Knowledge;
use crate::lock;
use crate::program::op::WARP;

/// For each block, each warp's clock as the last flag knew it.
#[derive(Default)]
pub struct Handovers(Mutex<HashMap<u32, [u32; WARP]>>);

impl Handovers {
    /// Comes before a volatile or atomic store.
    pub fn raise(&self, block: u32, knowledge: &Knowledge) {
        let mut blocks = lock(&self.0);
        for (warp, clock) in blocks.entry(block).or_default().iter_mut().enumerate() {
            *clock = knowledge.clock(warp).max(*clock);
        }
    }

    pub fn has(&self, read: Record) -> bool {
        let warp = read.thread() as usize / WARP;
        lock(&self.0)
            .get(&read.block)
            .is_some_and(|clocks| read.clock < clocks[warp])
    }
}
