//! What the tool asks of the operating system that it runs on. That need not be the one that it builds for.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod own;

use std::ffi::OsStr;
use std::process::{Command, ExitCode};

use anyhow::Context;

pub use self::own::{
    ARGUMENT_BYTES, alias, end_at_once, exit_code, on_crash, open_unnoticed, processor_time,
};

/// Runs a command in place of this process.
pub fn replace_process(command: &mut Command) -> anyhow::Result<ExitCode> {
    own::replace_process(command)
        .with_context(|| format!("cannot run `{}`", command.get_program().display()))
}

/// What follows a text at the start of an argument.
pub fn after<'a>(word: &'a OsStr, start: &str) -> Option<&'a OsStr> {
    let rest = word.as_encoded_bytes().strip_prefix(start.as_bytes())?;
    // SAFETY: these bytes may be split just after any UTF-8 text in them.
    Some(unsafe { OsStr::from_encoded_bytes_unchecked(rest) })
}
