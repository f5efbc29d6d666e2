//! A warp's state, and the choice of which of its lanes run next.
//!
//! Lanes at the same place form a path. The deepest call runs first, then the lowest address; the decoder orders the
//! code so that this brings paths back together.

use std::cmp::Reverse;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::collective::Exchange;
use super::registers::Registers;
use super::stack::{self, Stack};
use super::{Launch, coordinates};
use crate::check::order::Knowledge;
use crate::check::signals::Party;
use crate::program::op::{FRAME, Lanes, Pc, WARP, lanes};
use crate::program::{Body, Program};
use crate::ptx::types::low_bits;

const COMPARABLE_STACK: u32 = 8 << 10;

/// Lanes that have left a loop wait for the others, as on a card. But those may be waiting for them, in a way that
/// changes their state, so they get to go on after this many turns.
const LONGEST_HOLD: u32 = 4096;
/// A turn of a loop that polls counts as this many.
const HOLD_OF_SPIN: u32 = LONGEST_HOLD / 16;

/// What a turn achieved, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// It is back in a state it was in, and has changed no memory since.
    Stuck,
    /// The same, but it looks at the clock or at the host's memory.
    Waiting,
    /// It only read memory that others may change.
    Polling,
    Working,
}

/// What happened in a turn.
#[derive(Clone, Copy, Default)]
pub struct Activity {
    /// It changed memory that others can see.
    pub changed: bool,
    pub changed_stack: bool,
    pub polled: bool,
    pub looked_outside: bool,
    /// It ended in a loop that polls.
    pub spins: bool,
}

#[derive(Clone, Copy, Default, Hash)]
pub struct Path {
    pub mask: u32,
    pub frame: usize,
    pub pc: Pc,
}

/// One call of a function, by some lanes together.
#[derive(Default)]
pub struct Frame {
    pub function: usize,
    pub registers: Registers,
    /// The lanes that have not left it. With none, it is free.
    pub lanes: u32,
    /// Its local address.
    pub base: u32,
    /// The calling frame, and the call's op.
    pub caller: Option<(usize, Pc)>,
    pub depth: u32,
    /// The latest op that polled, or that called a function which did.
    pub last_poll: Option<Pc>,
}

pub struct Warp {
    pub index: usize,
    pub live: u32,
    /// `%tid`
    pub coordinates: [Lanes; 3],
    pub frames: Vec<Frame>,
    free_frames: Vec<usize>,
    pub stacks: [Stack; WARP],
    pub ready: Vec<Path>,
    /// Spinning paths, which give way until the others have had a turn.
    deferred: Vec<Path>,
    /// Paths that wait at the barrier or collective before their address.
    pub parked: Vec<Path>,
    pub exchange: Exchange,
    pub knowledge: Knowledge,
    pub party: Party,
    /// Each lane's last store since its last barrier.
    pub last_store: [Option<Pc>; WARP],
    /// How much it has polled since a loop last gave way for that.
    pub polls: u32,
    turns: u32,
    idle_turns: u32,
    /// How long a loop has kept other lanes waiting, in shares of [`LONGEST_HOLD`].
    hold: u32,
    recent_states: [u64; 8],
}

impl Warp {
    pub fn new(launch: &Launch, index: usize) -> Self {
        let coordinate = |axis: usize, lane| {
            coordinates((index * WARP + lane) as u64, launch.block)[axis].into()
        };
        Self {
            index,
            live: 0,
            coordinates: [0, 1, 2].map(|axis| std::array::from_fn(|lane| coordinate(axis, lane))),
            frames: Vec::new(),
            free_frames: Vec::new(),
            stacks: Default::default(),
            ready: Vec::new(),
            deferred: Vec::new(),
            parked: Vec::new(),
            exchange: Exchange::default(),
            knowledge: Knowledge::default(),
            party: Party::default(),
            last_store: [None; WARP],
            polls: 0,
            hold: 0,
            turns: 0,
            idle_turns: 0,
            recent_states: [0; 8],
        }
    }

    pub fn start(&mut self, launch: &Launch) {
        self.live = low_bits((launch.threads() - self.thread(0)).min(WARP as u32)) as u32;
        self.knowledge = Knowledge::of_new_warp(self.index);
        self.party = Party::default();
        (self.last_store, self.turns, self.idle_turns) = ([None; WARP], 0, 0);
        (self.polls, self.hold) = (0, 0);
        self.stacks.iter_mut().for_each(|stack| stack.pop_from(0));
        let path = self.enter(launch, launch.kernel.index, self.live, None);
        self.ready.push(path);
    }

    pub fn thread(&self, lane: usize) -> u32 {
        (self.index * WARP + lane) as u32
    }

    /// Makes a frame for a function that has code, and gives the path at its start.
    pub fn enter(
        &mut self,
        launch: &Launch,
        index: usize,
        mask: u32,
        caller: Option<(usize, Pc)>,
    ) -> Path {
        let function = &launch.kernel.program.functions[index];
        let top = caller
            .and_then(|_| lanes(mask).map(|lane| self.stacks[lane].top()).max())
            .unwrap_or(stack::BOTTOM);
        let base = top.next_multiple_of(function.frame_align.max(16));
        if caller.is_some() || function.frame_align != 0 {
            lanes(mask)
                .for_each(|lane| self.stacks[lane].push_frame(base, function, launch.checks));
        }
        let id = self.free_frames.pop().unwrap_or_else(|| {
            self.frames.push(Frame::default());
            self.frames.len() - 1
        });
        let depth = caller.map_or(0, |(frame, _)| self.frames[frame].depth + 1);
        let frame = &mut self.frames[id];
        (
            frame.function,
            frame.lanes,
            frame.base,
            frame.caller,
            frame.depth,
        ) = (index, mask, base, caller, depth);
        frame.last_poll = None;
        frame.registers.reset(function.registers);
        frame.registers.fill(FRAME, u32::MAX, &[base.into(); WARP]);
        let Body::Code(pc) = function.body else {
            unreachable!("only functions with code are entered")
        };
        Path {
            mask,
            frame: id,
            pc,
        }
    }

    /// Takes lanes out of a frame, and gives its caller.
    pub fn leave(&mut self, id: usize, mask: u32) -> Option<(usize, Pc)> {
        let frame = &mut self.frames[id];
        frame.lanes &= !mask;
        if frame.lanes == 0 {
            self.free_frames.push(id);
        }
        frame.caller
    }

    pub fn runnable(&self) -> impl Iterator<Item = &Path> {
        self.deferred.iter().chain(&self.ready)
    }

    pub fn can_run(&self) -> bool {
        self.runnable().next().is_some()
    }

    /// The path to run, and the address at which it would catch up with another.
    pub fn pick(&mut self) -> Option<(Path, Pc)> {
        if self.ready.is_empty() {
            self.ready.append(&mut self.deferred);
        }
        let mut chosen = *self
            .ready
            .iter()
            .min_by_key(|path| (Reverse(self.frames[path.frame].depth), path.frame, path.pc))?;
        let mut next = Pc::MAX;
        self.ready.retain(|path| {
            if path.frame != chosen.frame {
                return true;
            }
            if path.pc == chosen.pc {
                chosen.mask |= path.mask;
            } else {
                next = next.min(path.pc);
            }
            path.pc != chosen.pc
        });
        Some((chosen, next))
    }

    pub fn wake(&mut self, mask: u32) {
        self.parked.retain_mut(|path| {
            if path.mask & mask != 0 {
                self.ready.push(Path {
                    mask: path.mask & mask,
                    ..*path
                });
            }
            path.mask &= !mask;
            path.mask != 0
        });
    }

    /// Ends a turn. `looping` is the path that used the turn up, if one did.
    pub fn end_turn(
        &mut self,
        program: &Program,
        activity: Activity,
        looping: Option<Path>,
    ) -> Progress {
        self.turns = self.turns.wrapping_add(1);
        // A loop that polls may keep its state on a small stack, which then joins the state that is compared.
        let is_comparable = !activity.changed_stack
            || (activity.polled
                && self
                    .stacks
                    .iter()
                    .all(|stack| stack.top() < COMPARABLE_STACK));
        self.idle_turns = if activity.changed || !is_comparable {
            0
        } else {
            self.idle_turns.saturating_add(1)
        };
        let mut progress = if activity.polled && !activity.changed {
            Progress::Polling
        } else {
            Progress::Working
        };
        // Telling a loop that computes from one that repeats is costly, so it waits until that is in doubt.
        if self.idle_turns > if activity.polled { 2 } else { 256 } {
            let state = self.state(program, looping, activity);
            if self.recent_states.contains(&state) {
                progress = if activity.looked_outside {
                    Progress::Waiting
                } else {
                    Progress::Stuck
                };
            }
            self.recent_states[self.turns as usize % 8] = state;
        }
        self.hold = match looping {
            Some(_) if self.ready.is_empty() => 0,
            Some(_) if activity.spins => self.hold + HOLD_OF_SPIN,
            Some(_) => self.hold + 1,
            None => 0,
        };
        match looping {
            Some(path)
                if self.hold >= LONGEST_HOLD
                    || (self.hold != 0 && progress < Progress::Polling) =>
            {
                self.hold = 0;
                self.deferred.push(path)
            }
            Some(path) => {
                self.ready.push(path);
                self.ready.append(&mut self.deferred);
            }
            None => {}
        }
        progress
    }

    /// A hash of all that decides where the warp goes next, apart from the memory that others can see.
    fn state(&self, program: &Program, looping: Option<Path>, activity: Activity) -> u64 {
        let mut hasher = DefaultHasher::new();
        (
            self.turns.wrapping_sub(self.idle_turns),
            looping,
            &self.ready,
            &self.deferred,
            &self.parked,
        )
            .hash(&mut hasher);
        for frame in self.frames.iter().filter(|frame| frame.lanes != 0) {
            for &register in &program.functions[frame.function].steering {
                frame.registers.values(register).hash(&mut hasher);
            }
        }
        if activity.changed_stack {
            lanes(self.live).for_each(|lane| self.stacks[lane].contents().hash(&mut hasher));
        }
        hasher.finish()
    }
}
