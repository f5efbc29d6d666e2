//! A small client of the driver API.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use outrigger_sim::driver;

/// Calls an entry point with arguments of the types that they have here. Gives the code and the report if it fails.
#[macro_export]
macro_rules! cu {
    ($name:ident($($argument:expr),* $(,)?)) => {{
        let entry = outrigger_sim::driver::symbol(stringify!($name)).expect(stringify!($name));
        // SAFETY: each test passes what `cuda.h` asks for.
        let function = unsafe { std::mem::transmute::<*const std::ffi::c_void, extern "C" fn($($crate::cu!(@infer $argument)),*) -> i32>(entry) };
        $crate::cuda::outcome(function($($argument),*))
    }};
    (@infer $argument:expr) => { _ };
}

#[derive(Debug, PartialEq)]
pub struct Error {
    pub code: i32,
    pub report: String,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

pub fn outcome(code: i32) -> Result {
    if code == 0 {
        Ok(())
    } else {
        Err(Error {
            code,
            report: driver::take_reports().join("\n"),
        })
    }
}

/// Checks that a call failed with a code, and that its report holds each of `phrases`.
#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T>, code: i32, phrases: &[&str]) {
    let error = result.expect_err("this should have failed");
    assert_eq!(error.code, code, "{}", error.report);
    for phrase in phrases {
        assert!(
            error.report.contains(phrase),
            "no {phrase:?} in:\n{}",
            error.report
        );
    }
}

pub const HEADER: &str = ".version 8.5\n.target sm_90\n.address_size 64\n";

/// A context of its own, current on the test's thread.
pub struct Context(u64);

impl Context {
    pub fn new() -> Self {
        let mut handle = 0u64;
        cu!(cuInit(0)).unwrap();
        cu!(cuCtxCreate_v2(&raw mut handle, 0, 0)).unwrap();
        Self(handle)
    }

    pub fn load(&self, ptx: &str) -> Result<Module> {
        let (mut handle, ptx) = (0u64, CString::new(ptx).unwrap());
        cu!(cuModuleLoadData(&raw mut handle, ptx.as_ptr())).map(|()| Module(handle))
    }

    pub fn allocate(&self, size: usize) -> u64 {
        let mut address = 0u64;
        cu!(cuMemAlloc_v2(&raw mut address, size)).unwrap();
        address
    }

    pub fn upload<T: Copy>(&self, items: &[T]) -> u64 {
        let address = self.allocate(size_of_val(items));
        cu!(cuMemcpyHtoD_v2(address, items.as_ptr(), size_of_val(items))).unwrap();
        address
    }

    pub fn download<T: Clone + Default>(&self, address: u64, count: usize) -> Result<Vec<T>> {
        let mut items = vec![T::default(); count];
        cu!(cuMemcpyDtoH_v2(
            items.as_mut_ptr(),
            address,
            count * size_of::<T>()
        ))
        .map(|()| items)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        cu!(cuCtxDestroy_v2(self.0)).unwrap();
    }
}

#[derive(Debug)]
pub struct Module(pub u64);

impl Module {
    /// A module that belongs to no context, so that tests can share it.
    pub fn library(ptx: &str) -> Self {
        let (mut handle, ptx) = (0u64, CString::new(ptx).unwrap());
        cu!(cuInit(0)).unwrap();
        cu!(cuLibraryLoadData(
            &raw mut handle,
            ptx.as_ptr(),
            0usize,
            0usize,
            0,
            0usize,
            0usize,
            0
        ))
        .unwrap();
        Self(handle)
    }

    pub fn function(&self, name: &str) -> u64 {
        let (mut handle, name) = (0u64, CString::new(name).unwrap());
        cu!(cuModuleGetFunction(&raw mut handle, self.0, name.as_ptr())).unwrap();
        handle
    }

    /// Starts a one-dimensional launch. Each argument is the low bytes of a word.
    pub fn start(
        &self,
        name: &str,
        [blocks, threads, shared]: [u32; 3],
        stream: u64,
        arguments: &[u64],
    ) -> Result {
        let pointers: Vec<_> = arguments
            .iter()
            .map(std::ptr::from_ref)
            .chain([null()])
            .collect();
        cu!(cuLaunchKernel(
            self.function(name),
            blocks,
            1,
            1,
            threads,
            1,
            1,
            shared,
            stream,
            pointers.as_ptr(),
            null_mut::<c_void>()
        ))
    }

    pub fn run(&self, name: &str, blocks: u32, threads: u32, arguments: &[u64]) -> Result {
        self.start(name, [blocks, threads, 0], 0, arguments)?;
        cu!(cuCtxSynchronize())
    }
}

/// Has NVIDIA's assembler confirm that a test's PTX is legal.
#[track_caller]
pub fn assemble(ptx: &str) {
    let Some(ptxas) = outrigger_testkit::tool("ptxas") else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("test.ptx"), ptx).unwrap();
    let output = std::process::Command::new(ptxas)
        .current_dir(&folder)
        .args(["-arch=sm_90", "-O0", "test.ptx"])
        .output()
        .unwrap();
    let complaints = String::from_utf8_lossy(&output.stderr);
    let first_line = complaints
        .split("line ")
        .nth(1)
        .and_then(|rest| rest.split(';').next()?.parse::<usize>().ok());
    assert!(
        output.status.success(),
        "{complaints}{}",
        first_line
            .and_then(|line| ptx.lines().nth(line - 1))
            .unwrap_or_default()
    );
}

/// The PTX that nvcc makes of a file in `kernels/`.
pub fn nvcc(file: &str, flags: &[&str]) -> Option<String> {
    let (nvcc, folder) = (
        outrigger_testkit::tool("nvcc")?,
        tempfile::tempdir().unwrap(),
    );
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/sim/kernels")
        .join(file);
    outrigger_testkit::output(
        std::process::Command::new(nvcc)
            .current_dir(&folder)
            .args(["-ptx", "-arch=sm_90", "-o", "out.ptx"])
            .args(flags)
            .arg(source),
    );
    Some(std::fs::read_to_string(folder.path().join("out.ptx")).unwrap())
}
