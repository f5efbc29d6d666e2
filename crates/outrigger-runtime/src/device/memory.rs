//! The memory behind a buffer.

use std::alloc::{self, Layout};
use std::panic::Location;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::pool::{Lease, Pool};
use crate::driver::DeviceMemory;
use crate::log::{self, Way};
use crate::{Device, Error, ErrorKind};

/// Uninitialised bytes that a device's loops can use without a copy.
pub struct Memory {
    device: &'static Device,
    address: *mut u8,
    owner: Owner,
}

type Take =
    fn(&'static Pool, &'static dyn DeviceMemory, usize, usize) -> Result<Lease<'static>, Error>;

enum Owner {
    Nobody,
    Host(Layout),
    Device(Lease<'static>),
}

/// How many buffers lie in the memory of a device that has its own.
static ON_DEVICES: AtomicUsize = AtomicUsize::new(0);

/// How many there are in all.
static ALIVE: AtomicUsize = AtomicUsize::new(0);

pub fn is_any_alive() -> bool {
    ALIVE.load(Relaxed) != 0
}

pub fn is_any_on_a_device() -> bool {
    ON_DEVICES.load(Relaxed) != 0
}

// SAFETY: it only owns bytes, and the methods that touch them leave races to their callers.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Memory {
    /// Makes room for `length` values of `T`.
    pub fn new<T>(device: &'static Device, length: usize) -> Result<Self, Error> {
        Self::lease(device, layout::<T>(device, length)?, Pool::lease)
    }

    /// Likewise, for values that the host is about to [`fill`](Self::fill) in.
    pub fn to_fill<T>(device: &'static Device, length: usize) -> Result<Self, Error> {
        Self::lease(device, layout::<T>(device, length)?, Pool::lease_to_fill)
    }

    fn lease(device: &'static Device, layout: Layout, take: Take) -> Result<Self, Error> {
        let Some(memory) = device.memory()?.filter(|_| layout.size() != 0) else {
            return Self::on_host(device, layout);
        };
        let lease = take(&device.pool, memory, layout.size(), layout.align())?;
        ON_DEVICES.fetch_add(1, Relaxed);
        ALIVE.fetch_add(1, Relaxed);
        Ok(Memory {
            device,
            address: std::ptr::without_provenance_mut(lease.address as usize),
            owner: Owner::Device(lease),
        })
    }

    /// Room in the host's memory, whichever the device uses. Only its address is then of use.
    pub(crate) fn on_host(device: &'static Device, layout: Layout) -> Result<Self, Error> {
        const CACHE_LINE: usize = 64;
        let (address, owner) = if layout.size() == 0 {
            (
                std::ptr::without_provenance_mut(layout.align()),
                Owner::Nobody,
            )
        } else {
            let exhausted = || exhausted(device, layout.size(), 1);
            let layout = layout.align_to(CACHE_LINE).map_err(|_| exhausted())?;
            // SAFETY: the size is not 0.
            let address =
                Some(unsafe { alloc::alloc(layout) }).filter(|address| !address.is_null());
            (address.ok_or_else(exhausted)?, Owner::Host(layout))
        };
        ALIVE.fetch_add(1, Relaxed);
        Ok(Memory {
            device,
            address,
            owner,
        })
    }

    /// The device that holds it.
    pub fn device(&self) -> &'static Device {
        self.device
    }

    /// Its first byte, as that device addresses it.
    pub fn address(&self) -> *mut u8 {
        self.address
    }

    /// Copies host bytes to an address within this memory. `site` is for the log.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid, and no other thread may use the target meanwhile.
    pub unsafe fn write(
        &self,
        site: &Location,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for the ranges.
        unsafe {
            self.copy(site, Way::In, (from, to, bytes), |memory, _| {
                memory.write(to.addr() as u64, from, bytes)
            })
        }
    }

    /// Likewise, while the loops before it may still run.
    ///
    /// # Safety
    ///
    /// As for [`write`](Self::write), and nothing may have used the target before.
    pub unsafe fn fill(
        &self,
        site: &Location,
        to: *mut u8,
        from: *const u8,
        bytes: usize,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for the ranges.
        unsafe {
            self.copy(site, Way::In, (from, to, bytes), |_, lease| {
                lease.fill(to.addr() as u64, from, bytes)
            })
        }
    }

    /// Copies bytes from an address within this memory to the host, whether or not the loops before it have failed.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid, and no other thread may write to either meanwhile.
    pub unsafe fn read(
        &self,
        site: &Location,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for the ranges.
        unsafe {
            self.copy(site, Way::Out, (from, to, bytes), |memory, _| {
                memory.read(from.addr() as u64, to, bytes)
            })
        }
    }

    /// `cross` makes the copy if the memory is not the host's.
    unsafe fn copy(
        &self,
        site: &Location,
        way: Way,
        (from, to, bytes): (*const u8, *mut u8, usize),
        cross: impl FnOnce(&dyn DeviceMemory, &Lease) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let stopwatch = log::Stopwatch::start();
        match (self.device.memory()?, &self.owner) {
            (Some(memory), Owner::Device(lease)) if bytes != 0 => {
                cross(memory, lease)?;
                log::tell_of_copy(site, self.device.name(), way, bytes, stopwatch);
            }
            // SAFETY: the caller vouches for the ranges.
            _ => unsafe { to.copy_from_nonoverlapping(from, bytes) },
        }
        Ok(())
    }
}

fn layout<T>(device: &Device, length: usize) -> Result<Layout, Error> {
    Layout::array::<T>(length).map_err(|_| exhausted(device, length, size_of::<T>()))
}

impl Drop for Memory {
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, Relaxed);
        match self.owner {
            Owner::Nobody => {}
            // SAFETY: `on_host` allocated it with this layout.
            Owner::Host(layout) => unsafe { alloc::dealloc(self.address, layout) },
            Owner::Device(_) => _ = ON_DEVICES.fetch_sub(1, Relaxed),
        }
    }
}

fn exhausted(device: &Device, count: usize, size: usize) -> Error {
    let bytes = count as u128 * size as u128;
    Error::new(
        ErrorKind::OutOfMemory,
        format!(
            "`{}` cannot allocate {bytes} bytes; work on smaller parts",
            device.name()
        ),
    )
}
