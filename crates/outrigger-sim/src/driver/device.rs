//! The driver itself, and its one device.

use std::ffi::{c_char, c_void};
use std::sync::Once;

use super::ffi::{IS_PER_THREAD, Out, Text, invalid};
use super::{Result, host};
use crate::card;
use crate::status::Status;

static INITIALISED: Once = Once::new();

pub fn require_initialised() -> Result {
    if INITIALISED.is_completed() {
        Ok(())
    } else {
        Err(Status::NOT_INITIALIZED.into())
    }
}

pub fn require_device(device: i32) -> Result {
    require_initialised()?;
    if device == 0 {
        Ok(())
    } else {
        Err(Status::INVALID_DEVICE.into())
    }
}

/// By the numbers of `CUdevice_attribute`.
fn attribute(attribute: i32) -> Option<u32> {
    Some(match attribute {
        1 => card::MAX_THREADS,
        2..=4 => card::MAX_BLOCK[attribute as usize - 2],
        5..=7 => card::MAX_GRID[attribute as usize - 5],
        8 => card::DEFAULT_SHARED,
        9 => card::MAX_CONSTANT as u32,
        10 => 32,              // warp size
        11 => i32::MAX as u32, // pitch
        12 | 82 => 1 << 16,    // registers
        13 | 36 => 1_000_000,  // clocks, in kHz
        14 | 30 | 51 => 512,   // alignments
        16 => card::PROCESSORS,
        37 => 64,      // bus width
        38 => 1 << 20, // L2 cache
        39 => card::THREADS_PER_PROCESSOR,
        40 | 87 => 2, // copy engines; how much slower doubles are
        75 => card::ARCHITECTURE / 10,
        76 => card::ARCHITECTURE % 10,
        81 => card::SHARED_PER_PROCESSOR,
        97 => card::MAX_SHARED,
        106 => card::BLOCKS_PER_PROCESSOR,
        111 => card::RESERVED_SHARED,
        // Overlap, mapped, unified, managed and registered memory, concurrent kernels, cooperative launch and pools.
        15 | 19 | 31 | 41 | 83 | 89 | 91 | 95 | 99 | 115 => 1,
        0..=147 if attribute != 0 => 0,
        _ => return None,
    })
}

/// The exported name that `cuGetProcAddress` means by a plain name, for a client built against `version`.
fn versioned(name: &str, version: i32) -> String {
    let suffix = match (name, version) {
        ("cuCtxCreate", 12_050..) => "_v4",
        ("cuCtxCreate", 11_040..) => "_v3",
        ("cuStreamGetCaptureInfo", 12_030..) => "_v3",
        ("cuStreamBeginCapture", ..10_010)
        | ("cuStreamGetCaptureInfo", ..11_030)
        | (
            "cuGetProcAddress"
            | "cuGraphAddKernelNode"
            | "cuGraphKernelNodeGetParams"
            | "cuGraphKernelNodeSetParams"
            | "cuGraphExecKernelNodeSetParams"
            | "cuGraphExecUpdate",
            ..12_000,
        )
        | ("cuMemAdvise" | "cuMemPrefetchAsync", ..12_020)
        | (
            "cuGraphAddNode"
            | "cuGraphAddDependencies"
            | "cuGraphRemoveDependencies"
            | "cuGraphGetEdges"
            | "cuGraphNodeGetDependencies"
            | "cuGraphNodeGetDependentNodes"
            | "cuStreamUpdateCaptureDependencies",
            ..12_030,
        )
        | ("cuStreamGetCtx", ..12_050)
        | ("cuCtxGetDevice" | "cuCtxSynchronize", ..13_000) => "",
        _ if super::symbol(&format!("{name}_v2")).is_some() => "_v2",
        _ => "",
    };
    format!("{name}{suffix}")
}

fn procedure(name: &Text, version: i32, flags: u64) -> Result<Option<*const c_void>> {
    const PER_THREAD: u64 = 2;
    let name = name.get()?;
    let is_per_thread = flags == PER_THREAD || (flags == 0 && IS_PER_THREAD.get());
    let exported = versioned(name, version) + if is_per_thread { "_ptsz" } else { "" };
    Ok(super::symbol(&exported).or_else(|| host::missing(name)))
}

fn describe(code: i32, text: &Out<*const c_char>, part: usize) -> Result {
    let description = Status(code)
        .describe()
        .map(|(name, meaning)| [name, meaning][part].as_ptr());
    text.put(description.unwrap_or(std::ptr::null()))?;
    description.map(drop).ok_or(Status::INVALID_VALUE.into())
}

api!(
    fn cuInit(flags: u32) -> Result {
        if flags != 0 {
            return invalid("the flags must be 0");
        }
        INITIALISED.call_once(host::initialise);
        Ok(())
    }

    fn cuDriverGetVersion(version: Out<i32>) -> Result {
        version.put(card::DRIVER_VERSION)
    }

    fn cuGetErrorName(code: i32, text: Out<*const c_char>) -> Result {
        describe(code, &text, 0)
    }

    fn cuGetErrorString(code: i32, text: Out<*const c_char>) -> Result {
        describe(code, &text, 1)
    }

    fn cuGetProcAddress(
        name: Text,
        address: Out<*const c_void>,
        version: i32,
        flags: u64,
    ) -> Result {
        let found = procedure(&name, version, flags)?;
        address.put(found.unwrap_or(std::ptr::null()))?;
        found.map(drop).ok_or(Status::NOT_FOUND.into())
    }

    fn cuGetProcAddress_v2(
        name: Text,
        address: Out<*const c_void>,
        version: i32,
        flags: u64,
        outcome: Out<i32>,
    ) -> Result {
        let found = procedure(&name, version, flags)?;
        outcome.offer(found.is_none().into());
        address.put(found.unwrap_or(std::ptr::null()))
    }

    fn cuDeviceGetCount(count: Out<i32>) -> Result {
        require_initialised()?;
        count.put(1)
    }

    fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Result {
        require_device(ordinal)?;
        device.put(0)
    }

    fn cuDeviceGetName(name: Out<u8>, capacity: i32, device: i32) -> Result {
        require_device(device)?;
        name.put_text(card::NAME, capacity.max(0) as usize);
        Ok(())
    }

    fn cuDeviceGetPCIBusId(id: Out<u8>, capacity: i32, device: i32) -> Result {
        require_device(device)?;
        id.put_text("0000:00:00.0", capacity.max(0) as usize);
        Ok(())
    }

    fn cuDeviceGetByPCIBusId(device: Out<i32>, id: Text) -> Result {
        require_initialised()?;
        match id.get()?.trim_matches(['0', ':', '.']) {
            "" => device.put(0),
            _ => Err(Status::INVALID_DEVICE.into()),
        }
    }

    #[also(cuDeviceGetUuid)]
    fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) -> Result {
        require_device(device)?;
        uuid.put(*b"outrigger-sim-00")
    }

    fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32) -> Result {
        require_device(device)?;
        bytes.put(card::MEMORY)
    }

    fn cuDeviceGetAttribute(value: Out<u32>, which: i32, device: i32) -> Result {
        require_device(device)?;
        value.put(attribute(which).ok_or(Status::INVALID_VALUE)?)
    }

    fn cuDeviceComputeCapability(major: Out<u32>, minor: Out<u32>, device: i32) -> Result {
        require_device(device)?;
        major.put(card::ARCHITECTURE / 10)?;
        minor.put(card::ARCHITECTURE % 10)
    }

    fn cuDeviceCanAccessPeer(can: Out<i32>, device: i32, peer: i32) -> Result {
        require_device(device | peer)?;
        can.put(0)
    }

    #[also(cuProfilerStop)]
    fn cuProfilerStart() -> Result {
        Ok(())
    }
);
