//! The `cuda`, `hip` and `sim` devices. They differ only in their code, and in where the driver's functions come from.

mod api;
mod chip;
mod context;
mod geometry;
mod hip;
mod kernels;
mod loaded;
mod memory;
mod programs;
mod record;
mod services;
mod staging;

use std::ffi::{CStr, c_int, c_void};

use outrigger_abi::manifest::Target;

pub use self::api::Attribute;
use self::api::{Api, Vendor, call};
pub use self::chip::Chip;
pub use self::context::Context;
use self::kernels::Cuda;
pub(crate) use self::loaded::Loaded;
pub use self::loaded::Shape;
pub use self::{api::Handle, geometry::Geometry, services::Heap};
use super::Driver;
use crate::driver::{Adapter, Rank};
use crate::{Error, Limits, program};

pub(crate) fn list_cards() -> Result<Vec<Adapter>, String> {
    let name = if cfg!(windows) {
        "nvcuda.dll"
    } else {
        "libcuda.so.1"
    };
    let symbol = open_library(name)
        .map_err(|error| format!("NVIDIA's driver is not installed ({error})"))?;
    // SAFETY: the library is the driver, and is never unloaded.
    list(unsafe { Api::find(Vendor::Nvidia, symbol, Vec::new) }?)
}

pub(crate) fn list_amd_cards() -> Result<Vec<Adapter>, String> {
    list(hip::open()?)
}

/// Loads a driver for good, and gives a way to find its symbols.
fn open_library(
    name: &str,
) -> Result<impl Fn(&str) -> Option<*const c_void> + use<>, libloading::Error> {
    // SAFETY: loading a GPU's driver has no preconditions.
    let library = &*Box::leak(Box::new(unsafe { libloading::Library::new(name) }?));
    Ok(|name: &str| {
        // SAFETY: the symbol is only used as an address.
        unsafe { library.get::<*const c_void>(name.as_bytes()) }
            .ok()
            .map(|symbol| *symbol)
    })
}

#[cfg(feature = "sim")]
pub(crate) fn list_simulator() -> Result<Vec<Adapter>, String> {
    use outrigger_sim::driver;
    // SAFETY: the simulator implements the driver API, and is linked in.
    list(unsafe { Api::find(Vendor::Simulator, driver::symbol, driver::take_reports) }?)
}

#[cfg(not(feature = "sim"))]
pub(crate) fn list_simulator() -> Result<Vec<Adapter>, String> {
    Err("this program was built without the `sim` feature of the `outrigger` crate".into())
}

fn list(api: Api) -> Result<Vec<Adapter>, String> {
    /// HIP before ROCm 6 gives the second.
    const NO_DEVICE: [api::Status; 2] = [100, 101];
    let api = &*Box::leak(Box::new(api));
    let adapters = || {
        let mut count = 0;
        // SAFETY: it takes only flags.
        match unsafe { (api.cuInit)(0) } {
            status if NO_DEVICE.contains(&status) => return Ok(Vec::new()),
            status => api.check("cuInit", status)?,
        }
        call!(api, cuDeviceGetCount(&mut count))?;
        (0..count)
            .map(|ordinal| describe(api, ordinal))
            .collect::<Result<Vec<_>, Error>>()
    };
    adapters().map_err(|error| error.to_string())
}

fn describe(api: &'static Api, ordinal: c_int) -> Result<Adapter, Error> {
    /// The oldest architecture that our PTX runs on. Older cards are listed, but only used by name.
    const OLDEST: u32 = 70;
    let (mut device, mut name, mut memory) = (0, [0u8; 256], 0);
    call!(api, cuDeviceGet(&mut device, ordinal))?;
    call!(
        api,
        cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int - 1, device)
    )?;
    call!(api, cuDeviceTotalMem_v2(&mut memory, device))?;
    let chip = api.chip(device)?;
    let (target, rank) = match chip {
        Chip::Nvidia(OLDEST..) => (Target::Cuda, Rank::NativeGpu),
        Chip::Nvidia(_) | Chip::Simulator(_) => (Target::Cuda, Rank::Emulated),
        Chip::Amd(_) => (Target::Hip, Rank::NativeGpu),
    };
    let lacks_code = program::any_images(target).is_some_and(|own| chip.choose_own(own).is_none());
    let rank = if lacks_code { Rank::Unfit } else { rank };
    let name = CStr::from_bytes_until_nul(&name)
        .unwrap_or_default()
        .to_string_lossy();
    let limits = Limits {
        memory: Some(memory as u64),
        processors: api.attribute(device, Attribute::Multiprocessors)? as usize,
        shared_memory: api.attribute(device, Attribute::MaxSharedMemory)?,
        f64: true,
        atomics_64: true,
        exact_rounding: true,
    };
    let open = move || Ok(Box::new(Cuda::open(api, device)?) as Box<dyn Driver>);
    Ok(Adapter {
        description: format!("{name} ({chip})"),
        limits,
        rank,
        driver: Some((target, Box::new(open))),
    })
}
