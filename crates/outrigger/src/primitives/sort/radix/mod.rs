//! A stable radix sort on a GPU, from the lowest byte up, after the Onesweep of Adinets and Merrill.
//!
//! One [survey] makes the keys, and counts the digits of all passes. Each [pass] then reads the items once. The device
//! itself finds which passes would move nothing, and so where the items are, and the host never waits to ask.

mod pass;
mod survey;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use self::pass::{Pass, Starts};
use self::survey::Survey;
use super::super::Scatter;
use super::super::threads::{THREADS, stride};
use super::{Bits, Unshared};
use crate::numbers::{is_number, is_signed, is_unsigned};
use crate::producer::position;
use crate::{Device, Error, Math, View, ViewMut};

const DIGITS: usize = 256;
const _: () = assert!(DIGITS == THREADS);

/// The places in a tally of the bit of each pass that moves anything, of the word that is set if any item is not its
/// own key, and of the first pass's counts. Those then become the places where the digits start.
const MOVING: usize = 0;
const MIXED: usize = 1;
const COUNTS: usize = 2;

/// The bits that differ between a number and its key, if it is sorted by itself. Then the keys need not move.
#[derive(Clone, Copy, Default)]
struct Flips {
    if_positive: u64,
    if_negative: u64,
}

impl Flips {
    fn of<B: Bits, T>() -> Option<Self> {
        let (sign, all) = (1 << (B::WIDTH - 1), u64::MAX >> (64 - B::WIDTH));
        let [if_positive, if_negative] = match () {
            _ if !is_number::<T>() || !fits::<B, T>() => return None,
            _ if is_unsigned::<T>() => [0, 0],
            _ if is_signed::<T>() => [sign, sign],
            _ => [sign, all],
        };
        Some(Flips {
            if_positive,
            if_negative,
        })
    }

    #[inline(always)]
    fn key<B: Bits>(self, number: B) -> B {
        let bits: u64 = number.into();
        B::of(match bits.wrapping_shr(B::WIDTH.wrapping_sub(1)) {
            0 => bits ^ self.if_positive,
            _ => bits ^ self.if_negative,
        })
    }
}

/// Whether an item could be read as a key's bits.
const fn fits<B, T>() -> bool {
    size_of::<T>() == size_of::<B>() && align_of::<T>() == align_of::<B>()
}

#[inline(always)]
fn digit(key: impl Bits, pass: u32) -> usize {
    key.shifted(pass.wrapping_mul(8)) as usize % DIGITS
}

impl<M: Math> Device<M> {
    /// Sorts the items of one of its buffers by `width` bits, which come from the source of the same index. Where the
    /// sources are the items, they may be read as numbers.
    #[track_caller]
    pub(super) fn sort_by_digits<B: Bits, S: Send, T: Copy + Send + Sync>(
        &self,
        sources: View<S>,
        (width, bits): (u32, impl Fn(&S) -> u64 + Sync),
        items: ViewMut<T>,
    ) -> Result<(), Error> {
        let (length, passes) = (items.len(), width.div_ceil(8));
        if length == 0 {
            return Ok(());
        }
        let flips = Flips::of::<B, S>().filter(|_| sources.place.address == items.place.address);
        let mut tally = self.buffer(COUNTS + DIGITS * size_of::<B>(), 0u32)?;
        // SAFETY: the survey writes each.
        let mut keys = unsafe { self.uninitialised::<B>(length) }?;
        let tile = (length / (8 * self.limits().processors.max(1))).clamp(THREADS, 1 << 15);
        let survey = Survey {
            sources: Unshared(sources),
            bits: &bits,
            keys: Scatter::new(keys.view_mut(..)),
            tally: Scatter::new(tally.view_mut(..)),
            tile: tile.next_multiple_of(THREADS),
            passes,
            may_be_own_keys: flips.is_some(),
            flips: flips.unwrap_or_default(),
        };
        let blocks = length.div_ceil(survey.tile);
        // SAFETY: the space has one index for each tile.
        unsafe { self.run_part(survey, [blocks]) }?;
        self.find_starts(tally.view_mut(..), passes, length)?;
        self.run_passes(
            keys.view_mut(..),
            items,
            tally.view(..),
            passes,
            flips.unwrap_or_default(),
        )
    }

    /// All sorts share this kernel.
    #[track_caller]
    fn find_starts(&self, tally: ViewMut<u32>, passes: u32, length: usize) -> Result<(), Error> {
        let tally = Scatter::new(tally);
        self.for_range(0..passes as usize, |pass| {
            let (mut start, mut moves) = (0u32, true);
            // SAFETY: each pass has its own counts, and they share only the atomic.
            unsafe {
                for digit in 0..DIGITS {
                    let count = tally
                        .0
                        .element(position(COUNTS + digit, pass, DIGITS))
                        .replace(start);
                    start = start.wrapping_add(count);
                    moves &= count as usize != length;
                }
                let bit = u32::from(moves).wrapping_shl(pass as u32);
                AtomicU32::from_ptr(tally.0.element(MOVING)).fetch_or(bit, Relaxed);
            }
        })
    }

    #[track_caller]
    fn run_passes<B: Bits, T: Copy + Send + Sync>(
        &self,
        mut keys: ViewMut<B>,
        mut items: ViewMut<T>,
        tally: View<u32>,
        passes: u32,
        flips: Flips,
    ) -> Result<(), Error> {
        let (length, rounds) = (items.len(), pass::rounds::<B>(self.limits(), items.len()));
        let (tile, is_chained) = (
            rounds * THREADS,
            self.is_card() && length < pass::MOST_CHAINED,
        );
        let tiles = length.div_ceil(tile);
        // A counter of the tiles that have started, and then their states.
        let words = if is_chained { DIGITS * (1 + tiles) } else { 0 };
        let mut states = self.buffer(words * passes as usize, 0u32)?;
        // SAFETY: a pass writes all of them before the next reads any.
        let (mut spare_keys, mut spare_items, mut table) = unsafe {
            (
                self.uninitialised::<B>(length)?,
                self.uninitialised::<T>(length)?,
                self.uninitialised::<usize>(if is_chained { 0 } else { DIGITS * tiles })?,
            )
        };
        for number in 0..passes {
            let pass = Pass {
                number,
                rounds,
                length,
                tally,
                flips,
                keys: [keys.view_mut(..), spare_keys.view_mut(..)].map(Scatter::new),
                items: [items.view_mut(..), spare_items.view_mut(..)].map(Scatter::new),
            };
            if !is_chained {
                let counts = Scatter::new(table.view_mut(..));
                // SAFETY: there are counts for each tile.
                self.for_each_block([length], [tile], |block| unsafe {
                    pass.count(block, &counts)
                })?;
                self.offsets(table.view_mut(..))?;
            }
            let starts = Starts {
                is_chained,
                states: Scatter::new(states.view_mut(number as usize * words..)),
                table: table.view(..),
            };
            // SAFETY: the starts are this pass's.
            self.for_each_block([tiles], [1], |block| unsafe { pass.run(block, &starts) })?;
        }
        let (sorted, home) = (spare_items.view(..), Scatter::new(items));
        self.for_each_block([length], [tile], |block| {
            let ([first], [count]) = (block.origin(), block.size());
            // SAFETY: each item is copied once, and only if a pass has written it.
            unsafe {
                if tally.item(MOVING).count_ones() % 2 == 1 {
                    block.threads([THREADS], |[t]| {
                        let end = first.wrapping_add(count);
                        stride(first.wrapping_add(t), end, |i| home.put(i, *sorted.item(i)))
                    });
                }
            }
        })
    }
}
