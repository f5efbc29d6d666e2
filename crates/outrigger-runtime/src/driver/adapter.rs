//! What a driver says of a device before anything is opened.

use outrigger_abi::manifest::Target;

use super::Driver;
use crate::{Error, Limits};

/// How much [`registry::best`](crate::registry::best) wants a device. Later is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// A card whose chip the program has no code for.
    Unfit,
    /// A simulator or a software driver, which is only used by name.
    Emulated,
    Host,
    Cpu,
    IntegratedGpu,
    DiscreteGpu,
    /// A card through its vendor's own API, which has the heap and printing.
    NativeGpu,
}

type Open = Box<dyn Fn() -> Result<Box<dyn Driver>, Error> + Send + Sync>;

/// A device as its driver lists it, before anything is opened.
pub(crate) struct Adapter {
    pub description: String,
    pub limits: Limits,
    pub rank: Rank,
    /// The code that it runs, and how to open it. The `host` device has neither.
    pub driver: Option<(Target, Open)>,
}
