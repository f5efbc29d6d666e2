//! Which accesses happen before which, within one launch.
//!
//! Each warp has a clock that ticks when it synchronises. Barriers pass on vector clocks, so they are exact. Vector
//! clocks over a whole grid would cost its size at each atomic, so release and acquire use one launch-wide time: a
//! release publishes what the warp knows at a new time, the atomic that follows carries that time, and whoever acquires
//! it knows everything published up to then. That can only add order, so it may hide a race but never invents one.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use super::history::Record;
use crate::check::Checks;
use crate::lock;
use crate::program::op::{Scope, WARP};

const STAMPS: usize = 1024;

/// What a warp knows to have happened.
#[derive(Clone, Copy, Default)]
pub struct Knowledge {
    /// For each warp of the block, the accesses with a lower clock.
    clocks: [u32; WARP],
    /// Everything published up to this time.
    horizon: u64,
    /// The latest time that its atomics have read, which the next acquire makes its horizon.
    observed: u64,
    /// The time that its atomic writes carry: for readers that acquire, and for those that do not.
    released: [u64; 2],
}

impl Knowledge {
    pub fn of_new_warp(warp: usize) -> Self {
        let mut knowledge = Self::default();
        knowledge.tick(warp);
        knowledge
    }

    pub fn clock(&self, warp: usize) -> u32 {
        self.clocks[warp]
    }

    pub fn tick(&mut self, warp: usize) {
        self.clocks[warp] = self.clocks[warp].saturating_add(1);
    }

    pub fn has_released(&self) -> bool {
        self.released[0] != 0
    }

    pub fn acquire(&mut self) {
        self.horizon = self.horizon.max(self.observed);
    }

    pub fn join(&mut self, other: &Self) {
        self.clocks = std::array::from_fn(|warp| self.clocks[warp].max(other.clocks[warp]));
        self.horizon = self.horizon.max(other.horizon);
        self.observed = self.observed.max(other.observed);
        self.released = [0, 1].map(|kind| self.released[kind].max(other.released[kind]));
    }
}

/// How much of one warp's past was published, and when. Older entries merge, and keep the earliest time.
#[derive(Clone, Copy, Default)]
pub struct Publication {
    earlier: (u32, u64),
    latest: (u32, u64),
}

impl Publication {
    fn extend(&mut self, clock: u32, time: u64) {
        if clock > self.latest.0 {
            self.earlier = (
                self.latest.0,
                if self.earlier.0 == 0 {
                    self.latest.1
                } else {
                    self.earlier.1
                },
            );
            self.latest = (clock, time);
        }
    }

    /// The clock below which accesses are known to whoever has this horizon.
    fn known(&self, horizon: u64) -> u32 {
        [self.latest, self.earlier]
            .into_iter()
            .find(|&(_, time)| time <= horizon)
            .map_or(0, |(clock, _)| clock)
    }
}

/// What a block's warps have published to each other.
pub type BlockPublications = [Publication; WARP];

pub struct Order {
    time: AtomicU64,
    /// The times that atomic writes carried, by a hash of their address.
    stamps: Box<[[AtomicU64; 2]]>,
    published: Mutex<HashMap<(u32, usize), Publication>>,
}

impl Order {
    pub fn new(checks: Checks) -> Self {
        let stamps = (0..if checks.are_on() { STAMPS } else { 0 })
            .map(|_| Default::default())
            .collect();
        Self {
            time: AtomicU64::new(0),
            stamps,
            published: Mutex::default(),
        }
    }

    /// Publishes what `knowledge` holds, which must have just ticked.
    ///
    /// NVIDIA's samples pair `__threadfence` in the writer with no fence in the reader, so a `sequential` release
    /// reaches readers that never acquire.
    pub fn release(
        &self,
        knowledge: &mut Knowledge,
        block: u32,
        local: &mut BlockPublications,
        scope: Scope,
        sequential: bool,
    ) {
        let mut published = lock(&self.published);
        let time = self.time.fetch_add(1, SeqCst) + 1;
        for (warp, publication) in local.iter_mut().enumerate() {
            let clock = knowledge.clocks[warp].max(publication.known(knowledge.horizon));
            publication.extend(clock, time);
            if scope == Scope::Device && clock != 0 {
                published
                    .entry((block, warp))
                    .or_default()
                    .extend(clock, time);
            }
        }
        knowledge.released[..=usize::from(sequential)].fill(time);
    }

    /// Whether anything has been released, in any scope. Until then a read can learn nothing.
    pub fn has_begun(&self) -> bool {
        self.time.load(SeqCst) != 0
    }

    /// Whether anything has been released to other blocks.
    pub fn has_releases(&self) -> bool {
        !lock(&self.published).is_empty()
    }

    fn stamp(&self, address: u64) -> &[AtomicU64; 2] {
        &self.stamps[((address / 4).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % STAMPS]
    }

    /// Comes before an atomic or volatile write.
    pub fn send(&self, knowledge: &Knowledge, address: u64) {
        if knowledge.has_released() {
            for (stamp, time) in self.stamp(address).iter().zip(knowledge.released) {
                stamp.fetch_max(time, SeqCst);
            }
        }
    }

    /// Comes after an atomic or volatile read.
    pub fn receive(&self, knowledge: &mut Knowledge, address: u64) {
        let [acquirable, immediate] = self.stamp(address);
        knowledge.observed = knowledge.observed.max(acquirable.load(SeqCst));
        knowledge.horizon = knowledge.horizon.max(immediate.load(SeqCst));
    }

    /// Comes after such a read of memory that the host writes, since the host may relay anything published so far.
    pub fn receive_from_host(&self, knowledge: &mut Knowledge) {
        knowledge.horizon = self.time.load(SeqCst);
    }

    #[inline]
    pub fn precedes(
        &self,
        earlier: Record,
        now: Record,
        knowledge: &Knowledge,
        local: &BlockPublications,
    ) -> bool {
        let warp = earlier.thread() as usize / WARP;
        if earlier.block == now.block {
            earlier.clock < knowledge.clocks[warp]
                || earlier.thread() == now.thread()
                || earlier.clock < local[warp].known(knowledge.horizon)
                || earlier.clock == u32::MAX
        } else {
            knowledge.horizon != 0 && self.is_published(earlier, knowledge.horizon)
        }
    }

    /// Whether an atomic load must see another block's atomic store. Sequential fences have one order, so each shows
    /// what was published before it.
    pub fn is_visible(&self, store: Record, knowledge: &Knowledge) -> bool {
        self.is_published(store, knowledge.horizon.max(knowledge.released[1]))
    }

    fn is_published(&self, record: Record, horizon: u64) -> bool {
        let key = (record.block, record.thread() as usize / WARP);
        lock(&self.published)
            .get(&key)
            .is_some_and(|publication| record.clock.min(u32::MAX - 1) < publication.known(horizon))
    }
}
