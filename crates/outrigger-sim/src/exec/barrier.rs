//! A block's barriers, and the check that all its threads agree on them.

use std::collections::HashSet;

use super::Launch;
use super::fault::{Fault, Outcome, describe_thread, report};
use super::step::Step;
use super::warp::Warp;
use crate::card;
use crate::check::order::Knowledge;
use crate::memory::Datum;
use crate::program::op::{Barrier, BarrierKind, Pc, WARP, lanes};
use crate::status::{Failure, Status};

#[derive(Default)]
pub struct Barriers {
    /// Those that some thread has reached.
    pending: Vec<Meeting>,
    /// Pairs of a barrier and a store that show no divergence.
    innocent: HashSet<(Pc, Pc)>,
}

struct Meeting {
    id: u32,
    /// The first thread to come, and its op.
    first: (u32, Pc),
    /// All threads of the block must come through one instruction.
    strict: bool,
    threads: Option<u32>,
    arrived: [u32; WARP],
    waiting: [u32; WARP],
    /// How many predicates were true.
    votes: u32,
    knowledge: Knowledge,
}

impl Step<'_> {
    pub fn barrier(&mut self, barrier: &Barrier) -> Outcome {
        let (lane, pc, warp) = (self.first_lane(), self.path.pc, self.warp.index);
        let id = self.defined(barrier.id, 32, "which barrier is used")?[lane] as u32;
        let threads = barrier
            .threads
            .map(|threads| {
                self.defined(threads, 32, "a barrier's size")
                    .map(|values| values[lane] as u32)
            })
            .transpose()?;
        if id as usize >= card::BARRIERS || threads.is_some_and(|threads| threads % 32 != 0) {
            let text = format!(
                "a barrier's number must be below 16 and its thread count a multiple of 32, not {id} and {}",
                threads.unwrap_or(0)
            );
            return Err(Fault::new(Status::ILLEGAL_INSTRUCTION, lane, text));
        }
        let threads = threads.filter(|&threads| threads != 0);
        let predicates = self.defined(barrier.predicate, 1, "a barrier's result")?;
        let votes = lanes(self.active)
            .filter(|&lane| predicates[lane] & 1 == 1)
            .count() as u32;
        let (strict, first) = (
            barrier.aligned
                && threads.is_none()
                && self.launch.checks.are_on()
                && !self.program.is_gcc_openmp,
            (self.warp.thread(lane), pc),
        );

        let path = self.split();
        let pending = &mut self.block.barriers.pending;
        let index = pending
            .iter()
            .position(|meeting| meeting.id == id)
            .unwrap_or_else(|| {
                pending.push(Meeting {
                    id,
                    first,
                    strict,
                    threads,
                    arrived: [0; WARP],
                    waiting: [0; WARP],
                    votes: 0,
                    knowledge: Knowledge::default(),
                });
                pending.len() - 1
            });
        let meeting = &mut pending[index];
        if strict && meeting.strict && meeting.first.1 != pc {
            let other = describe_thread(self.launch, self.block.index, meeting.first.0);
            let text = format!(
                "divergent barrier: {other} waits at another one, at {}",
                self.program.describe(meeting.first.1)
            );
            return Err(Fault::new(Status::LAUNCH_FAILED, lane, text));
        }
        self.warp.knowledge.tick(warp);
        meeting.knowledge.join(&self.warp.knowledge);
        meeting.arrived[warp] |= path.mask;
        meeting.votes += votes;
        if barrier.kind == BarrierKind::Arrive {
            self.warp.ready.push(path);
        } else {
            meeting.waiting[warp] |= path.mask;
            self.warp.parked.push(path);
            lanes(path.mask).for_each(|lane| {
                (
                    self.warp.exchange.barrier_kinds[lane],
                    self.warp.last_store[lane],
                ) = (barrier.kind, None)
            });
        }
        Ok(())
    }
}

impl Barriers {
    pub fn clear(&mut self) {
        self.pending.clear();
    }

    /// Opens each barrier that is complete. Threads that have exited are not waited for.
    pub fn release(
        &mut self,
        launch: &Launch,
        block: u64,
        warps: &mut [Warp],
    ) -> Result<(), Failure> {
        while let Some(index) = self
            .pending
            .iter()
            .position(|meeting| meeting.is_complete(warps))
        {
            let mut meeting = self.pending.swap_remove(index);
            if meeting.strict {
                self.check_absentees(&meeting, launch, block, warps)?;
            }
            for warp in warps.iter_mut().filter(|warp| warp.live == 0) {
                warp.knowledge.tick(warp.index);
                meeting.knowledge.join(&warp.knowledge);
            }
            let voters: u32 = meeting.arrived.iter().map(|mask| mask.count_ones()).sum();
            for (warp, mask) in warps
                .iter_mut()
                .zip(meeting.waiting)
                .filter(|(_, mask)| *mask != 0)
            {
                for lane in lanes(mask) {
                    warp.exchange.results[lane] =
                        Datum::defined(match warp.exchange.barrier_kinds[lane] {
                            BarrierKind::All => (meeting.votes == voters).into(),
                            BarrierKind::Any => (meeting.votes != 0).into(),
                            _ => meeting.votes.into(),
                        });
                }
                warp.knowledge.join(&meeting.knowledge);
                warp.wake(mask);
            }
        }
        Ok(())
    }

    /// A thread may return before a barrier. One that went round it, and then did the work that follows it, diverged.
    fn check_absentees(
        &mut self,
        meeting: &Meeting,
        launch: &Launch,
        block: u64,
        warps: &[Warp],
    ) -> Result<(), Failure> {
        let (program, (waiter, barrier)) = (&launch.kernel.program, meeting.first);
        for warp in warps {
            for (lane, store) in
                lanes(!warp.live).filter_map(|lane| Some((lane, warp.last_store[lane]?)))
            {
                if self.innocent.insert((barrier, store))
                    && program.reaches(barrier, store)
                    && !program.reaches(store, barrier)
                {
                    let lines = [
                        format!(
                            "{} waits at {}",
                            describe_thread(launch, block, waiter),
                            program.describe(barrier)
                        ),
                        format!(
                            "{} went past it, to {}",
                            describe_thread(launch, block, warp.thread(lane)),
                            program.describe(store)
                        ),
                    ];
                    return Err(report(
                        launch,
                        Status::LAUNCH_FAILED,
                        "divergent barrier: only some threads of the block reach it",
                        lines,
                    ));
                }
            }
        }
        Ok(())
    }
}

impl Meeting {
    fn is_complete(&self, warps: &[Warp]) -> bool {
        let is_there = |warp: &&Warp| warp.live & !self.arrived[warp.index] == 0;
        let arrivals = || {
            warps
                .iter()
                .filter(is_there)
                .filter(|warp| self.arrived[warp.index] != 0)
                .count()
        };
        warps.iter().rev().all(|warp| is_there(&warp))
            || self
                .threads
                .is_some_and(|threads| arrivals() * WARP >= threads as usize)
    }
}
