//! The host memory of which a device keeps a copy. A launch uses that copy for whatever it reaches inside the memory.
//!
//! **Invariant:** a host object has one address on the device. So two pieces are the same or disjoint, and the pointers
//! in a piece lead only to other pieces.
//!
//! **Invariant:** a [borrowed](Piece::is_borrowed) piece is used only through a pointer that lies in a piece which may be used.
//! Its value may have been forgotten, and the host's bytes changed since.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::pool::Lease;

/// The pieces by their starts. Each is there once for each kept value that reaches it, with that value's number.
#[derive(Default)]
pub struct Store(BTreeMap<(usize, usize), Piece>);

/// The copy of one of the host's objects.
#[derive(Clone)]
pub struct Piece {
    pub range: Range<usize>,
    pub address: u64,
    pub lease: Arc<Lease<'static>>,
    /// All that its pointers can lead to, if it has any.
    pub beyond: Option<Arc<Allocations>>,
    /// Whether it could change if its value were leaked.
    pub is_borrowed: bool,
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

    /// Likewise, unless it is borrowed.
    pub fn own_piece(&self, bytes: &Range<usize>, align: usize) -> Option<&Piece> {
        self.piece(bytes, align).filter(|piece| !piece.is_borrowed)
    }

    /// Where that piece has them.
    pub fn address(&self, bytes: &Range<usize>, align: usize) -> Option<u64> {
        Some(self.own_piece(bytes, align)?.translate(bytes.start))
    }

    /// Whether it has any of some bytes.
    pub fn overlaps(&self, bytes: &Range<usize>) -> bool {
        let last = bytes.clone().next_back().and_then(|at| self.last_from(at));
        last.is_some_and(|piece| bytes.start < piece.range.end)
    }

    fn last_from(&self, address: usize) -> Option<&Piece> {
        Some(self.0.range(..=(address, usize::MAX)).next_back()?.1)
    }

    pub fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.0.values()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
