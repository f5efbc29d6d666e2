//! Reads code in a second process of this program.
//!
//! LLVM aborts or crashes on some corrupt input, and a crafted C++ symbol keeps a thread of the demangler busy for as
//! long as its process lives. The explorer has to outlive both.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Reader;
use crate::code::Code;
use crate::listing::{Extent, Listing};
use crate::process::{self, Scratch};

/// The hidden command that must lead to [`work`], with the folder that follows it.
pub const WORKER_COMMAND: &str = "internal-read";

const TIME_LIMIT: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
enum Job {
    List(Reader, Extent),
    Demangle(Vec<String>),
}

pub(super) fn list(reader: Reader, code: &Code, extent: &Extent) -> Result<Listing> {
    let answer = ask::<Result<Listing, String>>(&Job::List(reader, extent.clone()), &code.bytes);
    let (listing, warnings) = answer.with_context(|| {
        let kind = &code.kind;
        format!("this {kind} may be corrupt or too new, and a device compiler may do better")
    })?;
    let mut listing = listing.map_err(anyhow::Error::msg)?;
    // LLVM warns on standard error, as of a processor that it does not know.
    listing.notes.extend(warnings.lines().map(str::to_owned));
    Ok(listing)
}

/// The source-level names of those `symbols` that are mangled.
pub fn demangle(symbols: Vec<String>) -> Result<HashMap<String, String>> {
    Ok(ask(&Job::Demangle(symbols), &[])?.0)
}

/// The answer to a job, and what the worker printed on standard error.
fn ask<T: DeserializeOwned>(job: &Job, code: &[u8]) -> Result<(T, String)> {
    let scratch = Scratch::new()?;
    std::fs::write(scratch.path().join("code"), code)?;
    std::fs::write(scratch.path().join("job"), serde_json::to_vec(job)?)?;
    let mut command = Command::new(std::env::current_exe()?);
    let finished = process::run(command.arg(WORKER_COMMAND).arg(scratch.path()), TIME_LIMIT)?;
    if let Some(failure) = &finished.failure {
        bail!("the reader {failure}\n{}", finished.complaints());
    }
    let answer = serde_json::from_slice(&finished.stdout()?)?;
    Ok((answer, finished.complaints()))
}

/// The second process: does the job in `folder`, and prints its answer as JSON.
pub fn work(folder: &Path) -> Result<()> {
    #[cfg(target_os = "linux")]
    {
        // A corrupt length in bitcode can ask for all the memory there is.
        let limit = libc::rlimit {
            rlim_cur: 16 << 30,
            rlim_max: 16 << 30,
        };
        // SAFETY: the call only reads `limit`.
        unsafe { libc::setrlimit(libc::RLIMIT_DATA, &limit) };
    }
    let answer = match serde_json::from_slice(&std::fs::read(folder.join("job"))?)? {
        Job::List(reader, extent) => {
            let listing = super::read_here(reader, &std::fs::read(folder.join("code"))?, &extent);
            serde_json::to_vec(&listing.map_err(|error| format!("{error:#}")))?
        }
        Job::Demangle(symbols) => serde_json::to_vec(&outrigger_bundle::demangle(
            symbols.iter().map(String::as_str),
        ))?,
    };
    Ok(std::io::stdout().write_all(&answer)?)
}
