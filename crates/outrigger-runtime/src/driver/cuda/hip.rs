//! AMD's HIP runtime as a CUDA driver. Most of its functions differ only in name, and the others get an adapter.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

use super::api::{Api, Attribute, Handle, Status, Vendor};
use super::chip::Chip;
use crate::Error;

const NOT_SUPPORTED: Status = 801;
/// The newest first.
const LIBRARIES: &[&str] = match cfg!(windows) {
    true => &["amdhip64_7.dll", "amdhip64_6.dll"],
    false => &[
        "libamdhip64.so.7",
        "libamdhip64.so.6",
        "/opt/rocm/lib/libamdhip64.so",
        "libamdhip64.so.5",
    ],
};

/// The function of HIP's that does the work of one of CUDA's.
pub fn counterpart(function: &str) -> String {
    let stem = match function.trim_start_matches("cu").trim_end_matches("_v2") {
        "DeviceGetCount" => "GetDeviceCount",
        "CtxPushCurrent" | "CtxPopCurrent" => "SetDevice",
        "CtxGetLimit" => "DeviceGetLimit",
        "CtxSetLimit" => "DeviceSetLimit",
        "StreamCreate" => "StreamCreateWithFlags",
        "EventCreate" => "EventCreateWithFlags",
        "MemAlloc" => "Malloc",
        "MemFree" => "Free",
        "MemHostAlloc" => "HostMalloc",
        "MemHostGetDevicePointer" => "HostGetDevicePointer",
        "LaunchKernel" => "ModuleLaunchKernel",
        "OccupancyMaxActiveBlocksPerMultiprocessor" => {
            "ModuleOccupancyMaxActiveBlocksPerMultiprocessor"
        }
        same => same,
    };
    format!("hip{stem}")
}

/// Its number in `hipDeviceAttribute_t`.
pub fn attribute(attribute: Attribute) -> c_int {
    match attribute {
        Attribute::MaxGridX => 29,
        Attribute::MaxGridY => 30,
        Attribute::MaxGridZ => 31,
        Attribute::WarpSize => 87,
        Attribute::Multiprocessors => 63,
        Attribute::CapabilityMajor => 23,
        Attribute::CapabilityMinor => 61,
        Attribute::MaxSharedMemory => 74,
        Attribute::ClockRate => 10_017,
    }
}

/// What the adapters call.
struct Functions {
    error_name: unsafe extern "C" fn(Status) -> *const c_char,
    error_string: unsafe extern "C" fn(Status) -> *const c_char,
    get_device: unsafe extern "C" fn(*mut c_int) -> Status,
    set_device: unsafe extern "C" fn(c_int) -> Status,
    host_malloc: unsafe extern "C" fn(*mut *mut c_void, usize, c_uint) -> Status,
    properties: unsafe extern "C" fn(*mut c_void, c_int) -> Status,
}

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();

fn hip() -> &'static Functions {
    FUNCTIONS.get().expect("only `open` hands out the adapters")
}

pub fn open() -> Result<Api, String> {
    let symbol = LIBRARIES
        .iter()
        .find_map(|name| super::open_library(name).ok());
    let symbol = symbol
        .ok_or_else(|| format!("AMD's HIP runtime is not installed (no {})", LIBRARIES[0]))?;
    macro_rules! find {
        ($name:literal) => {{
            let address =
                symbol($name).ok_or(concat!("the driver has no `", $name, "`; update it"))?;
            // SAFETY: each field has the signature that `hip_runtime_api.h` gives.
            unsafe { std::mem::transmute_copy(&address) }
        }};
    }
    let functions = Functions {
        error_name: find!("hipGetErrorName"),
        error_string: find!("hipGetErrorString"),
        get_device: find!("hipGetDevice"),
        set_device: find!("hipSetDevice"),
        host_malloc: find!("hipHostMalloc"),
        properties: find!("hipGetDeviceProperties"),
    };
    FUNCTIONS.get_or_init(|| functions);
    let adapt = |name: &str| match name {
        "cuGetErrorName" => Some(error_name as *const c_void),
        "cuGetErrorString" => Some(error_string as _),
        "cuDevicePrimaryCtxRetain" => Some(retain as _),
        "cuCtxPushCurrent_v2" => Some(push as _),
        "cuCtxPopCurrent_v2" => Some(pop as _),
        "cuMemHostAlloc" => Some(allocate_coherent as _),
        "cuFuncSetAttribute" => Some(allow_shared_memory as _),
        // It came with ROCm 5.3. An older one can still list its devices.
        "cuCtxSetLimit" => symbol(&counterpart(name)).or(Some(refuse_limit as _)),
        _ => symbol(&counterpart(name)),
    };
    // SAFETY: each has the signature and the meaning of the CUDA function, and the library is never unloaded.
    unsafe { Api::find(Vendor::Amd, adapt, Vec::new) }
}

pub fn chip(api: &Api, device: c_int) -> Result<Chip, Error> {
    /// The properties start with the card's own name. Their layout has changed, but the chip's is the only other text.
    const NAME: usize = 256;
    let mut properties = [[0u64; 8]; 64];
    // SAFETY: the buffer is aligned, and over twice as large as any version of the structure.
    let status = unsafe { (hip().properties)(properties.as_mut_ptr().cast(), device) };
    api.check("cuGetDeviceProperties", status)?;
    let bytes = Vec::from_iter(
        properties
            .iter()
            .flatten()
            .flat_map(|word| word.to_ne_bytes()),
    );
    let name = (NAME..bytes.len())
        .map(|start| &bytes[start..])
        .find(|rest| rest.starts_with(b"gfx"));
    let name = name.and_then(|name| CStr::from_bytes_until_nul(name).ok());
    Ok(Chip::Amd(
        name.unwrap_or(c"an unknown chip").to_string_lossy().into(),
    ))
}

unsafe extern "C" fn error_name(status: Status, text: &mut *const c_char) -> Status {
    // SAFETY: it takes any number.
    *text = unsafe { (hip().error_name)(status) };
    0
}

unsafe extern "C" fn error_string(status: Status, text: &mut *const c_char) -> Status {
    // SAFETY: it takes any number.
    *text = unsafe { (hip().error_string)(status) };
    0
}

thread_local! {
    /// The devices that were current. HIP's own `hipCtxPopCurrent` does not go back to them.
    static BEFORE: RefCell<Vec<c_int>> = const { RefCell::new(Vec::new()) };
}

/// A context is only a device's number.
extern "C" fn retain(context: &mut Handle, device: c_int) -> Status {
    *context = std::ptr::without_provenance_mut(device as usize);
    0
}

extern "C" fn push(context: Handle) -> Status {
    let mut before = 0;
    // SAFETY: the pointer is that of a local, and HIP checks the number.
    let status = unsafe {
        match (hip().get_device)(&mut before) {
            0 => (hip().set_device)(context.addr() as c_int),
            failure => failure,
        }
    };
    // A thread that is running its destructors has no use for its device again.
    let _ = BEFORE.try_with(|stack| stack.borrow_mut().extend((status == 0).then_some(before)));
    status
}

extern "C" fn pop(_context: *mut Handle) -> Status {
    let before = BEFORE
        .try_with(|stack| stack.borrow_mut().pop())
        .ok()
        .flatten();
    // SAFETY: HIP checks the number.
    before.map_or(0, |device| unsafe { (hip().set_device)(device) })
}

/// Without this flag, each side may see the other's stores only after the kernel has ended.
unsafe extern "C" fn allocate_coherent(
    address: *mut *mut c_void,
    bytes: usize,
    flags: c_uint,
) -> Status {
    const COHERENT: c_uint = 0x4000_0000;
    // SAFETY: the two have one contract, and the same other flags.
    unsafe { (hip().host_malloc)(address, bytes, flags | COHERENT) }
}

/// A kernel may use all of it without asking, and the launch checks the size.
extern "C" fn allow_shared_memory(_function: Handle, _attribute: c_int, _bytes: c_int) -> Status {
    0
}

extern "C" fn refuse_limit(_limit: c_int, _value: usize) -> Status {
    NOT_SUPPORTED
}
