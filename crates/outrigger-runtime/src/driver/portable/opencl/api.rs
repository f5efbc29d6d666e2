//! The functions of OpenCL 1.2 that are in use, from the system's ICD loader.

use std::ffi::{c_char, c_void};

use crate::{Error, ErrorKind};

/// Any of OpenCL's objects.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Handle(pub *mut c_void);

// SAFETY: OpenCL's objects may be used from any thread. Setting a kernel's arguments may not race, and the driver's
// mutex sees to that.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    pub const NULL: Handle = Handle(std::ptr::null_mut());
}

type Status = i32;
type Data = *mut c_void;

macro_rules! functions {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        #[allow(non_snake_case)]
        pub struct Functions {
            $(pub $name: unsafe extern "system" fn($($parameter),*) -> $result,)*
        }

        impl Functions {
            fn find(library: &'static libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: these are the signatures of `CL/cl.h`, and the library is never unloaded.
                Ok(Functions { $($name: *unsafe { library.get(stringify!($name).as_bytes()) }?,)* })
            }
        }
    };
}

functions! {
    clGetPlatformIDs(u32, *mut Handle, *mut u32) -> Status;
    clGetDeviceIDs(Handle, u64, u32, *mut Handle, *mut u32) -> Status;
    clGetPlatformInfo(Handle, u32, usize, Data, *mut usize) -> Status;
    clGetDeviceInfo(Handle, u32, usize, Data, *mut usize) -> Status;
    clCreateContext(*const isize, u32, *const Handle, Data, Data, *mut Status) -> Handle;
    clCreateCommandQueue(Handle, Handle, u64, *mut Status) -> Handle;
    clCreateBuffer(Handle, u64, usize, Data, *mut Status) -> Handle;
    clReleaseMemObject(Handle) -> Status;
    clEnqueueWriteBuffer(Handle, Handle, u32, usize, usize, *const u8, u32, Data, Data) -> Status;
    clEnqueueReadBuffer(Handle, Handle, u32, usize, usize, *mut u8, u32, Data, Data) -> Status;
    clEnqueueCopyBuffer(Handle, Handle, Handle, usize, usize, usize, u32, Data, Data) -> Status;
    clCreateProgramWithSource(Handle, u32, *const *const u8, *const usize, *mut Status) -> Handle;
    clBuildProgram(Handle, u32, *const Handle, *const c_char, Data, Data) -> Status;
    clGetProgramBuildInfo(Handle, Handle, u32, usize, Data, *mut usize) -> Status;
    clReleaseProgram(Handle) -> Status;
    clCreateKernel(Handle, *const c_char, *mut Status) -> Handle;
    clSetKernelArg(Handle, u32, usize, *const u8) -> Status;
    clEnqueueNDRangeKernel(Handle, Handle, u32, *const usize, *const usize, *const usize, u32, Data, Data) -> Status;
    clFlush(Handle) -> Status;
    clFinish(Handle) -> Status;
}

impl Functions {
    pub fn load() -> Result<&'static Self, String> {
        let name = match std::env::consts::OS {
            "windows" => "OpenCL.dll",
            "macos" => "/System/Library/Frameworks/OpenCL.framework/OpenCL",
            _ => "libOpenCL.so.1",
        };
        // SAFETY: loading the ICD loader has no preconditions.
        let library = unsafe { libloading::Library::new(name) }
            .map_err(|error| format!("OpenCL's loader is not installed ({error})"))?;
        let functions = Self::find(Box::leak(Box::new(library)))
            .map_err(|error| format!("{name} is not OpenCL 1.2 ({error})"))?;
        Ok(Box::leak(Box::new(functions)))
    }
}

pub fn check(function: &str, status: Status) -> Result<(), Error> {
    let (kind, meaning) = match status {
        0 => return Ok(()),
        -2 => (ErrorKind::Driver, "the device is not available"),
        -3 => (ErrorKind::Driver, "the driver has no compiler"),
        -4 | -6 | -61 => (ErrorKind::OutOfMemory, "there is not enough memory"),
        -5 => (
            ErrorKind::OutOfMemory,
            "the device is out of resources, or was lost",
        ),
        -11 => (ErrorKind::Driver, "the driver could not compile the kernel"),
        _ => (ErrorKind::Driver, "see `CL/cl.h` for its meaning"),
    };
    Err(Error::new(
        kind,
        format!("OpenCL's `{function}` failed with {status}: {meaning}"),
    ))
}

/// Calls a function that gives a status. With `new`, it calls one that gives an object and takes a place for the
/// status last. The arguments must be valid for it.
macro_rules! call {
    (new $functions:expr, $name:ident($($argument:expr),*)) => {{
        let mut status = 0;
        let object = ($functions.$name)($($argument,)* &mut status);
        api::check(stringify!($name), status).map(|()| object)
    }};
    ($functions:expr, $name:ident($($argument:expr),*)) => {
        api::check(stringify!($name), ($functions.$name)($($argument),*))
    };
}
pub(super) use call;

/// The answer of a `clGet*Info` function, given as one of a buffer's length, the buffer, and a place for the answer's
/// length. It is empty if there is none.
pub fn info(query: impl Fn(usize, Data, *mut usize) -> Status) -> Vec<u8> {
    let mut length = 0;
    query(0, std::ptr::null_mut(), &mut length);
    let mut answer = vec![0u8; length];
    if query(length, answer.as_mut_ptr().cast(), std::ptr::null_mut()) == 0 {
        answer
    } else {
        Vec::new()
    }
}

pub fn text(answer: &[u8]) -> String {
    String::from_utf8_lossy(answer)
        .trim_matches(['\0', ' ', '\n'])
        .into()
}
