//! What the primitives' blocks share: loops over a tile by a fixed number of threads, and a scan across those.

use std::mem::MaybeUninit;

use outrigger_abi::blocks::MOST_THREADS;

use crate::block::{Block, Shared};
use crate::producer::position;

pub const THREADS: usize = MOST_THREADS as usize;
/// The threads' values are scanned as a square with this side.
const SIDE: usize = THREADS.isqrt();
/// One more value in each row spreads a column over shared memory's banks.
const PITCH: usize = SIDE + 1;

/// Calls `body(i)` for each index below a count, with neighbours on neighbouring threads. The loop for the `likely` count has no test.
///
/// # Safety
///
/// The calls must be sound at the same time. The likely count must be a multiple of the threads, in rounds
/// that can be [`unrolled`].
#[inline(always)]
pub unsafe fn striped(block: &Block<1>, count: usize, likely: usize, body: impl Fn(usize)) {
    // SAFETY: the caller vouches for the calls.
    unsafe {
        block.threads([THREADS], |[t]| {
            if count == likely {
                return unrolled(likely / THREADS, |round| body(position(t, round, THREADS)));
            }
            stride(t, count, &body);
        })
    }
}

/// Calls `body(i)` for each index below a constant of at most 24, in straight code. All offsets are then constants too.
#[inline(always)]
pub fn unrolled(count: usize, mut body: impl FnMut(usize)) {
    macro_rules! rounds {
        ($($i:literal)*) => {$(
            if $i < count {
                body($i);
            }
        )*};
    }
    rounds!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23);
}

/// One thread's share of the indices below a count.
#[inline(always)]
pub fn stride(mut index: usize, count: usize, body: impl Fn(usize)) {
    while index < count {
        body(index);
        index = index.wrapping_add(THREADS);
    }
}

/// One value of each thread, and then their running totals. The grouping is its own, so it is for integers only.
pub struct Totals<'b, T> {
    values: Shared<'b, MaybeUninit<T>, 1>,
    rows: Shared<'b, MaybeUninit<T>, 1>,
}

impl<'b, T: Copy> Totals<'b, T> {
    /// Scans `own(t)` of each thread.
    ///
    /// # Safety
    ///
    /// The calls must be sound at the same time.
    #[inline(always)]
    pub unsafe fn of(
        block: &'b Block<1>,
        own: impl Fn(usize) -> T,
        combine: &impl Fn(T, T) -> T,
    ) -> Self {
        let this = Self {
            values: block.uninitialised([SIDE * PITCH]),
            rows: block.uninitialised([SIDE]),
        };
        let rows = this.rows.start.cast::<T>();
        // SAFETY: each loop reads what the one before it has written, and each thread has its own value or row.
        unsafe {
            let scan_row = |row: *mut T| {
                (1..SIDE).fold(row.read(), |total, i| {
                    let total = combine(total, row.add(i).read());
                    row.add(i).write(total);
                    total
                })
            };
            block.threads([THREADS], |[t]| this.value(t).write(own(t)));
            block.threads([SIDE], |[row]| {
                rows.add(row)
                    .write(scan_row(this.value(position(0, row, SIDE))))
            });
            block.threads([1], |_| _ = scan_row(rows));
        }
        this
    }

    #[inline(always)]
    fn value(&self, thread: usize) -> *mut T {
        let start = self.values.start.cast::<T>();
        start.wrapping_add(thread.wrapping_add(thread / SIDE))
    }

    /// The total of the threads before one.
    #[inline(always)]
    pub fn before(&self, thread: usize, combine: &impl Fn(T, T) -> T) -> Option<T> {
        let last = (thread % THREADS).checked_sub(1)?;
        // SAFETY: all values and rows have been written.
        unsafe {
            let in_row = self.value(last).read();
            Some(match (last / SIDE).checked_sub(1) {
                Some(row) => combine(self.rows.start.add(row).cast::<T>().read(), in_row),
                None => in_row,
            })
        }
    }

    #[inline(always)]
    pub fn all(&self) -> T {
        // SAFETY: all rows have been written.
        unsafe { self.rows.start.add(SIDE - 1).cast::<T>().read() }
    }
}
