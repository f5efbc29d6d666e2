//! A block: its shared memory, and its warps taking turns.

use super::barrier::Barriers;
use super::cache::Cache;
use super::fault::{describe_thread, report};
use super::grid::Grid;
use super::step::Step;
use super::warp::{Progress, Warp};
use super::{Launch, coordinates};
use crate::check::history::{PAGE, Page};
use crate::check::order::BlockPublications;
use crate::memory::{Bytes, Cursor};
use crate::program::op::{Op, Pc, WARP};
use crate::status::{Failure, Status};

pub struct Block {
    common: Common,
    warps: Vec<Warp>,
}

/// What a block's warps share.
pub struct Common {
    pub index: u64,
    pub coordinates: [u32; 3],
    shared: Bytes,
    shared_record: Option<Bytes>,
    pub shared_history: Vec<Page>,
    pub barriers: Barriers,
    pub published: BlockPublications,
    /// It has made a volatile or atomic load from global memory.
    pub has_polled: bool,
    /// The load behind the last spoiled value that went to memory, for the report if it comes back.
    pub spoiled_origin: Option<Pc>,
}

impl Common {
    pub fn shared(&self) -> Cursor {
        Cursor {
            data: self.shared.as_ptr(),
            record: self
                .shared_record
                .as_ref()
                .map_or(std::ptr::null_mut(), Bytes::as_ptr),
        }
    }
}

fn shared_size(launch: &Launch) -> u64 {
    u64::from(launch.kernel.shared_end + launch.dynamic_shared)
}

impl Block {
    pub fn new(launch: &Launch) -> Option<Self> {
        let size = shared_size(launch);
        let pages = if launch.checks.are_on() {
            size.div_ceil(PAGE)
        } else {
            0
        };
        let common = Common {
            index: 0,
            coordinates: [0; 3],
            shared: Bytes::zeroed(size)?,
            shared_record: if launch.checks.are_on() {
                Some(Bytes::zeroed(size)?)
            } else {
                None
            },
            shared_history: (0..pages).map(|_| Page::default()).collect(),
            barriers: Barriers::default(),
            published: Default::default(),
            has_polled: false,
            spoiled_origin: None,
        };
        let warps = (0..launch.threads().div_ceil(WARP as u32))
            .map(|index| Warp::new(launch, index as usize))
            .collect();
        Some(Self { common, warps })
    }

    /// Makes this the block at `index`, keeping the storage of the last one.
    pub fn start(&mut self, launch: &Launch, index: u64) {
        let common = &mut self.common;
        (common.index, common.coordinates) = (index, coordinates(index, launch.grid));
        if let Some(record) = &common.shared_record {
            // SAFETY: `new` made the record this long, and only this core reaches it.
            unsafe { record.as_ptr().write_bytes(0, shared_size(launch) as usize) };
        }
        common.shared_history.iter_mut().for_each(Page::clear);
        common.barriers.clear();
        (common.published, common.has_polled, common.spoiled_origin) = Default::default();
        self.warps.iter_mut().for_each(|warp| warp.start(launch));
    }

    pub fn is_done(&self) -> bool {
        self.warps.iter().all(|warp| warp.live == 0)
    }

    /// Gives each warp that can run one turn.
    pub fn round(&mut self, grid: &Grid<'_>, cache: &mut Cache) -> Result<Progress, Failure> {
        let mut progress = None;
        for index in 0..self.warps.len() {
            if self.warps[index].can_run() {
                progress = progress.max(Some(Step::take_turn(
                    grid,
                    &mut self.common,
                    &mut self.warps[index],
                    cache,
                )?));
                self.common
                    .barriers
                    .release(grid.launch, self.common.index, &mut self.warps)?;
            }
        }
        progress.ok_or_else(|| self.deadlock(grid.launch, "no thread of the block can go on"))
    }

    pub fn endless_wait(&self, launch: &Launch, unstarted: u64) -> Failure {
        let mut failure = self.deadlock(
            launch,
            "every running thread waits, or repeats a loop that changes nothing",
        );
        if unstarted != 0 {
            failure.text +=
                &format!("\n  {unstarted} more blocks cannot start until one of these ends");
        }
        failure
    }

    /// Names one thread for each place where threads are held up.
    fn deadlock(&self, launch: &Launch, reason: &str) -> Failure {
        let mut places = Vec::new();
        for warp in &self.warps {
            let spinning = warp.runnable().map(|path| (path.mask, path.pc, "spins"));
            let parked = warp.parked.iter().map(|path| {
                match launch.kernel.program.code[path.pc as usize - 1].op {
                    Op::Barrier(_) => (path.mask, path.pc - 1, "waits at a barrier"),
                    _ => (
                        path.mask,
                        path.pc - 1,
                        "waits for the rest of its member mask",
                    ),
                }
            });
            for (mask, pc, verb) in spinning.chain(parked) {
                if places.len() < 8 && places.iter().all(|(known, _)| *known != pc) {
                    let thread = describe_thread(
                        launch,
                        self.common.index,
                        warp.thread(mask.trailing_zeros() as usize),
                    );
                    places.push((
                        pc,
                        format!("{thread} {verb}, at {}", launch.kernel.program.describe(pc)),
                    ));
                }
            }
        }
        report(
            launch,
            Status::LAUNCH_TIMEOUT,
            &format!("deadlock: {reason}"),
            places.into_iter().map(|(_, line)| line),
        )
    }
}
