//! Hooks for glibc's dynamic linker, which `outrigger sim` names in `LD_AUDIT`. Internal.
//!
//! They do two things that a search path cannot. A program gets the simulator's libraries even if it asks for NVIDIA's
//! by a full path or an `RPATH`. And NVIDIA's compilers at run time are asked for line information, without which a
//! cubin holds no PTX to run.

#![cfg(target_os = "linux")]

use std::ffi::{CStr, CString, c_char, c_int, c_long};
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

/// Names the folder with the simulator's libraries.
const FOLDER_VARIABLE: &str = "OUTRIGGER_SIM_LIBRARIES";
const LIBRARIES: [&[u8]; 4] = [
    b"libcuda.so",
    b"libcuda.so.1",
    b"libcudart.so.12",
    b"libcudart.so.13",
];

/// `LA_SER_ORIG`, `LA_FLG_BINDTO` and `LA_FLG_BINDFROM`
const AS_ASKED: u32 = 1;
const BIND_TO: u32 = 1;
const BIND_FROM: u32 = 2;

/// The start of `struct link_map`.
#[repr(C)]
struct Object {
    address: usize,
    path: *const c_char,
}

/// The start of `Elf64_Sym`.
#[repr(C)]
struct Symbol {
    description: u64,
    address: usize,
}

/// `path` must be a C string.
unsafe fn file_name<'a>(path: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    let path = unsafe { CStr::from_ptr(path) }.to_bytes();
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

#[unsafe(no_mangle)]
extern "C" fn la_version(newest: u32) -> u32 {
    newest.min(2)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(
    path: *const c_char,
    _cookie: usize,
    stage: u32,
) -> *const c_char {
    // SAFETY: the linker passes a C string.
    let name = unsafe { file_name(path) };
    let is_ours = stage == AS_ASKED && LIBRARIES.contains(&name);
    let folder = is_ours.then(|| std::env::var_os(FOLDER_VARIABLE)).flatten();
    let ours =
        folder.and_then(|folder| CString::new([&folder.into_vec(), &b"/"[..], name].concat()).ok());
    ours.map_or(path, |ours| ours.into_raw())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_objopen(object: &Object, _namespace: c_long, _cookie: usize) -> u32 {
    // SAFETY: an object's path is a C string.
    let name = unsafe { file_name(object.path) };
    let is_compiler = name.starts_with(b"libnvrtc") || name.starts_with(b"libnvJitLink");
    BIND_FROM | if is_compiler { BIND_TO } else { 0 }
}

/// `nvrtcCompileProgram` and `nvJitLinkCreate` both take a handle and a list of options.
type Compile = unsafe extern "C" fn(usize, c_int, *const *const c_char) -> c_int;

/// The functions that the wrappers stand for. A process may have several compilers, each under several names.
static ORIGINALS: [AtomicUsize; 8] = [const { AtomicUsize::new(0) }; 8];
const WRAPPERS: [Compile; 8] = [
    wrap::<0>, wrap::<1>, wrap::<2>, wrap::<3>, wrap::<4>, wrap::<5>, wrap::<6>, wrap::<7>,
];

unsafe extern "C" fn wrap<const SLOT: usize>(
    handle: usize,
    count: c_int,
    options: *const *const c_char,
) -> c_int {
    const ENOUGH: [&CStr; 5] = [
        c"-lineinfo",
        c"--generate-line-info",
        c"-G",
        c"--device-debug",
        c"-g",
    ];
    // SAFETY: the slot was filled before its wrapper was handed out, and the caller passes `count` C strings.
    unsafe {
        let original = std::mem::transmute::<usize, Compile>(ORIGINALS[SLOT].load(SeqCst));
        if count < 0 || (count != 0 && options.is_null()) {
            return original(handle, count, options);
        }
        let mut all = Vec::from_iter((0..count as usize).map(|index| *options.add(index)));
        if !all
            .iter()
            .any(|&option| option.is_null() || ENOUGH.contains(&CStr::from_ptr(option)))
        {
            all.push(ENOUGH[0].as_ptr());
        }
        original(handle, all.len() as c_int, all.as_ptr())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_symbind64(
    symbol: &Symbol,
    _index: u32,
    _from: usize,
    _to: usize,
    _flags: usize,
    name: *const c_char,
) -> usize {
    // SAFETY: the linker passes a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    if !matches!(name, b"nvrtcCompileProgram" | b"nvJitLinkCreate")
        && !name.starts_with(b"__nvJitLinkCreate_")
    {
        return symbol.address;
    }
    let takes = |slot: &AtomicUsize| {
        slot.compare_exchange(0, symbol.address, SeqCst, SeqCst)
            .err()
            .is_none_or(|held| held == symbol.address)
    };
    ORIGINALS
        .iter()
        .position(takes)
        .map_or(symbol.address, |slot| WRAPPERS[slot] as usize)
}
