//! The CUDA driver API, as `cuda.h` declares it, from NVIDIA's library or from the simulator.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use crate::{Error, ErrorKind};

pub type Handle = *mut c_void;
pub type Status = c_int;

pub const OUT_OF_MEMORY: Status = 2;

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
            /// What the driver can add to the status of the call that has just failed.
            pub explain: fn() -> Vec<String>,
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
        }

        impl Api {
            /// # Safety
            ///
            /// `symbol` must give the driver's function of that name, which must stay loaded.
            pub unsafe fn find(symbol: impl Fn(&str) -> Option<*const c_void>, explain: fn() -> Vec<String>) -> Result<Self, String> {
                let find = |name| symbol(name).ok_or_else(|| format!("the driver has no `{name}`; update it"));
                Ok(Api {
                    explain,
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
    cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut *mut c_void, *mut *mut c_void);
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
            "{function} failed with {name} ({status}): {meaning}"
        )];
        lines.extend((self.explain)());
        let kind = if status == OUT_OF_MEMORY {
            ErrorKind::OutOfMemory
        } else {
            ErrorKind::Driver
        };
        Err(Error::new(kind, lines.join("\n")))
    }

    pub fn attribute(&self, device: c_int, attribute: Attribute) -> Result<u32, Error> {
        let mut value = 0;
        call!(
            self,
            cuDeviceGetAttribute(&mut value, attribute as c_int, device)
        )?;
        Ok(value.cast_unsigned())
    }
}

/// The `CU_DEVICE_ATTRIBUTE_` values in use.
#[derive(Clone, Copy)]
pub enum Attribute {
    MaxGridX = 5,
    MaxGridY = 6,
    MaxGridZ = 7,
    WarpSize = 10,
    Multiprocessors = 16,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
}
