//! Where a card's kernels report their faults.

use std::ptr::from_ref;
use std::sync::atomic::Ordering::Relaxed;

use outrigger_abi::fault::Record;

use super::api::{Vendor, call};
use super::context::Context;
use crate::Error;
use crate::driver::DeviceMemory;

/// It is clear between launches.
pub struct SharedRecord {
    /// In mapped host memory.
    pub on_host: &'static Record,
    /// What kernels get.
    pub address: u64,
    /// Whether that is in the card's own memory. A kernel claims the record by compare-exchange, which AMD's cards can
    /// only do in the host's if the bus has atomics. Elsewhere, a launch without a fault copies nothing.
    is_on_card: bool,
}

impl SharedRecord {
    pub fn new(context: &Context) -> Result<Self, Error> {
        let (on_host, mapped) = context.map_host_memory(size_of::<Record>())?;
        let is_on_card = context.api.vendor == Vendor::Amd;
        let record = SharedRecord {
            // SAFETY: the memory is zeroed, page-aligned and never freed, and a record is all atomics.
            on_host: unsafe { &*on_host.cast::<Record>() },
            address: match is_on_card {
                true => context.allocate(size_of::<Record>())?,
                false => mapped,
            },
            is_on_card,
        };
        record.clear(context)?;
        Ok(record)
    }

    /// Has [`on_host`](Self::on_host) brought up to date after the work that is in the stream.
    pub fn request(&self, context: &Context) -> Result<(), Error> {
        if !self.is_on_card {
            return Ok(());
        }
        let to = from_ref(self.on_host).cast_mut().cast();
        call!(
            context.api,
            cuMemcpyDtoHAsync_v2(to, self.address, size_of::<Record>(), context.stream)
        )
    }

    pub fn clear(&self, context: &Context) -> Result<(), Error> {
        if self.is_on_card {
            let zeros = [0; size_of::<Record>()];
            // SAFETY: there are that many zeros.
            unsafe { context.write(self.address, zeros.as_ptr(), zeros.len()) }?;
        }
        self.on_host.code.store(0, Relaxed);
        Ok(())
    }
}
