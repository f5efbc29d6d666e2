//! A scan and a filter that read their items once, by the decoupled look-back of Merrill and Garland.
//!
//! Each block publishes its tile's total, and then adds up those of the tiles before it, back to one that has published
//! the total of all up to its end. Where that is depends on timing, so the values must be integers.
//!
//! **Invariant:** a block waits only for blocks that have started, since tiles are numbered as their blocks start, and none of
//! those can fail, since such a kernel has [no code](Form::Chained).

mod filter;
mod scan;

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use outrigger_abi::Form;

use super::Scatter;
use super::threads::THREADS;
use crate::block::{Block, Grid};
use crate::job::{Job, Zero};
use crate::producer::{Cursor, Part, position};
use crate::{Device, Error, Math};

/// So many tiles are looked at together. Their totals must come in faster than new tiles start.
const WINDOW: usize = 64;
/// The upper half of a word of a tile's state, which says what its lower half is part of.
const OWN_TOTAL: u64 = 1 << 32;
const RUNNING_TOTAL: u64 = 2 << 32;

const LONGEST_RUN: usize = 23;

/// How many neighbours a thread takes. An odd number spreads the threads over shared memory's banks.
const fn run<T>() -> usize {
    match size_of::<T>() {
        ..=4 => LONGEST_RUN,
        5..=8 => 11,
        _ => 5,
    }
}

const fn tile<T>() -> usize {
    THREADS * run::<T>()
}

/// A block's place among the others.
struct Link<'a> {
    block: &'a Block<1>,
    tile: usize,
    states: *mut u64,
}

impl<M: Math> Device<M> {
    /// Runs a block for each tile, unless the device has no such kernel. `T` is the type of the totals. Says whether it has.
    #[track_caller]
    fn for_each_link<T>(&self, tiles: usize, body: impl Fn(Link) + Sync) -> Result<bool, Error> {
        struct Links<'a, F>(Scatter<u64>, &'a F);
        impl<F: Fn(Link) + Sync> Part for Links<'_, F> {
            type Item = ();
            const FORM: Form = Form::Chained;

            #[inline]
            unsafe fn get(&self, _: usize, _: &impl Cursor) {
                let (block, counter) = (&Grid::ONE.block([0]), self.0.lend());
                // SAFETY: the states have a counter before them.
                let (tile, states) = unsafe {
                    let tile = AtomicU64::from_ptr(counter).fetch_add(1, Relaxed);
                    (tile as usize, counter.add(1))
                };
                self.1(Link {
                    block,
                    tile,
                    states,
                });
            }

            unsafe fn repeat(&self, _: usize, _: &impl Cursor) {}
        }
        let mut job = Job {
            part: Links(Scatter::of(&mut []), &body),
            size: [tiles],
            origin: Zero,
        };
        if !self.has_code(&job) {
            return Ok(false);
        }
        let mut states = self.buffer(1 + tiles * words::<T>(), 0u64)?;
        job.part.0 = Scatter::new(states.view_mut(..));
        // SAFETY: there are words for each tile.
        unsafe { self.run(&job) }.map(|()| true)
    }
}

const fn words<T>() -> usize {
    size_of::<T>().div_ceil(4)
}

impl Link<'_> {
    /// Given its tile's total, gives that of all tiles before it.
    ///
    /// # Safety
    ///
    /// Each block must call it once. `T` must be the integer type that the states were made for.
    #[inline(always)]
    unsafe fn look_back<T: Copy>(&self, total: T, combine: &impl Fn(T, T) -> T) -> Option<T> {
        let (block, tile) = (self.block, self.tile);
        let (seen, nearest) = (
            block.uninitialised::<T, 1>([WINDOW + 1]),
            block.uninitialised::<u32, 1>([1]),
        );
        let (seen, nearest) = (seen.start.cast::<T>(), nearest.start.cast::<u32>());
        // SAFETY: the first tile has a running total, so the window never passes it. Only values up to that one are read.
        unsafe {
            let earlier = seen.add(WINDOW);
            block.threads([1], |_| {
                self.publish(if tile == 0 { RUNNING_TOTAL } else { OWN_TOTAL }, total);
                nearest.write(WINDOW as u32);
            });
            let mut end = tile;
            while end != 0 {
                block.threads([WINDOW], |[back]| {
                    if back < end {
                        let (state, value) = self.wait_for(end.wrapping_sub(back).wrapping_sub(1));
                        seen.add(back).write(value);
                        if state == RUNNING_TOTAL {
                            AtomicU32::from_ptr(nearest).fetch_min(back as u32, Relaxed);
                        }
                    }
                });
                let found = nearest.read() as usize;
                block.threads([1], |_| {
                    let (last, read) = (found.min(WINDOW - 1), |back| seen.add(back).read());
                    let mut sum = (0..last).rev().map(read).fold(read(last), combine);
                    if end != tile {
                        sum = combine(sum, earlier.read());
                    }
                    earlier.write(sum);
                    if found < WINDOW {
                        self.publish(RUNNING_TOTAL, combine(sum, total));
                    }
                });
                end = if found < WINDOW {
                    0
                } else {
                    end.wrapping_sub(WINDOW)
                };
            }
            (tile != 0).then(|| earlier.read())
        }
    }

    /// Each word carries the state with its half of the value, so no access needs an ordering.
    #[inline(always)]
    unsafe fn publish<T: Copy>(&self, state: u64, value: T) {
        let mut bits = 0u64;
        // SAFETY: an integer of up to 64 bits fits, and the tile has its words.
        unsafe {
            (&raw mut bits).cast::<T>().write(value);
            for half in 0..words::<T>() {
                let part = bits.wrapping_shr(position(0, half, 32) as u32) as u32;
                self.word::<T>(self.tile, half)
                    .store(state | u64::from(part), Relaxed);
            }
        }
    }

    #[inline(always)]
    unsafe fn wait_for<T: Copy>(&self, tile: usize) -> (u64, T) {
        const STATE: u64 = !0 << 32;
        // SAFETY: as for publishing. Both halves of one state are of one value.
        unsafe {
            loop {
                let low = self.word::<T>(tile, 0).load(Relaxed);
                let high = match const { words::<T>() } {
                    1 => low,
                    _ => self.word::<T>(tile, 1).load(Relaxed),
                };
                if low & STATE != 0 && low & STATE == high & STATE {
                    let bits = low & !STATE | high.wrapping_shl(32);
                    return (low & STATE, (&raw const bits).cast::<T>().read());
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn word<T>(&self, tile: usize, half: usize) -> &AtomicU64 {
        // SAFETY: the caller vouches for the tile, and all accesses are atomic.
        unsafe { AtomicU64::from_ptr(self.states.add(position(half, tile, words::<T>()))) }
    }
}
