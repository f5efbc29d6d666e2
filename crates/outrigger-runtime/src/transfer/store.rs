//! The host memory of which a device keeps a copy. A launch uses that copy for whatever it reaches inside the memory.
//!
//! **Invariant:** a host object has one address on the device. So two pieces are the same or disjoint, and the pointers
//! in a piece lead only to other pieces.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::objects::Objects;
use super::walk::Reach;
use crate::pool::Lease;

/// The pieces by their starts. Each is there once for each kept value that reaches it, with that value's number.
#[derive(Default)]
pub struct Store(BTreeMap<(usize, usize), Piece>);

/// The copy of one [object](super::objects::Object).
#[derive(Clone)]
pub struct Piece {
    pub range: Range<usize>,
    pub address: u64,
    pub lease: Arc<Lease<'static>>,
    /// All that its pointers can lead to, if it has any.
    pub beyond: Option<Arc<Allocations>>,
}

/// Device memory, which lasts as long as this does.
#[derive(Default)]
pub struct Allocations {
    pub leases: Vec<Arc<Lease<'static>>>,
    /// An address in each buffer. The host's value owns those.
    pub buffers: Vec<u64>,
}

impl Piece {
    /// The device's address for a host's.
    pub fn translate(&self, host: usize) -> u64 {
        self.address + (host - self.range.start) as u64
    }
}

impl Allocations {
    /// An address in each.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        let leases = self.leases.iter().map(|lease| lease.address);
        leases.chain(self.buffers.iter().copied())
    }

    /// Those that some pieces lie in, each once.
    pub fn under<'p>(pieces: impl Iterator<Item = &'p Piece>) -> Self {
        let mut leases = Vec::from_iter(pieces.map(|piece| &piece.lease));
        leases.sort_unstable_by_key(|lease| lease.address);
        leases.dedup_by_key(|lease| lease.address);
        Allocations {
            leases: leases.into_iter().cloned().collect(),
            buffers: Vec::new(),
        }
    }
}

impl Store {
    pub fn insert(&mut self, value: usize, piece: Piece) {
        self.0.insert((piece.range.start, value), piece);
    }

    pub fn remove(&mut self, value: usize, start: usize) {
        self.0.remove(&(start, value));
    }

    /// The piece that has all of some bytes, in that alignment.
    pub fn piece(&self, bytes: &Range<usize>, align: usize) -> Option<&Piece> {
        self.last_from(bytes.start).filter(|piece| {
            let shift = piece.address.abs_diff(piece.range.start as u64);
            bytes.end <= piece.range.end && shift.is_multiple_of(align.max(1) as u64)
        })
    }

    /// Where that piece has them.
    pub fn address(&self, bytes: &Range<usize>, align: usize) -> Option<u64> {
        Some(self.piece(bytes, align)?.translate(bytes.start))
    }

    /// Whether it has any of some bytes.
    pub fn overlaps(&self, bytes: &Range<usize>) -> bool {
        let last = bytes.clone().next_back().and_then(|at| self.last_from(at));
        last.is_some_and(|piece| bytes.start < piece.range.end)
    }

    fn last_from(&self, address: usize) -> Option<&Piece> {
        Some(self.0.range(..=(address, usize::MAX)).next_back()?.1)
    }

    /// Whether to send what a walk did not find here would give some bytes a second address.
    pub fn clashes_with(&self, reach: &Reach) -> bool {
        let mut sent = reach.spans.iter().filter(|span| span.kept.is_none());
        !self.0.is_empty() && sent.any(|span| self.overlaps(&span.range()))
    }

    /// Has a walk that did not stop at pieces use those from which no pointer leads to anything that is sent.
    pub fn serve(&self, reach: &mut Reach) {
        let objects = Objects::of(reach);
        let all = objects.all.iter().enumerate();
        let missing = all.filter(|(_, one)| self.piece(&one.range, one.align).is_none());
        let is_sent = objects.leading_to(missing.map(|one| one.0));
        for (span, object) in reach.spans.iter_mut().zip(&objects.of_span) {
            if object.is_none_or(|object| !is_sent[object]) {
                span.kept = self.address(&span.range(), span.align);
            }
        }
        reach.slots.retain(|slot| is_sent[objects.at(slot.0)]);
    }

    /// All that a launch can touch here, which must outlast it even if the kept values do not.
    pub fn used_by(&self, reach: &Reach) -> Vec<Arc<Allocations>> {
        let spans = reach.spans.iter().filter(|span| span.kept.is_some());
        let pieces = Vec::from_iter(spans.filter_map(|span| self.piece(&span.range(), 1)));
        if pieces.is_empty() {
            return Vec::new();
        }
        let mut seen = HashSet::new();
        let beyond = pieces.iter().filter_map(|piece| piece.beyond.as_ref());
        let beyond = beyond.filter(|one| seen.insert(Arc::as_ptr(one))).cloned();
        let under = Arc::new(Allocations::under(pieces.iter().copied()));
        [under].into_iter().chain(beyond).collect()
    }
}
