//! The allocations that a core has used lately, so that most accesses take no lock to find theirs.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::grid::Grid;
use super::meter::Meter;
use crate::check::history::History;
use crate::lock;
use crate::memory::{self, Allocation, Kind};

const CACHED_ALLOCATIONS: usize = 12;

/// What one core remembers during a launch.
#[derive(Default)]
pub struct Cache {
    allocations: Vec<(Arc<Allocation>, Option<Arc<History>>)>,
    evictions: usize,
    pub has_polled: bool,
    /// Only in a run that is profiled.
    pub meter: Option<Meter>,
}

impl Cache {
    #[inline]
    pub fn find(
        &mut self,
        grid: &Grid<'_>,
        address: u64,
    ) -> Option<&(Arc<Allocation>, Option<Arc<History>>)> {
        let known = self.allocations.iter().position(|(known, _)| {
            address.wrapping_sub(known.base) < known.size && !known.freed.load(Relaxed)
        });
        let index = known.or_else(|| self.fetch(grid, address))?;
        self.allocations.get(index)
    }

    #[cold]
    fn fetch(&mut self, grid: &Grid<'_>, address: u64) -> Option<usize> {
        let allocation = memory::find(address)?;
        let history =
            (grid.launch.checks.are_on() && allocation.kind != Kind::Constant).then(|| {
                let key = (allocation.base, allocation.size);
                lock(&grid.histories)
                    .entry(key)
                    .or_insert_with(|| Arc::new(History::new(allocation.size)))
                    .clone()
            });
        if self.allocations.len() < CACHED_ALLOCATIONS {
            self.allocations.push((allocation, history));
            return Some(self.allocations.len() - 1);
        }
        self.evictions = (self.evictions + 1) % CACHED_ALLOCATIONS;
        self.allocations[self.evictions] = (allocation, history);
        Some(self.evictions)
    }
}
