//! The first level of a long reduction on a card, where each block makes the results of several groups.
//!
//! Each thread reduces leaves of 16 bytes at a time, which one wide load brings, and its neighbour the next. Those values
//! change threads in shared memory, so that each thread has a subtree of them. That takes fewer instructions than shuffles.

use outrigger_abi::Form;
use outrigger_abi::blocks::MOST_THREADS;
use outrigger_abi::direct::WIDEST;

use super::parts::{Groups, group};
use crate::block::Grid;
use crate::block::reduce::fold;
use crate::producer::{Cursor, Part, position};

const THREADS: usize = MOST_THREADS as usize;
/// The bytes of the values that a thread gets from the others.
const ROW_BYTES: usize = 128;
const MOST_VALUES: usize = ROW_BYTES / 4;

pub const fn suits<T>() -> bool {
    matches!(size_of::<T>(), 4 | 8)
}

/// How many values take so many bytes.
const fn within<T>(bytes: usize) -> usize {
    bytes / if size_of::<T>() == 4 { 4 } else { 8 }
}

/// Those of one block.
pub const fn leaves<T>() -> usize {
    THREADS * within::<T>(ROW_BYTES) * within::<T>(WIDEST as usize)
}

/// Its groups are whole, and fill its blocks.
pub struct Sweeps<'a, P: Part, C>(pub Groups<'a, P, C>);

impl<T: Send, P: Part<Item = T>, C: Fn(T, T) -> T + Sync> Part for Sweeps<'_, P, C> {
    type Item = ();
    const FORM: Form = Form::Card;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) {
        let (groups, block) = (&self.0, Grid::ONE.block([0]));
        let (wide, row) = const { (within::<T>(WIDEST as usize), within::<T>(ROW_BYTES)) };
        let results = const { leaves::<T>() / group::<T>() };
        // A gap after each row spreads the rows over shared memory's banks.
        let pitch = row.wrapping_add(1);
        let (rows, roots) = (
            block.uninitialised::<T, 1>([position(0, THREADS, pitch)]),
            block.uninitialised::<T, 1>([THREADS]),
        );
        let (rows, roots) = (rows.start.cast::<T>(), roots.start.cast::<T>());
        let first = position(0, index, const { leaves::<T>() });
        // SAFETY: the caller vouches for the index. Each leaf and each value is taken once.
        unsafe {
            let subtree = |start: *mut T, count| {
                fold::<T, MOST_VALUES>(count, count, |i| start.add(i).read(), groups.combine)
            };
            block.threads([THREADS], |[t]| {
                let (start, place) = (
                    position(first, t, wide),
                    rows.add(position(t % row, t / row, pitch)),
                );
                for round in 0..row {
                    let start = position(start, round, position(0, THREADS, wide));
                    let leaf = |i| groups.values.get(start.wrapping_add(i), cursor);
                    let value = fold::<T, 4>(wide, wide, leaf, groups.combine);
                    place
                        .add(position(0, round, position(0, THREADS / row, pitch)))
                        .write(value);
                }
            });
            block.threads([THREADS], |[t]| {
                roots
                    .add(t)
                    .write(subtree(rows.add(position(0, t, pitch)), row))
            });
            block.threads([results], |[result]| {
                let threads = THREADS / results;
                let value = subtree(roots.add(position(0, result, threads)), threads);
                groups
                    .results
                    .0
                    .element(position(result, index, results))
                    .write(value);
            });
        }
    }

    unsafe fn repeat(&self, item: usize, cursor: &impl Cursor) {
        // SAFETY: the caller vouches for the item.
        unsafe { self.0.repeat(item, cursor) }
    }
}
