//! Keeps guards on the host's view of the memory that work may use, until the host knows that work to be done.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::check::clock::Stamp;
use crate::driver::work::Claim;
use crate::memory::{Allocation, Guard, HostUse, PAGE};

/// More claims on one allocation are left out, since each change applies them all anew.
const MOST_CLAIMS: usize = 64;

struct Watched {
    allocation: Arc<Allocation>,
    /// The latest job of each line that has claimed a range of pages. The stronger guards come last.
    claims: BTreeMap<(Guard, [u64; 2], u64), u64>,
}

impl Watched {
    fn apply(&self, is_paused: bool) {
        let claims = self.claims.keys().filter(|_| !is_paused);
        let ranges = Vec::from_iter(claims.map(|&(guard, [start, end], _)| (guard, start..end)));
        self.allocation
            .mirror
            .iter()
            .for_each(|mirror| mirror.guard(&ranges));
    }
}

#[derive(Default)]
pub struct Watch {
    by_address: BTreeMap<u64, Watched>,
    /// Host functions that are running. Those are part of their streams, and may make system calls on the memory.
    pauses: usize,
}

impl Watch {
    pub fn claim(&mut self, stamp: Stamp, claims: Vec<Claim>) {
        for Claim {
            allocation,
            bytes,
            guard,
        } in claims
        {
            // A page that is shared with other data stays open, since a system call on that data would fail.
            let end = match bytes.end == allocation.size {
                true => bytes.end.next_multiple_of(PAGE),
                false => bytes.end / PAGE * PAGE,
            };
            let start = bytes.start.next_multiple_of(PAGE);
            if allocation.mirror.is_none() || start >= end {
                continue;
            }
            let watched = self.by_address.entry(allocation.base).or_insert(Watched {
                allocation,
                claims: BTreeMap::new(),
            });
            let key = (guard, [start, end], stamp.line);
            if watched.claims.len() < MOST_CLAIMS || watched.claims.contains_key(&key) {
                watched.claims.insert(key, stamp.number);
                watched.apply(self.pauses != 0);
            }
        }
    }

    pub fn end_claims(&mut self, has_ended: impl Fn(Stamp) -> bool) {
        self.by_address.retain(|_, watched| {
            let count = watched.claims.len();
            watched
                .claims
                .retain(|&(_, _, line), &mut number| !has_ended(Stamp { line, number }));
            if watched.claims.len() != count {
                watched.apply(self.pauses != 0);
            }
            if watched.claims.is_empty() {
                // Another thread's use just now must not be taken for one during a later claim.
                watched
                    .allocation
                    .mirror
                    .iter()
                    .for_each(|mirror| drop(mirror.take_uses()));
            }
            !watched.claims.is_empty()
        });
    }

    pub fn pause(&mut self) {
        self.pauses += 1;
        self.by_address
            .values()
            .for_each(|watched| watched.apply(true));
    }

    pub fn resume(&mut self) {
        self.pauses -= 1;
        self.by_address
            .values()
            .for_each(|watched| watched.apply(self.pauses != 0));
    }

    pub fn take_uses(&self) -> Vec<HostUse> {
        let mirrors = self
            .by_address
            .values()
            .filter_map(|watched| watched.allocation.mirror.as_ref());
        mirrors.flat_map(|mirror| mirror.take_uses()).collect()
    }
}
