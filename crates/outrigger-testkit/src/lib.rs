//! What Outrigger's own tests share. Internal.

use std::io::Write;
use std::path::PathBuf;

/// Finds an outside tool on `PATH`, or [skips](skip) the test and returns `None`.
pub fn tool(name: &str) -> Option<PathBuf> {
    let path = which::which(name).ok();
    if path.is_none() {
        skip(&format!("`{name}` is not on PATH (see .ci/tools)"));
    }
    path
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
