//! The simulator as `libcuda.so.1`, in a program that `outrigger sim` started.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use super::launch::LAUNCHES;
use super::missing::USES_RUNTIME;
use super::{EXECUTABLE_VARIABLE, REPORTS_VARIABLE, context};
use crate::status::{Failure, Status};

pub use super::missing::symbol as missing;

/// How long an exiting program's kernels may go on. They may be waiting for it, so there has to be a limit.
const GRACE: Duration = Duration::from_secs(10);

unsafe extern "C" {
    safe fn atexit(callback: extern "C" fn()) -> std::ffi::c_int;
}

pub fn initialise() {
    extern "C" fn finish() {
        // Such programs seldom look at what a launch returns.
        if USES_RUNTIME.load(Relaxed) && LAUNCHES.load(Relaxed) == 1 {
            let text = "the program uses NVIDIA's runtime library, so none of its kernels ran";
            check_failed(&Failure::new(Status::NOT_SUPPORTED, text));
        }
        let start = Instant::now();
        while !context::all_idle() && start.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(1));
        }
        if !context::all_idle() {
            say(
                "the program exited while kernels were running, so they were not checked to their end",
            );
        }
    }
    record("");
    atexit(finish);
}

fn say(text: &str) {
    let _ = std::io::stderr().write_all(format!("outrigger sim: {text}\n").as_bytes());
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
    record(&format!("{}\n", failure.status.0));
}

pub fn call_failed(function: &str, failure: &Failure) {
    if !failure.is_report {
        say(&format!("{function}: {}", failure.text));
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
