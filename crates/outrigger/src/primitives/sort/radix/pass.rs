//! Moves the items into the order of one digit.
//!
//! A block ranks its tile's keys in rounds. Each group of 32 threads goes through a stretch of the tile, and its threads
//! find those with the same digit by setting their bits in that digit's word. The items then leave in the order of their
//! ranks, so that neighbouring threads write neighbouring places.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::super::super::threads::{THREADS, Totals, stride};
use super::{Bits, COUNTS, DIGITS, Flips, MIXED, MOVING, Scatter, digit, fits};
use crate::block::Block;
use crate::producer::position;
use crate::{Limits, View};

const LANES: usize = u32::BITS as usize;
const GROUPS: usize = THREADS / LANES;
const MOST_ROUNDS: usize = 32;

/// A tile's state for a digit is a count below this, with one of the two flags.
pub const MOST_CHAINED: usize = 1 << 30;
const OWN_COUNT: u32 = 1 << 30;
const RUNNING_COUNT: u32 = 2 << 30;

/// How many keys each thread takes: as many as there is room for, unless that leaves processors idle.
pub fn rounds<B>(limits: &Limits, length: usize) -> usize {
    /// The counters, and a margin for the block's locals.
    const FIXED_BYTES: usize = 8 * GROUPS * DIGITS + (4 << 10);
    let room = (limits.shared_memory as usize).saturating_sub(FIXED_BYTES);
    let fitting = room / (THREADS * (size_of::<B>() + 4));
    let spread = length / (THREADS * limits.processors.max(1));
    fitting
        .min(spread)
        .clamp(1, MOST_ROUNDS * 4 / size_of::<B>())
}

pub struct Pass<'a, B, T> {
    pub number: u32,
    pub rounds: usize,
    pub length: usize,
    pub tally: View<'a, u32>,
    pub flips: Flips,
    /// Where they are at first, and the spare room.
    pub keys: [Scatter<B>; 2],
    pub items: [Scatter<T>; 2],
}

/// How a block learns where its items of each digit go.
pub struct Starts<'a> {
    /// From the blocks before it, or else from the table.
    pub is_chained: bool,
    pub states: Scatter<u32>,
    /// For each digit, and within that for each tile.
    pub table: View<'a, usize>,
}

/// What a pass moves. Items that are their own keys stand in for them.
struct Route<B, T> {
    keys: [*mut B; 2],
    items: [*mut T; 2],
    has_items: bool,
    flips: Flips,
}

/// A group's count of a digit so far, and the threads that have it in this round.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Counter {
    count: u32,
    holders: u32,
}

impl<B: Bits, T: Copy + Send + Sync> Pass<'_, B, T> {
    /// None if all keys have the same digit.
    #[inline(always)]
    unsafe fn route(&self) -> Option<Route<B, T>> {
        // SAFETY: a tally has these words.
        let (moving, mixed) = unsafe { (*self.tally.item(MOVING), *self.tally.item(MIXED)) };
        let bit = 1u32.wrapping_shl(self.number);
        let is_away = (moving & bit.wrapping_sub(1)).count_ones() % 2 == 1;
        fn ordered<T>([home, spare]: &[Scatter<T>; 2], is_away: bool) -> [*mut T; 2] {
            let [home, spare] = [home.lend(), spare.lend()];
            if is_away {
                [spare, home]
            } else {
                [home, spare]
            }
        }
        let (keys, items) = (ordered(&self.keys, is_away), ordered(&self.items, is_away));
        let has_items = const { !fits::<B, T>() } || mixed != 0;
        (moving & bit != 0).then_some(Route {
            keys: if has_items {
                keys
            } else {
                [items[0].cast(), items[1].cast()]
            },
            items,
            has_items,
            flips: if has_items {
                Flips::default()
            } else {
                self.flips
            },
        })
    }

    /// Counts a tile's digits for the table.
    ///
    /// # Safety
    ///
    /// The blocks must be the pass's tiles, and the table have room for them.
    #[inline(always)]
    pub unsafe fn count(&self, block: &Block<1>, table: &Scatter<usize>) {
        let ([tile], [first], [count]) = (block.index(), block.origin(), block.size());
        let counts = block.shared([DIGITS], 0u32);
        let (counts, tiles) = (counts.start, table.0.place.length / DIGITS);
        // SAFETY: the caller vouches for the tile, and the counting is atomic.
        unsafe {
            if let Some(route) = self.route() {
                block.threads([THREADS], |[t]| {
                    stride(t, count, |i| {
                        let key = route.flips.key(route.keys[0].add(first).add(i).read());
                        AtomicU32::from_ptr(counts.add(digit(key, self.number)))
                            .fetch_add(1, Relaxed);
                    })
                });
            }
            block.threads([DIGITS], |[digit]| {
                table.put(
                    position(tile, digit, tiles),
                    counts.add(digit).read() as usize,
                )
            });
        }
    }

    /// # Safety
    ///
    /// There must be a block for each tile, and the starts must be this pass's.
    #[inline(always)]
    pub unsafe fn run(&self, block: &Block<1>, starts: &Starts) {
        // SAFETY: the caller vouches for the tile and the starts, by which each item has a place of its own. A counter
        // has one writer in each loop, and a rank one key.
        unsafe {
            let Some(route) = self.route() else {
                return;
            };
            let states = starts.states.lend();
            // A block may wait only for those that have started.
            let tile = match starts.is_chained {
                true => AtomicU32::from_ptr(states).fetch_add(1, Relaxed) as usize,
                false => block.index()[0],
            };
            let rounds = self.rounds.min(MOST_ROUNDS);
            let whole = position(0, rounds, THREADS);
            let first = position(0, tile, whole);
            let count = whole.min(self.length.wrapping_sub(first));
            let (keys, ranks, order, places) = (
                block.uninitialised::<B, 1>([whole]),
                block.uninitialised::<u16, 1>([whole]),
                block.uninitialised::<u16, 1>([whole]),
                block.uninitialised::<usize, 1>([DIGITS]),
            );
            let (keys, places) = (keys.start.cast::<B>(), places.start.cast::<usize>());
            let (ranks, order) = (ranks.start.cast::<u16>(), order.start.cast::<u16>());
            let none = Counter {
                count: 0,
                holders: 0,
            };
            let counters = block.shared([GROUPS * DIGITS], none);
            let counter = |group, digit| counters.start.add(position(digit, group, DIGITS));
            let digit_of = |key| digit(route.flips.key(key), self.number);
            let index =
                |t: usize, round| position(t % LANES, position(round, t / LANES, rounds), LANES);
            let all = |t: usize| {
                (0..count.saturating_sub(t).div_ceil(THREADS))
                    .map(move |round| position(t, round, THREADS))
            };

            block.threads([THREADS], |[t]| {
                all(t).for_each(|i| keys.add(i).write(route.keys[0].add(first).add(i).read()))
            });
            // Each thread's digit in this round, and its counter's next count if the thread is to write that.
            let held = block.uninitialised::<[u32; 2], 1>([THREADS]);
            let held = |t| held.own([t]).cast::<[u32; 2]>();
            for round in 0..rounds {
                let bit = |t: usize| 1u32.wrapping_shl(t as u32);
                block.threads([THREADS], |[t]| {
                    let mut own = 0;
                    if index(t, round) < count {
                        own = digit_of(keys.add(index(t, round)).read());
                        let holders = counter(t / LANES, own).cast::<u32>().add(1);
                        AtomicU32::from_ptr(holders).fetch_or(bit(t), Relaxed);
                    }
                    held(t).write([own as u32, 0]);
                });
                block.threads([THREADS], |[t]| {
                    if index(t, round) < count {
                        let [own, _] = held(t).read();
                        let Counter { count, holders } = counter(t / LANES, own as usize).read();
                        let rank =
                            count.wrapping_add((holders & bit(t).wrapping_sub(1)).count_ones());
                        ranks.add(index(t, round)).write(rank as u16);
                        if holders.wrapping_shr(t as u32) == 1 {
                            held(t).write([own, rank.wrapping_add(1)]);
                        }
                    }
                });
                block.threads([THREADS], |[t]| {
                    let [own, count] = held(t).read();
                    if count != 0 {
                        counter(t / LANES, own as usize).write(Counter { count, ..none });
                    }
                });
            }

            let counted = |digit| {
                let counts = (0..GROUPS).map(|group| counter(group, digit).read().count);
                let own = counts.fold(0, u32::wrapping_add);
                if starts.is_chained {
                    let flag = if tile == 0 { RUNNING_COUNT } else { OWN_COUNT };
                    state(states, tile, digit).store(flag | own, Relaxed);
                }
                own
            };
            let totals = Totals::of(block, counted, &u32::wrapping_add);
            block.threads([DIGITS], |[digit]| {
                let start = totals.before(digit, &u32::wrapping_add).unwrap_or(0);
                let end = (0..GROUPS).fold(start, |start, group| {
                    start.wrapping_add(counter(group, digit).cast::<u32>().replace(start))
                });
                let place = if starts.is_chained {
                    let earlier = look_back(states, tile, digit, end.wrapping_sub(start));
                    let counts = position(COUNTS, self.number as usize, DIGITS);
                    self.tally
                        .item(counts.wrapping_add(digit))
                        .wrapping_add(earlier) as usize
                } else {
                    *starts
                        .table
                        .item(position(tile, digit, starts.table.len() / DIGITS))
                };
                places.add(digit).write(place.wrapping_sub(start as usize));
            });
            block.threads([THREADS], |[t]| {
                let own = count
                    .saturating_sub(index(t, 0))
                    .div_ceil(LANES)
                    .min(rounds);
                for i in (0..own).map(|round| index(t, round)) {
                    let start = counter(t / LANES, digit_of(keys.add(i).read()))
                        .cast::<u32>()
                        .read();
                    let rank = start.wrapping_add(ranks.add(i).read().into());
                    order.add(rank as usize).write(i as u16);
                }
            });

            let source = |rank| usize::from(order.add(rank).read());
            let place = |rank: usize, digit| places.add(digit).read().wrapping_add(rank);
            block.threads([THREADS], |[t]| {
                for rank in all(t) {
                    let key = keys.add(source(rank)).read();
                    route.keys[1].add(place(rank, digit_of(key))).write(key);
                    ranks.add(rank).write(digit_of(key) as u16);
                }
            });
            if !route.has_items {
                return;
            }
            // Small items take the keys' room, so that they are read in order too.
            let mut items = route.items[0].add(first);
            if const { size_of::<T>() <= size_of::<B>() && align_of::<T>() <= align_of::<B>() } {
                let copy = keys.cast::<T>();
                block.threads([THREADS], |[t]| {
                    all(t).for_each(|i| copy.add(i).write(items.add(i).read()))
                });
                items = copy;
            }
            block.threads([THREADS], |[t]| {
                for rank in all(t) {
                    let place = place(rank, ranks.add(rank).read().into());
                    route.items[1]
                        .add(place)
                        .write(items.add(source(rank)).read());
                }
            });
        }
    }
}

/// The tiles' counter has the first row.
#[inline(always)]
unsafe fn state<'a>(states: *mut u32, tile: usize, digit: usize) -> &'a AtomicU32 {
    // SAFETY: the caller vouches for the tile, and all accesses are atomic.
    unsafe { AtomicU32::from_ptr(states.add(position(digit, tile.wrapping_add(1), DIGITS))) }
}

/// How many keys with a digit the tiles before one have.
#[inline(always)]
unsafe fn look_back(states: *mut u32, tile: usize, digit: usize, own: u32) -> u32 {
    let (mut earlier, mut end) = (0u32, tile);
    // SAFETY: the caller vouches for the tile.
    unsafe {
        while end != 0 {
            let seen = state(states, end.wrapping_sub(1), digit).load(Relaxed);
            earlier = earlier.wrapping_add(seen % OWN_COUNT);
            end = match seen {
                RUNNING_COUNT.. => 0,
                OWN_COUNT.. => end.wrapping_sub(1),
                _ => end,
            };
        }
        state(states, tile, digit).store(RUNNING_COUNT | earlier.wrapping_add(own), Relaxed);
    }
    earlier
}
