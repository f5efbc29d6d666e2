//! Hands blocks to the host's cores, and notices when none of them can ever go on.

use std::collections::HashMap;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread;
use std::time::Duration;

use super::Launch;
use super::block::Block;
use super::cache::Cache;
use super::meter::Meter;
use super::stall::Vigil;
use super::trace::Trace;
use super::warp::Progress;
use crate::check::handover::Handovers;
use crate::check::history::History;
use crate::check::order::Order;
use crate::check::signals::Signals;
use crate::status::{Failure, Status};
use crate::{card, lock, profile};

/// After this many rounds a block gets company even if it looks busy, since it may be counting while it waits.
const ROUNDS_ALONE: u64 = 4096;
/// After this many, one that only polls lets other streams start.
const ROUNDS_OF_POLLING: u64 = 64;

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));

/// What the cores that run one launch share.
pub struct Grid<'a> {
    pub launch: &'a Launch,
    pub order: Order,
    pub signals: Signals,
    pub handovers: Handovers,
    /// By the allocation's address and size.
    pub histories: Mutex<HashMap<(u64, u64), Arc<History>>>,
    meter: Mutex<Meter>,
    blocks: u64,
    next_block: AtomicU64,
    /// How many more blocks the card would hold at once.
    room: AtomicU32,
    /// Cores that have blocks, and are not stuck.
    working: AtomicUsize,

    stopped: AtomicBool,
    failure: Mutex<Option<Failure>>,
}

/// Runs a launch to its end or to its first report.
pub fn run(launch: &Launch) -> Result<Trace, Failure> {
    let blocks = launch
        .grid
        .iter()
        .map(|&extent| u64::from(extent))
        .product();
    let shared = launch.kernel.static_shared + u64::from(launch.dynamic_shared);
    let room = card::PROCESSORS * card::blocks_per_processor(launch.threads(), shared).max(1);
    let grid = Grid {
        launch,
        order: Order::new(launch.checks),
        signals: Signals::default(),
        handovers: Handovers::default(),
        histories: Mutex::default(),
        meter: Mutex::default(),
        blocks,
        next_block: AtomicU64::new(0),
        room: AtomicU32::new(room),
        working: AtomicUsize::new(1),

        stopped: AtomicBool::new(false),
        failure: Mutex::new(None),
    };
    thread::scope(|scope| {
        for _ in 1..blocks.min(*CORES as u64) {
            // If the system has no thread to spare, the others do the work.
            let _ = thread::Builder::new()
                .name("outrigger-sim".into())
                .spawn_scoped(scope, || {
                    grid.set_working(true);
                    grid.work();
                });
        }
        grid.work();
    });
    launch.surroundings.working_streams.fetch_add(1, SeqCst);
    lock(&grid.meter).publish(&launch.kernel);
    if let Some(failure) = lock(&grid.failure).take() {
        return Err(failure);
    }
    let histories = std::mem::take(&mut *lock(&grid.histories));
    Ok(Trace {
        histories,
        has_released: grid.order.has_releases(),
    })
}

impl Grid<'_> {
    fn work(&self) {
        let (mut working, mut cache) = (true, Cache::default());
        cache.meter = profile::is_on().then(Meter::default);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            self.run_blocks(&mut working, &mut cache)
        }));
        cache
            .meter
            .iter()
            .for_each(|meter| lock(&self.meter).merge(meter));
        if let Err(failure) = outcome.unwrap_or_else(|_| Err(Failure::internal())) {
            lock(&self.failure).get_or_insert(failure);
            self.stopped.store(true, Relaxed);
        }
        if working {
            self.set_working(false);
        } else {
            lock(&self.launch.surroundings.stall).count_core(false);
        }
    }

    /// The stream counts as working while any of its cores does.
    fn set_working(&self, working: bool) {
        let mut stall = lock(&self.launch.surroundings.stall);
        let streams = &self.launch.surroundings.working_streams;
        stall.interrupt();
        if working && self.working.fetch_add(1, SeqCst) == 0 {
            streams.fetch_add(1, SeqCst);
        } else if !working && self.working.fetch_sub(1, SeqCst) == 1 {
            streams.fetch_sub(1, SeqCst);
        }
    }

    fn admit(&self) -> Option<u64> {
        if self.next_block.load(Relaxed) >= self.blocks {
            return None;
        }
        self.room
            .fetch_update(SeqCst, SeqCst, |room| room.checked_sub(1))
            .ok()?;
        Some(self.next_block.fetch_add(1, Relaxed)).filter(|&index| index < self.blocks)
    }

    fn run_blocks(&self, working: &mut bool, cache: &mut Cache) -> Result<(), Failure> {
        let mut vigil = Vigil::default();
        let (mut resident, mut spare) = (Vec::<Block>::new(), Vec::new());
        let (mut wants_more, mut rounds, mut futile_rounds) = (true, 0u64, 0u32);
        while !self.stopped.load(Relaxed) && !self.launch.surroundings.cancelled.load(Relaxed) {
            // Doubling keeps a grid that waits for its last block from taking a round for each.
            for _ in 0..if wants_more { resident.len().max(1) } else { 0 } {
                let Some(index) = self.admit() else { break };
                let Some(mut block) = spare.pop().or_else(|| Block::new(self.launch)) else {
                    return Err(Failure::new(
                        Status::OUT_OF_MEMORY,
                        "the host has no memory for another block",
                    ));
                };
                block.start(self.launch, index);
                resident.push(block);
                (rounds, futile_rounds) = (0, 0);
            }
            if resident.is_empty() {
                break;
            }
            let mut progress = Progress::Stuck;
            for block in &mut resident {
                progress = progress.max(block.round(self, cache)?);
            }
            for block in resident.extract_if(.., |block| block.is_done()) {
                self.room.fetch_add(1, SeqCst);
                spare.push(block);
            }
            rounds += 1;
            if rounds.is_multiple_of(ROUNDS_OF_POLLING) && progress < Progress::Working {
                self.launch.surroundings.is_polling.store(true, Relaxed);
            }
            wants_more = resident.is_empty()
                || progress < Progress::Working
                || (rounds.is_multiple_of(ROUNDS_ALONE) && cache.has_polled);
            if *working != (progress != Progress::Stuck) {
                *working = !*working;
                lock(&self.launch.surroundings.stall).count_core(!*working);
                self.set_working(*working);
            }
            if progress > Progress::Waiting {
                futile_rounds = 0;
                continue;
            }
            futile_rounds = futile_rounds.saturating_add(1);
            if futile_rounds < 100 {
                thread::yield_now()
            } else {
                thread::sleep(Duration::from_micros(50))
            }
            if progress == Progress::Stuck && self.is_deadlocked(&mut vigil) {
                let unstarted = self.blocks.saturating_sub(self.next_block.load(Relaxed));
                return Err(resident[0].endless_wait(self.launch, unstarted));
            }
        }
        Ok(())
    }

    fn is_deadlocked(&self, vigil: &mut Vigil) -> bool {
        let surroundings = &self.launch.surroundings;
        let mut stall = lock(&surroundings.stall);
        if surroundings.working_streams.load(SeqCst) != 0 || surroundings.waiters.load(SeqCst) == 0
        {
            stall.interrupt();
            return false;
        }
        stall.is_final(vigil)
    }
}
