//! One device, of which the process has one value.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{OnceLock, RwLock};

use outrigger_abi::captures::Place;
use outrigger_abi::manifest::Target;

use crate::driver::{DeviceMemory, Driver};
use crate::pool::Pool;
use crate::process::Process;
use crate::transfer::Store;
use crate::{Error, ErrorKind};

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

/// A device. Its driver is opened by the first call that needs it.
pub struct Device {
    name: String,
    number: usize,
    /// The one that loaded its driver.
    process: Process,
    pub(crate) adapter: Adapter,
    driver: OnceLock<Result<Box<dyn Driver>, Error>>,
    pub(crate) pool: Pool,
    pub(crate) store: RwLock<Store>,
}

impl Device {
    /// The [`number`](Self::number) of the `host` device.
    pub const HOST: usize = Place::BORROWED + 1;

    pub(crate) fn new(name: String, adapter: Adapter) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(Device::HOST + 1);
        let number = if adapter.driver.is_none() {
            Self::HOST
        } else {
            NEXT.fetch_add(1, Relaxed)
        };
        Device {
            name,
            number,
            process: Process::current(),
            adapter,
            driver: OnceLock::new(),
            pool: Pool::default(),
            store: RwLock::default(),
        }
    }

    /// The name that opens it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it is, such as the card's model.
    pub fn description(&self) -> &str {
        &self.adapter.description
    }

    /// What it can do.
    pub fn limits(&self) -> &Limits {
        &self.adapter.limits
    }

    /// What its buffers' [`Place`]s call it.
    pub fn number(&self) -> usize {
        self.number
    }

    /// Fails unless a loop on this device may use memory whose [`Place`] names `owner`.
    pub fn check_owner(&self, owner: usize) -> Result<(), Error> {
        if owner == Place::BORROWED || owner == self.number {
            Ok(())
        } else {
            Err(foreign_buffer(&self.name))
        }
    }

    /// A driver's threads and its connection to the card stay with the parent of a fork.
    pub(crate) fn check_process(&self) -> Result<(), Error> {
        if self.process.is_current() || matches!(self.target(), None | Some(Target::Cpu)) {
            return Ok(());
        }
        let message = format!(
            "`{}` belongs to the process that this one was forked from; look for devices only after the fork, start a new program, or use `cpu`",
            self.name
        );
        Err(Error::new(ErrorKind::NoDevice, message))
    }

    pub(crate) fn target(&self) -> Option<Target> {
        self.adapter.driver.as_ref().map(|driver| driver.0)
    }

    /// Its driver, unless it is the `host` device.
    pub(crate) fn driver(&self) -> Result<Option<&dyn Driver>, Error> {
        let Some((_, open)) = &self.adapter.driver else {
            return Ok(None);
        };
        self.check_process()?;
        self.driver
            .get_or_init(open)
            .as_deref()
            .map(Some)
            .map_err(Error::clone)
    }

    /// Its own memory, unless it uses the host's.
    pub(crate) fn memory(&self) -> Result<Option<&dyn DeviceMemory>, Error> {
        Ok(self.driver()?.and_then(Driver::memory))
    }
}

pub(crate) fn foreign_buffer(device: &str) -> Error {
    let message = format!(
        "a loop on `{device}` uses a buffer of another device; copy it with `to_vec` and upload it to `{device}`"
    );
    Error::new(ErrorKind::WrongDevice, message)
}
