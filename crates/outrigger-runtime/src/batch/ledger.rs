//! The launches that a batch has queued, with their statuses in a row in the device's memory.

use outrigger_abi::fault::{QUEUE_STEP, QUEUED};

use crate::device::pool::Lease;
use crate::driver::{DeviceMemory, Download, Status};
use crate::{Device, Error, lock};

/// After so many launches a batch waits, and starts the row again.
const MOST_LAUNCHES: usize = 1023;

/// Puts a launch's failure into words.
pub type Explain = Box<dyn FnOnce(&Status) -> Error + Send>;

/// The first of the row stays clear, for the first launch to look at.
#[derive(Default)]
#[repr(C, align(64))]
struct Slot {
    _skew: [u8; QUEUED as usize],
    status: Status,
}

const _: () = assert!(size_of::<Slot>() as u64 == QUEUE_STEP);

pub struct Ledger {
    device: &'static Device,
    memory: &'static dyn DeviceMemory,
    /// It is given back only while it is known to be all zeros.
    row: Lease<'static>,
    launches: Vec<Explain>,
}

impl Ledger {
    pub fn open(device: &'static Device) -> Result<Self, Error> {
        let memory = device.memory()?.expect("a device with a queue has memory");
        let new_row = || {
            let zeros = vec![0; (MOST_LAUNCHES + 1) * size_of::<Slot>()];
            let row = device.pool.lease(memory, zeros.len(), align_of::<Slot>())?;
            // SAFETY: there are that many zeros.
            unsafe { memory.write(row.address, zeros.as_ptr(), zeros.len()) }.map(|()| row)
        };
        let spare = lock(&device.ledgers).pop();
        Ok(Ledger {
            device,
            memory,
            row: spare.map_or_else(new_row, Ok)?,
            launches: Vec::new(),
        })
    }

    pub fn count(&self) -> usize {
        self.launches.len()
    }

    pub fn is_full(&self) -> bool {
        self.count() == MOST_LAUNCHES
    }

    /// Gives the address of the launch's status.
    pub fn add(&mut self, explain: Explain) -> u64 {
        self.launches.push(explain);
        self.row.address + self.count() as u64 * QUEUE_STEP + QUEUED
    }

    /// Waits for all its launches, and gives the failure of the first. The same wait may serve another read.
    ///
    /// # Safety
    ///
    /// That read's target must be writable.
    pub unsafe fn close(self, also: Option<Download>) -> Result<(), Error> {
        let mut slots = Vec::from_iter((0..self.count()).map(|_| Slot::default()));
        let own = Download {
            from: self.row.address + QUEUE_STEP,
            to: slots.as_mut_ptr().cast(),
            bytes: size_of_val(&slots[..]),
        };
        // SAFETY: any bytes are valid for a slot's integers, and the caller vouches for the rest.
        unsafe { (self.memory).read_all(&Vec::from_iter([own].into_iter().chain(also))) }?;
        let mut launches = self.launches.into_iter().zip(&slots);
        if let Some((explain, slot)) = launches.find(|(_, slot)| slot.status.is_set()) {
            return Err(explain(&slot.status));
        }
        lock(&self.device.ledgers).push(self.row);
        Ok(())
    }
}
