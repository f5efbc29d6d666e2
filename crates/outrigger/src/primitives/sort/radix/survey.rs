//! Makes each item's key, and counts each digit of the keys.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger_abi::Form;

use super::{Bits, COUNTS, DIGITS, Flips, MIXED, Scatter, THREADS, Unshared, digit, fits};
use crate::block::Grid;
use crate::producer::{Cursor, Part, position};

/// Its items are blocks, each of which takes a tile.
pub struct Survey<'a, B, S, F> {
    pub sources: Unshared<'a, S>,
    pub bits: &'a F,
    pub keys: Scatter<B>,
    pub tally: Scatter<u32>,
    pub tile: usize,
    pub passes: u32,
    /// Whether the sources are numbers that [fit](fits) a key.
    pub may_be_own_keys: bool,
    pub flips: Flips,
}

impl<B: Bits, S: Send, F: Fn(&S) -> u64 + Sync> Part for Survey<'_, B, S, F> {
    type Item = ();
    const FORM: Form = Form::Gpu;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) {
        let grid = Grid {
            whole: [self.sources.0.len()],
            tile: [self.tile],
        };
        let block = grid.block([index]);
        let ([first], [count]) = (block.origin(), block.size());
        let counts = block.shared([const { DIGITS * size_of::<B>() }], 0u32);
        let (counts, tally) = (counts.start, self.tally.lend());
        // SAFETY: the caller vouches for the tile, each of whose items goes to one thread. All counting is atomic.
        unsafe {
            block.threads([THREADS], |[t]| {
                let mut is_mixed = !self.may_be_own_keys;
                for round in 0..count.saturating_sub(t).div_ceil(THREADS) {
                    let i = first.wrapping_add(position(t, round, THREADS));
                    cursor.begin(i);
                    let source = self.sources.0.item(i);
                    let key = B::of((self.bits)(source));
                    if const { fits::<B, S>() } && self.may_be_own_keys {
                        let number = std::ptr::from_ref(source).cast::<B>().read();
                        is_mixed |= self.flips.key(number).into() != key.into();
                    }
                    self.keys.put(i, key);
                    for pass in (0..B::WIDTH / 8).filter(|&pass| pass < self.passes) {
                        let count = counts.add(position(digit(key, pass), pass as usize, DIGITS));
                        AtomicU32::from_ptr(count).fetch_add(1, Relaxed);
                    }
                }
                if is_mixed && AtomicU32::from_ptr(tally.add(MIXED)).load(Relaxed) == 0 {
                    AtomicU32::from_ptr(tally.add(MIXED)).store(1, Relaxed);
                }
            });
            block.threads([const { DIGITS * size_of::<B>() }], |[i]| {
                let count = counts.add(i).read();
                if count != 0 {
                    AtomicU32::from_ptr(tally.add(COUNTS).add(i)).fetch_add(count, Relaxed);
                }
            });
        }
    }

    unsafe fn repeat(&self, item: usize, cursor: &impl Cursor) {
        // SAFETY: the caller vouches for the item.
        (self.bits)(unsafe { &*cursor.reach::<S>(&self.sources.0.place, item, 1) });
    }
}
