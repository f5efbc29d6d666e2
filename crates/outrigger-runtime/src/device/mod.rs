//! One device, of which the process has one value, and the memory that it holds.

pub mod memory;
pub mod pool;
pub mod store;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, RwLock};

use outrigger_abi::captures::Place;
use outrigger_abi::manifest::Target;

use self::pool::{Lease, Pool};
use self::store::Store;
use crate::driver::cuda::Context;
use crate::driver::{Adapter, DeviceMemory, Driver, Rank};
use crate::process::Process;
use crate::{Error, ErrorKind, Limits};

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
    /// The rows of statuses that no batch is using, which are all zeros.
    pub(crate) ledgers: Mutex<Vec<Lease<'static>>>,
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
            ledgers: Mutex::default(),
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

    /// Whether it is neither a simulator nor a software driver, and the program has code for its chip.
    pub fn is_hardware(&self) -> bool {
        self.adapter.rank > Rank::Emulated
    }

    /// Where other compilers' kernels can run, if it is a `cuda`, `hip` or `sim` device.
    pub fn cuda_context(&self) -> Result<Option<&Context>, Error> {
        Ok(self.driver()?.and_then(Driver::cuda_context))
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
