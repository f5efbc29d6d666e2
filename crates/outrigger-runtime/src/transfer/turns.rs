//! Has launches that share atomics take turns, unless all of them use those in place.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};

use crate::lock;
use crate::process::Process;

/// The right to use the atomics in some host memory, until it is dropped.
pub struct Turn(u64);

struct Claim {
    ticket: u64,
    process: Process,
    is_copy: bool,
    /// Whether it comes from [inside](Turn::lend) a loop that has a turn itself, and waits for this.
    is_nested: bool,
    /// Disjoint, and in rising order.
    ranges: Vec<Range<usize>>,
}

/// Those that are granted or wait, the oldest first.
static CLAIMS: Mutex<Vec<Claim>> = Mutex::new(Vec::new());
static RETURNED: Condvar = Condvar::new();
static ANY_COPIED: AtomicBool = AtomicBool::new(false);

thread_local!(static IS_NESTED: Cell<bool> = const { Cell::new(false) });

impl Turn {
    /// Runs items of the loop that has this turn. The loops that they launch wait only for each other.
    pub fn lend(&self, items: impl FnOnce()) {
        struct Restore(bool);
        impl Drop for Restore {
            fn drop(&mut self) {
                IS_NESTED.set(self.0);
            }
        }
        let _restore = Restore(IS_NESTED.replace(true));
        items();
    }

    /// For a launch that changes copies of them.
    pub fn to_copy(ranges: Vec<Range<usize>>) -> Self {
        ANY_COPIED.store(true, Relaxed);
        Claim::new(ranges, true).wait()
    }

    /// For a launch that changes the atomics themselves.
    pub fn in_place(ranges: Vec<Range<usize>>) -> Self {
        Claim::new(ranges, false).wait()
    }

    /// For such a launch that does not know where they are.
    pub fn anywhere() -> Self {
        Self::in_place(Vec::from_iter(Some(0..usize::MAX)))
    }

    /// Whether any launch has copied atomics. Until one has, it is not worth finding out where the others' are.
    pub fn is_contested() -> bool {
        ANY_COPIED.load(Relaxed)
    }
}

impl Claim {
    fn new(mut ranges: Vec<Range<usize>>, is_copy: bool) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        ranges.retain(|range| !range.is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|range, kept| {
            let joins = range.start <= kept.end;
            if joins {
                kept.end = kept.end.max(range.end);
            }
            joins
        });
        Claim {
            ticket: NEXT.fetch_add(1, Relaxed),
            process: Process::current(),
            is_copy,
            is_nested: IS_NESTED.get(),
            ranges,
        }
    }

    fn wait(self) -> Turn {
        let (ticket, mut claims) = (self.ticket, lock(&CLAIMS));
        claims.push(self);
        let must_wait = |claims: &mut Vec<Claim>| {
            let own = claims.iter().position(|claim| claim.ticket == ticket);
            let (older, rest) = claims.split_at(own.expect("only its turn removes it"));
            older.iter().any(|older| older.excludes(&rest[0]))
        };
        drop(
            RETURNED
                .wait_while(claims, must_wait)
                .unwrap_or_else(PoisonError::into_inner),
        );
        Turn(ticket)
    }

    fn excludes(&self, other: &Claim) -> bool {
        let overlaps = |range: &Range<usize>| {
            let next = self.ranges.partition_point(|own| own.end <= range.start);
            self.ranges
                .get(next)
                .is_some_and(|own| own.start < range.end)
        };
        (self.is_copy || other.is_copy)
            && (self.is_nested || !other.is_nested)
            && self.process == other.process
            && other.ranges.iter().any(overlaps)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut claims = lock(&CLAIMS);
        claims.retain(|claim| claim.ticket != self.0);
        if !claims.is_empty() {
            RETURNED.notify_all();
        }
    }
}
