//! The atomic stores of a page that no other access has met yet.
//!
//! Two atomics never race, but on a card a load may miss a store that nothing orders before it. Here the first load
//! from another block does. Any access ends the lag, so whoever polls gets on, and no thread sees a value go back.

use std::collections::BTreeMap;

use super::history::Record;

/// The widest store that lags.
pub const WIDEST: u64 = 8;

#[derive(Clone, Copy)]
pub struct Lag {
    pub store: Record,
    pub size: u64,
    pub old: u64,
    /// If the memory holds anything else, the host has written it since.
    pub new: u64,
    /// Its time among [signals](super::signals), if it looks like data rather than a flag: nothing had read the place,
    /// and its warp had released nothing.
    pub as_data: Option<u64>,
}

/// By their addresses.
#[derive(Default)]
pub struct Lags(BTreeMap<u64, Lag>);

impl Lags {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn begin(&mut self, address: u64, lag: Lag) {
        self.0.insert(address, lag);
    }

    /// Ends all that an access overlaps, and gives the one that has the very same bytes.
    pub fn end(&mut self, address: u64, size: u64) -> Option<Lag> {
        let near = address / WIDEST * WIDEST..address + size;
        let ended = self
            .0
            .extract_if(near, |start, lag| start + lag.size > address);
        ended
            .filter(|(start, lag)| (*start, lag.size) == (address, size))
            .last()
            .map(|(_, lag)| lag)
    }
}
