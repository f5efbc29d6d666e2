//! Inside a Rust program the simulator leaves signals alone, so no memory is guarded. Nor is any on other processors.

use std::ops::Range;

use super::{Guard, HostUse};

pub struct Mirror {
    pub base: u64,
    never: std::convert::Infallible,
}

impl Mirror {
    pub fn new(_: u64) -> Option<Self> {
        None
    }

    pub fn as_ptr(&self) -> *mut u8 {
        match self.never {}
    }

    pub fn guard(&self, _: &[(Guard, Range<u64>)]) {
        match self.never {}
    }

    pub fn take_uses(&self) -> Vec<HostUse> {
        match self.never {}
    }
}
