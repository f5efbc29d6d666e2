//! Finds and opens LLVM.

use std::ffi::{c_char, c_uint};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use libloading::Library;

use crate::self_test;
use crate::sys::{self, Functions, llvm};

/// The major versions that Outrigger is tested with. A later one is used if it passes the self-test.
pub const KNOWN_VERSIONS: RangeInclusive<u32> = OLDEST..=23;
const OLDEST: u32 = 22;
const RUST: &str = env!("CARGO_PKG_RUST_VERSION");

/// Where to get a library, if the toolchain has its LLVM inside rustc.
const ELSEWHERE: &str = if cfg!(windows) {
    "install the LLVM that `rustc -vV` names, with `winget install LLVM.LLVM --version VERSION`, or set OUTRIGGER_LLVM to its LLVM-C.dll"
} else if cfg!(target_os = "macos") {
    "run `rustup update`, or `brew install llvm` and set OUTRIGGER_LLVM to its libLLVM.dylib"
} else {
    "set OUTRIGGER_LLVM to a libLLVM of its version"
};

static FUNCTIONS: OnceLock<Functions> = OnceLock::new();
static ON_FATAL_ERROR: OnceLock<fn(&str) -> !> = OnceLock::new();

/// A failure to open LLVM, or one that LLVM reported.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("the Rust toolchain in {0} has no LLVM library; {ELSEWHERE}")]
    Missing(PathBuf),
    #[error(
        "cannot use {0} as LLVM: {1}; set OUTRIGGER_LLVM to a libLLVM of your toolchain's version"
    )]
    Open(PathBuf, String),
    #[error("{0} is LLVM {1}, but Outrigger needs {OLDEST} or later; use Rust {RUST} or later")]
    TooOld(PathBuf, u32),
    #[error(
        "{0} is an LLVM {1} that this Outrigger would misread: {2}; update Outrigger, or use a toolchain that it \
         knows, such as Rust {RUST}"
    )]
    Differs(PathBuf, u32, String),
    #[error("{0}")]
    Reported(String),
}

/// The library that `OUTRIGGER_LLVM` names, or else the one in a Rust toolchain, or else the one of LLVM's
/// installer for Windows.
pub fn toolchain_library(sysroot: &Path) -> Result<PathBuf, Error> {
    if let Some(path) = std::env::var_os("OUTRIGGER_LLVM") {
        return Ok(path.into());
    }
    // `libLLVM-22-*.so` beside it is a linker script.
    let is_library = |name: &str| {
        name.starts_with("libLLVM.so.") || (name.starts_with("libLLVM") && name.ends_with(".dylib"))
    };
    let installed = || {
        let programs = PathBuf::from(std::env::var_os("ProgramFiles").filter(|_| cfg!(windows))?);
        Some(programs.join(r"LLVM\bin\LLVM-C.dll")).filter(|path| path.is_file())
    };
    std::fs::read_dir(sysroot.join("lib"))
        .into_iter()
        .flatten()
        .flatten()
        .find(|entry| entry.file_name().to_str().is_some_and(is_library))
        .map(|entry| entry.path())
        .or_else(installed)
        .ok_or_else(|| Error::Missing(sysroot.into()))
}

/// Opens LLVM for the rest of the process, tests it, and gives its major version. Later calls give the first one's result.
pub fn load(path: &Path) -> Result<u32, Error> {
    static RESULT: OnceLock<Result<u32, Error>> = OnceLock::new();
    RESULT.get_or_init(|| open(path)).clone()
}

fn open(path: &Path) -> Result<u32, Error> {
    let failed = |error: libloading::Error| Error::Open(path.into(), error.to_string());
    // SAFETY: LLVM's initialisers only register its options.
    let library = &*Box::leak(Box::new(unsafe { Library::new(path) }.map_err(failed)?));

    let [mut major, mut minor, mut patch] = [0; 3];
    // SAFETY: this is the function's signature in every version that has it.
    unsafe {
        type GetVersion = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);
        library
            .get::<GetVersion>(b"LLVMGetVersion")
            .map_err(failed)?(&mut major, &mut minor, &mut patch);
    }
    if major < OLDEST {
        return Err(Error::TooOld(path.into(), major));
    }

    for target in ["X86", "AArch64", "NVPTX", "AMDGPU"] {
        for part in [
            "TargetInfo",
            "Target",
            "TargetMC",
            "AsmPrinter",
            "AsmParser",
            "Disassembler",
        ] {
            let name = format!("LLVMInitialize{target}{part}");
            // SAFETY: these functions take and return nothing. A missing one shows when its target is asked for.
            unsafe {
                if let Ok(initialise) = library.get::<unsafe extern "C" fn()>(name.as_bytes()) {
                    initialise();
                }
            }
        }
    }
    let differs = |how: String| Error::Differs(path.into(), major, how);
    let functions =
        Functions::find(library).map_err(|name| differs(format!("it lacks `{name}`")))?;
    FUNCTIONS.get_or_init(|| functions);
    match &self_test::differences()[..] {
        [] => Ok(major),
        [only] => Err(differs(only.clone())),
        [first, others @ ..] => Err(differs(format!(
            "{first}, and {} more things differ",
            others.len()
        ))),
    }
}

/// Sets some of the options that `opt` and `llc` take, for the whole process. LLVM ignores those that it lacks.
///
/// No other thread may be using LLVM, and no option may be set twice.
pub fn set_options(options: &[&str]) {
    let words = std::iter::once(&"outrigger").chain(options);
    let words: Vec<_> = words.map(|word| sys::c_string(word)).collect();
    let starts: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
    llvm!(LLVMParseCommandLineOptions(
        starts.len() as i32,
        starts.as_ptr(),
        sys::UNNAMED
    ));
}

/// Has `report` called, on the failing thread, where LLVM would abort the process.
pub fn on_fatal_error(report: fn(&str) -> !) {
    extern "C" fn handler(reason: *const c_char) {
        if let Some(report) = ON_FATAL_ERROR.get() {
            report(&sys::c_text(reason));
        }
    }
    if ON_FATAL_ERROR.set(report).is_ok() {
        llvm!(LLVMInstallFatalErrorHandler(handler));
    }
}

pub fn functions() -> &'static Functions {
    FUNCTIONS
        .get()
        .expect("`load` comes before any use of LLVM")
}
