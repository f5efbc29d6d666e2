//! The `cuda` and `sim` devices. They differ only in where the driver's functions come from.

mod api;
mod context;
mod geometry;
mod kernels;
mod loaded;
mod services;

use std::ffi::{CStr, c_int, c_void};

use outrigger_abi::manifest::Target;

use self::api::{Api, Attribute, call};
pub use self::context::Context;
use self::kernels::Cuda;
pub use self::loaded::{Loaded, Shape};
use super::Driver;
use crate::device::{Adapter, Rank};
use crate::{Error, Limits};

pub fn list_cards() -> Result<Vec<Adapter>, String> {
    let name = if cfg!(windows) {
        "nvcuda.dll"
    } else {
        "libcuda.so.1"
    };
    // SAFETY: loading NVIDIA's driver has no preconditions.
    let library = unsafe { libloading::Library::new(name) }
        .map_err(|error| format!("NVIDIA's driver is not installed ({error})"))?;
    let library = &*Box::leak(Box::new(library));
    let symbol = |name: &str| {
        // SAFETY: the symbol is only used as an address.
        unsafe { library.get::<*const c_void>(name.as_bytes()) }
            .ok()
            .map(|symbol| *symbol)
    };
    // SAFETY: the library is the driver, and is never unloaded.
    list(unsafe { Api::find(symbol, Vec::new) }?, Rank::NativeGpu)
}

#[cfg(feature = "sim")]
pub fn list_simulator() -> Result<Vec<Adapter>, String> {
    use outrigger_sim::driver;
    // SAFETY: the simulator implements the driver API, and is linked in.
    list(
        unsafe { Api::find(driver::symbol, driver::take_reports) }?,
        Rank::Emulated,
    )
}

#[cfg(not(feature = "sim"))]
pub fn list_simulator() -> Result<Vec<Adapter>, String> {
    Err("this program was built without the `sim` feature of the `outrigger` crate".into())
}

fn list(api: Api, rank: Rank) -> Result<Vec<Adapter>, String> {
    let api = &*Box::leak(Box::new(api));
    let adapters = || {
        let mut count = 0;
        call!(api, cuInit(0))?;
        call!(api, cuDeviceGetCount(&mut count))?;
        (0..count)
            .map(|ordinal| describe(api, ordinal, rank))
            .collect::<Result<Vec<_>, Error>>()
    };
    adapters().map_err(|error| error.to_string())
}

fn describe(api: &'static Api, ordinal: c_int, rank: Rank) -> Result<Adapter, Error> {
    /// The oldest architecture that our PTX runs on. Older cards are listed, but only used by name.
    const OLDEST: u32 = 70;
    let (mut device, mut name, mut memory) = (0, [0u8; 256], 0);
    call!(api, cuDeviceGet(&mut device, ordinal))?;
    call!(
        api,
        cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int - 1, device)
    )?;
    call!(api, cuDeviceTotalMem_v2(&mut memory, device))?;
    let capability = api.attribute(device, Attribute::CapabilityMajor)? * 10
        + api.attribute(device, Attribute::CapabilityMinor)?;
    let name = CStr::from_bytes_until_nul(&name)
        .unwrap_or_default()
        .to_string_lossy();
    let limits = Limits {
        memory: Some(memory as u64),
        processors: api.attribute(device, Attribute::Multiprocessors)? as usize,
        f64: true,
        atomics_64: true,
        exact_rounding: true,
    };
    let open = move || Ok(Box::new(Cuda::open(api, device)?) as Box<dyn Driver>);
    Ok(Adapter {
        description: format!("{name} (sm_{capability})"),
        limits,
        rank: if capability < OLDEST {
            Rank::Emulated
        } else {
            rank
        },
        driver: Some((Target::Cuda, Box::new(open))),
    })
}
