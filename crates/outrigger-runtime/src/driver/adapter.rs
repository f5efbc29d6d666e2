//! What a driver says of a device before anything is opened.

use outrigger_abi::manifest::Target;

use super::Driver;
use crate::Error;

/// What a device can do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes of memory of its own, or `None` if it uses the host's.
    pub memory: Option<u64>,
    /// Its cores or multiprocessors.
    pub processors: usize,
    /// The bytes of shared memory that one block may use.
    pub shared_memory: u32,
    /// Whether it has `f64`.
    pub f64: bool,
    /// Whether it has 64-bit atomics.
    pub atomics_64: bool,
    /// Whether `+ - * / sqrt mul_add` round as IEEE 754 says, and so match the host bit for bit.
    pub exact_rounding: bool,
}

impl Limits {
    pub(crate) fn of_host() -> Self {
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        Limits {
            memory: None,
            processors,
            shared_memory: 1 << 30,
            f64: true,
            atomics_64: true,
            exact_rounding: true,
        }
    }
}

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
