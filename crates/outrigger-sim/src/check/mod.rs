//! The reasoning behind the checks for races, for missing waits and for uninitialised values. The executor feeds it.

pub mod clock;
pub mod handover;
pub mod history;
pub mod lag;
pub mod ledger;
pub mod order;
pub mod signals;
pub mod undefined;

/// Whether a run looks for races, uninitialised values and divergent barriers. Bounds are always checked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Checks {
    On,
    Off,
}

impl Checks {
    pub fn are_on(self) -> bool {
        self == Checks::On
    }
}
