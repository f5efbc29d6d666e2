//! The simulator as `libcuda.so.1`, in a program that `outrigger sim` started.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::io::Write;
use std::process::{Command, Stdio};
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{env, fs, process};

use super::context::Context;
use super::ffi::Text;
use super::launch::{LAUNCHES, refuse};
use super::missing::FOREIGN_RUNTIME;
use super::work::IS_EXITING;
use super::{EXECUTABLE_VARIABLE, REPORTS_VARIABLE, handles};
use crate::profile;
use crate::status::Failure;

pub use super::missing::symbol as missing;

/// How long an exiting program's kernels may go on. They may be waiting for it, so there has to be a limit.
const GRACE: Duration = Duration::from_secs(10);

/// The process that started the simulator. A fork of it has none of its threads.
static PROCESS: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    safe fn atexit(callback: extern "C" fn()) -> c_int;
}

pub fn initialise() {
    extern "C" fn finish() {
        if PROCESS.load(Relaxed) != process::id() {
            return;
        }
        // Such programs seldom look at what a launch returns.
        if FOREIGN_RUNTIME.is_completed() && LAUNCHES.load(Relaxed) == 1 {
            refuse("the program uses NVIDIA's runtime library, so none of its kernels ran".into());
        }
        IS_EXITING.store(true, Relaxed);
        let deadline = Instant::now() + GRACE;
        for context in handles::all::<Context>() {
            if !context
                .schedule
                .wait_until(&context.schedule.all_work(), Some(deadline))
            {
                say(
                    "the program exited while kernels were running, so they were not checked to their end",
                );
            }
        }
        IS_EXITING.store(false, Relaxed);
        profile::flush_all();
    }
    PROCESS.store(process::id(), Relaxed);
    record("");
    atexit(finish);
}

thread_local! {
    static CALLER: Cell<Option<NonNull<c_char>>> = const { Cell::new(None) };
}

/// How our runtime library has messages name its own function, until it passes null. An empty name silences them.
#[unsafe(no_mangle)]
extern "C" fn outrigger_sim_caller(name: Option<NonNull<c_char>>) {
    CALLER.set(name);
}

/// How our runtime library says that it could not run something.
#[unsafe(no_mangle)]
extern "C" fn outrigger_sim_refuse(text: Text) {
    refuse(text.get().unwrap_or_default().into());
}

/// A C++ name as its source has it, if the program has C++'s library to ask.
#[cfg(unix)]
fn demangle(name: &str) -> Option<String> {
    /// A template's name may run to pages.
    const LONGEST_NAME: usize = 200;
    type Demangler = unsafe extern "C" fn(*const c_char, usize, usize, *mut c_int) -> *mut c_char;
    unsafe extern "C" {
        fn dlsym(library: usize, name: *const c_char) -> Option<Demangler>;
        fn free(text: *mut c_char);
    }
    let name = std::ffi::CString::new(name)
        .ok()
        .filter(|_| name.starts_with("_Z"))?;
    // SAFETY: the function has that signature, and gives null or a C string from `malloc`.
    unsafe {
        let text = NonNull::new(dlsym(0, c"__cxa_demangle".as_ptr())?(
            name.as_ptr(),
            0,
            0,
            &mut 0,
        ))?
        .as_ptr();
        let plain = CStr::from_ptr(text).to_string_lossy().into_owned();
        free(text);
        Some(match plain.char_indices().nth(LONGEST_NAME) {
            Some((end, _)) => format!("{}...", &plain[..end]),
            None => plain,
        })
    }
}

#[cfg(not(unix))]
fn demangle(_name: &str) -> Option<String> {
    None
}

fn readable(text: &str) -> String {
    let pieces = text
        .split('`')
        .map(|piece| demangle(piece).unwrap_or_else(|| piece.into()));
    format!("outrigger sim: {}\n", Vec::from_iter(pieces).join("`"))
}

pub fn say(text: &str) {
    let _ = std::io::stderr().write_all(readable(text).as_bytes());
}

/// Adds to the file from which `outrigger sim` learns how the run went.
fn record(text: &str) {
    if let Some(path) = env::var_os(REPORTS_VARIABLE) {
        let file = fs::OpenOptions::new().create(true).append(true).open(path);
        let _ = file.and_then(|mut file| file.write_all(text.as_bytes()));
    }
}

pub fn check_failed(failure: &Failure) {
    say(&failure.text);
    record(&format!(
        "{} {}\0",
        super::error_stream(),
        readable(&failure.text).replace('\0', "")
    ));
}

pub fn call_failed(function: &str, failure: &Failure) {
    if !failure.is_report {
        let caller = CALLER.get().and_then(|name| {
            // SAFETY: our runtime library passes a constant C string.
            unsafe { CStr::from_ptr(name.as_ptr()) }.to_str().ok()
        });
        if caller != Some("") {
            say(&format!("{}: {}", caller.unwrap_or(function), failure.text));
        }
    }
}

/// This library has no decompressor of its own, so it asks the executable that carries it.
pub fn ptx_in_fatbin(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let executable = env::var_os(EXECUTABLE_VARIABLE)
        .ok_or("fatbins can only be loaded under `outrigger sim`")?;
    let run = || {
        let mut child = Command::new(&executable)
            .args(["sim", "--unpack-fatbin"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        // The child reads all of its input before it writes.
        child
            .stdin
            .take()
            .map_or(Ok(()), |mut input| input.write_all(bytes))?;
        child.wait_with_output()
    };
    match run() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr)
            .trim_start_matches("error: ")
            .trim_end()
            .into()),
        Err(error) => Err(format!(
            "cannot run {} to unpack a fatbin: {error}",
            executable.display()
        )),
    }
}
