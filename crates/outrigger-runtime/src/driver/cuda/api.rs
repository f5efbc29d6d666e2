//! The CUDA driver API, as `cuda.h` declares it, from NVIDIA's library, the simulator, or adapters to AMD's.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use super::chip::Chip;
use super::hip;
use crate::{Error, ErrorKind};

pub type Handle = *mut c_void;
pub type Status = c_int;

pub const OUT_OF_MEMORY: Status = 2;
const TIMED_OUT: Status = 702;

/// Whose functions they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    Nvidia,
    #[cfg_attr(not(feature = "sim"), allow(dead_code))]
    Simulator,
    Amd,
}

/// Calls a driver function, and turns its status into a `Result`.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        // SAFETY: the signatures are those of `cuda.h`. Callers pass handles that they own and the addresses of
        // their own locals, or say in their docs what they ask of the pointers that they pass on.
        $api.check(stringify!($function), unsafe { ($api.$function)($($argument),*) })
    };
}
pub(super) use call;

macro_rules! api {
    ($($name:ident($($parameter:ty),*);)*) => {
        #[allow(non_snake_case, clippy::type_complexity)]
        pub struct Api {
            pub vendor: Vendor,
            /// What the driver can add to the status of the call that has just failed.
            pub explain: fn() -> Vec<String>,
            /// Only copies that overlap with kernels need it.
            pub cuStreamWaitEvent: Option<unsafe extern "C" fn(Handle, Handle, c_uint) -> Status>,
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl Api {
            /// # Safety
            ///
            /// `symbol` must give the driver's function of that name, which must stay loaded.
            pub unsafe fn find(vendor: Vendor, symbol: impl Fn(&str) -> Option<*const c_void>, explain: fn() -> Vec<String>) -> Result<Self, String> {
                let find = |name| symbol(name).ok_or_else(|| format!("the driver has no `{}`; update it", vendor.name_of(name)));
                Ok(Api {
                    vendor,
                    explain,
                    // SAFETY: as below.
                    cuStreamWaitEvent: symbol("cuStreamWaitEvent").map(|address| unsafe { std::mem::transmute_copy(&address) }),
                    // SAFETY: the caller vouches for the symbol, and the signature is that of `cuda.h`.
                    $($name: unsafe {
                        std::mem::transmute::<*const c_void, unsafe extern "C" fn($($parameter),*) -> Status>(find(stringify!($name))?)
                    },)*
                })
            }
        }
    };
}

api! {
    cuInit(c_uint);
    cuGetErrorName(Status, *mut *const c_char);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuCtxGetLimit(*mut usize, c_int);
    cuCtxSetLimit(c_int, usize);
    cuStreamCreate(*mut Handle, c_uint);
    cuStreamSynchronize(Handle);
    cuEventCreate(*mut Handle, c_uint);
    cuEventRecord(Handle, Handle);
    cuEventSynchronize(Handle);
    cuEventDestroy_v2(Handle);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemHostAlloc(*mut *mut c_void, usize, c_uint);
    cuMemHostGetDevicePointer_v2(*mut u64, *mut c_void, c_uint);
    cuMemcpyHtoDAsync_v2(u64, *const u8, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut u8, u64, usize, Handle);
    cuModuleLoadDataEx(*mut Handle, *const u8, c_uint, *mut c_int, *mut *mut c_void);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleUnload(Handle);
    cuModuleGetGlobal_v2(*mut u64, *mut usize, Handle, *const c_char);
    cuFuncGetAttribute(*mut c_int, c_int, Handle);
    cuFuncSetAttribute(Handle, c_int, c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Handle, c_int, usize);
    cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void);
}

impl Vendor {
    fn name_of(self, function: &str) -> String {
        match self {
            Vendor::Amd => hip::counterpart(function),
            _ => function.into(),
        }
    }
}

impl Api {
    pub fn check(&self, function: &str, status: Status) -> Result<(), Error> {
        if status == 0 {
            return Ok(());
        }
        let [name, meaning] = [self.cuGetErrorName, self.cuGetErrorString].map(|describe| {
            let mut text = std::ptr::null();
            // SAFETY: the driver stores a static C string, or leaves null for a status that it does not know.
            unsafe {
                describe(status, &mut text);
                if text.is_null() {
                    "".into()
                } else {
                    CStr::from_ptr(text).to_string_lossy()
                }
            }
        });
        let mut lines = vec![format!(
            "{} failed with {name} ({status}): {meaning}",
            self.vendor.name_of(function)
        )];
        lines.extend((self.explain)());
        // The simulator has no clock, and gives this status to a deadlock.
        if status == TIMED_OUT && self.vendor != Vendor::Simulator {
            lines.push(
                "the watchdog of a card that drives a display has ended a kernel that ran for seconds, and the device is lost until \
                 the program starts again; split the work into shorter loops, or use a card without a display"
                    .into(),
            );
        }
        let kind = if status == OUT_OF_MEMORY {
            ErrorKind::OutOfMemory
        } else {
            ErrorKind::Driver
        };
        Err(Error::new(kind, lines.join("\n")))
    }

    pub fn attribute(&self, device: c_int, attribute: Attribute) -> Result<u32, Error> {
        let number = match self.vendor {
            Vendor::Amd => hip::attribute(attribute),
            _ => attribute as c_int,
        };
        let mut value = 0;
        call!(self, cuDeviceGetAttribute(&mut value, number, device))?;
        // HIP's limit is on threads and not on blocks, which it does not say.
        let most = match (self.vendor, attribute) {
            (Vendor::Amd, Attribute::MaxGridX) => u32::MAX / 1024,
            (Vendor::Amd, Attribute::MaxGridY | Attribute::MaxGridZ) => u16::MAX.into(),
            _ => u32::MAX,
        };
        Ok(value.cast_unsigned().min(most))
    }

    pub fn chip(&self, device: c_int) -> Result<Chip, Error> {
        let capability = self.attribute(device, Attribute::CapabilityMajor)? * 10
            + self.attribute(device, Attribute::CapabilityMinor)?;
        match self.vendor {
            Vendor::Nvidia => Ok(Chip::Nvidia(capability)),
            Vendor::Simulator => Ok(Chip::Simulator(capability)),
            Vendor::Amd => hip::chip(self, device),
        }
    }
}

/// The `CU_DEVICE_ATTRIBUTE_` values in use.
#[derive(Clone, Copy)]
pub enum Attribute {
    MaxGridX = 5,
    MaxGridY = 6,
    MaxGridZ = 7,
    WarpSize = 10,
    /// In kHz. On AMD's GPUs, that of the clock whose rate is fixed.
    ClockRate = 13,
    Multiprocessors = 16,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    MaxSharedMemory = 97,
}
