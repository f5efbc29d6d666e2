//! What Outrigger's own tests share. Internal.

mod layers;

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

pub use layers::assert_layers;

/// Finds an outside tool on `PATH`, or [skips](skip) the test and returns `None`.
pub fn tool(name: &str) -> Option<PathBuf> {
    let path = which::which(name).ok();
    if path.is_none() {
        skip(&format!("`{name}` is not on PATH (see .ci/tools)"));
    }
    path
}

/// Gives the standard output of a command that must succeed.
#[track_caller]
pub fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().expect("the command starts");
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{command:?}: {}\n{complaints}",
        output.status
    );
    output.stdout
}

/// The folder of the toolchain that runs the tests.
pub fn sysroot() -> PathBuf {
    let printed = output(Command::new("rustc").arg("--print=sysroot"));
    String::from_utf8(printed).unwrap().trim_end().into()
}

/// Says that the current test is skipped, and why.
///
/// # Panics
///
/// If `OUTRIGGER_NO_SKIP` is set, as it is in CI.
pub fn skip(reason: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    assert!(
        std::env::var_os("OUTRIGGER_NO_SKIP").is_none(),
        "{test} may not be skipped, but {reason}"
    );
    // Unlike `eprintln!`, this passes the test harness's capture.
    let _ = writeln!(std::io::stderr(), "skipped {test}: {reason}");
}
