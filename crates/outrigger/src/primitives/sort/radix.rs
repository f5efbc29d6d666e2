//! A stable radix sort, from the lowest digit up.
//!
//! Each pass counts every tile's digits, scans the counts, and moves the items. Within a tile, each thread counts a
//! run of neighbours in counters of its own, so ranks need neither atomics nor votes.

use super::super::Scatter;
use crate::block::{Block, Shared};
use crate::producer::position;
use crate::{Device, Error, Math, View, ViewMut};

const DIGIT_BITS: u32 = 4;
const DIGITS: usize = 1 << DIGIT_BITS;
const RUNS: usize = 128;
const RUN: usize = 15;
const TILE: usize = RUNS * RUN;

impl<M: Math> Device<M> {
    /// Sorts the items of one of its buffers.
    #[track_caller]
    pub(super) fn sort_pairs<K: Copy + Send + Sync + Into<u64>, T: Copy + Send + Sync>(
        &self,
        mut keys: ViewMut<K>,
        mut items: ViewMut<T>,
    ) -> Result<(), Error> {
        let (length, mut differing) = (keys.len(), self.differing_bits(keys.view(..))?);
        if self.is_processor() {
            return self.sort_in_buckets(keys, items, differing);
        }
        // SAFETY: a pass writes all of them before the next reads any.
        let (mut spare_keys, mut spare_items) =
            unsafe { (self.uninitialised(length)?, self.uninitialised(length)?) };
        let (mut from, mut to) = (
            (keys.view_mut(..), items.view_mut(..)),
            (spare_keys.view_mut(..), spare_items.view_mut(..)),
        );
        let mut is_home = true;
        while differing != 0 {
            let shift = differing.trailing_zeros();
            let (keys, items) = (from.0.view(..), from.1.view(..));
            let starts = self.digit_starts(keys, shift)?;
            let targets = (
                Scatter::new(to.0.view_mut(..)),
                Scatter::new(to.1.view_mut(..)),
            );
            // SAFETY: the starts are those of these keys.
            unsafe { self.move_by_digit(keys, items, shift, starts.view(..), targets) }?;
            differing &= !((DIGITS as u64 - 1) << shift);
            (from, to, is_home) = (to, from, !is_home);
        }
        let sorted = from.1.view(..);
        if is_home {
            Ok(())
        } else {
            self.for_each(to.1, |i, item| *item = sorted[i])
        }
    }

    #[track_caller]
    pub(super) fn differing_bits<K: Copy + Sync + Into<u64>>(
        &self,
        keys: View<K>,
    ) -> Result<u64, Error> {
        self.reduce(
            0..keys.len(),
            0,
            |i| keys[i].into() ^ keys[0].into(),
            |a, b| a | b,
        )
    }

    /// For each digit, and within that for each tile, where the items with that digit go.
    #[track_caller]
    fn digit_starts<K: Copy + Sync + Into<u64>>(
        &self,
        keys: View<K>,
        shift: u32,
    ) -> Result<crate::Buffer<usize>, Error> {
        let tiles = keys.len().div_ceil(TILE);
        // SAFETY: each block writes its own count of each digit.
        unsafe {
            let mut starts = self.uninitialised(DIGITS * tiles)?;
            let target = Scatter::new(starts.view_mut(..));
            self.for_each_block([keys.len()], [TILE], |block| {
                let (ends, [tile]) = (run_ends(block, keys, shift), block.index());
                block.for_range(0..DIGITS, |digit| {
                    let start = if digit == 0 {
                        0
                    } else {
                        ends[digit * RUNS - 1]
                    };
                    target.put(
                        position(tile, digit, tiles),
                        ends[digit * RUNS + RUNS - 1].wrapping_sub(start) as usize,
                    );
                });
            })?;
            self.offsets(starts.view_mut(..))?;
            Ok(starts)
        }
    }

    /// # Safety
    ///
    /// The starts must be [those](Self::digit_starts) of the keys, and the targets as long as they are.
    #[track_caller]
    unsafe fn move_by_digit<K: Copy + Send + Sync + Into<u64>, T: Copy + Send + Sync>(
        &self,
        keys: View<K>,
        items: View<T>,
        shift: u32,
        starts: View<usize>,
        targets: (Scatter<K>, Scatter<T>),
    ) -> Result<(), Error> {
        let tiles = keys.len().div_ceil(TILE);
        self.for_each_block([keys.len()], [TILE], |block| {
            let ([tile], [first], [count]) = (block.index(), block.origin(), block.size());
            let (mut ends, mut order) = (
                run_ends(block, keys, shift),
                block.uninitialised::<u32, 1>([TILE]),
            );
            let (ends, order) = (ends.as_mut_ptr(), order.as_mut_ptr().cast::<u32>());
            // SAFETY: each run counts its own counters down from the ends of its ranks, so each rank below the count is
            // written once. The counters of the first run are then where the tile's digits start.
            unsafe {
                block.threads([RUNS], |[run]| {
                    for i in (0..RUN)
                        .rev()
                        .map(|offset| position(offset, run, RUN))
                        .filter(|&i| i < count)
                    {
                        let end = ends.add(position(run, digit(keys[first + i], shift), RUNS));
                        *end = (*end).wrapping_sub(1);
                        order.add(*end as usize).write(i as u32);
                    }
                });
                // Neighbouring threads write neighbouring items.
                block.threads([count], |[rank]| {
                    let source = first.wrapping_add(*order.add(rank) as usize);
                    let (key, item) = (*keys.get_unchecked(source), *items.get_unchecked(source));
                    let digit = digit(key, shift);
                    let place = starts[position(tile, digit, tiles)]
                        .wrapping_add(rank)
                        .wrapping_sub(*ends.add(digit * RUNS) as usize);
                    targets.0.put(place, key);
                    targets.1.put(place, item);
                });
            }
        })
    }
}

/// For each digit, and within that for each run, the rank in the tile after that of the run's last such key.
#[inline]
fn run_ends<'b, K: Copy + Into<u64>>(
    block: &'b Block<1>,
    keys: View<K>,
    shift: u32,
) -> Shared<'b, u32, 1> {
    let ([first], [count], mut counters) = (
        block.origin(),
        block.size(),
        block.shared([DIGITS * RUNS], 0u32),
    );
    let start = counters.as_mut_ptr();
    // SAFETY: each run has counters of its own.
    unsafe {
        block.threads([RUNS], |[run]| {
            for i in (0..RUN)
                .map(|offset| position(offset, run, RUN))
                .filter(|&i| i < count)
            {
                let counter = start.add(position(run, digit(keys[first + i], shift), RUNS));
                *counter = (*counter).wrapping_add(1);
            }
        });
    }
    block.scan(&mut counters, u32::wrapping_add);
    counters
}

#[inline]
fn digit(key: impl Into<u64>, shift: u32) -> usize {
    key.into().wrapping_shr(shift) as usize % DIGITS
}
