//! This executable as cargo's rustc wrapper, as its rustdoc, and as rustc's linker.
//!
//! The name that it is called by gives the role, and one environment variable holds the [`Settings`]. The rustc
//! wrapper has each crate of the program leave its bitcode, and the linker wrapper compiles the loops in it.

mod crash;
mod diagnostic;
pub mod export;
mod linker;
mod rustc;

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::SystemTime;
use std::{env, fs, io};

use anyhow::Context;
use outrigger_abi::manifest::Target;
use serde::{Deserialize, Serialize};

const RUSTC: &str = "outrigger-rustc";
const RUSTDOC: &str = "outrigger-rustdoc";
/// rustc takes a linker of this name for a C compiler.
const LINKER: &str = "outrigger-cc";
const SETTINGS: &str = "OUTRIGGER_INTERNAL_SETTINGS";

/// All that a build's device code depends on besides the program. Cargo links again when any of it changes.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub targets: Vec<Target>,
    /// The time makes each build with a dump a new one.
    pub dump: Option<(PathBuf, SystemTime)>,
    /// Where exported kernels go. The time is as for a dump.
    pub export: Option<(PathBuf, SystemTime)>,
    /// See [`identity`].
    pub tool: String,
    /// The build's target folder.
    pub folder: PathBuf,
    pub workspace: PathBuf,
    pub toolchain: Toolchain,
}

/// The user's tools.
#[derive(Serialize, Deserialize)]
pub struct Toolchain {
    pub host: String,
    pub sysroot: PathBuf,
    pub llvm: PathBuf,
    pub rustc_wrapper: Option<PathBuf>,
    pub rustdoc: PathBuf,
}

/// Plays the role that the process's name gives, if it gives one.
pub fn run(arguments: &[OsString]) -> Option<anyhow::Result<ExitCode>> {
    let (name, arguments) = arguments.split_first()?;
    let role = match Path::new(name).file_name()?.to_str()? {
        RUSTC => rustc::wrap_rustc,
        RUSTDOC => rustc::wrap_rustdoc,
        LINKER => linker::link,
        _ => return None,
    };
    let text = env::var(SETTINGS).context("only `cargo outrigger` can run this");
    Some(text.and_then(|text| role(&serde_json::from_str(&text)?, arguments)))
}

/// Tells this build of the tool from any other.
pub fn identity() -> anyhow::Result<String> {
    let (path, mut hasher) = (env::current_exe()?, DefaultHasher::new());
    let file = fs::metadata(&path)?;
    (path, file.len(), file.modified()?).hash(&mut hasher);
    Ok(format!("{:016x}", hasher.finish()))
}

/// Has a cargo command use the wrappers. They go into its configuration, which the programs that it runs do not
/// inherit.
pub fn install(settings: &Settings, cargo: &mut Command) -> anyhow::Result<()> {
    for role in [RUSTC, RUSTDOC, LINKER] {
        let link = settings.wrapper(role);
        let made = fs::create_dir_all(link.parent().expect("it lies in a folder"))
            .and_then(|()| std::os::unix::fs::symlink(env::current_exe()?, &link));
        made.or_else(|error| {
            if error.kind() == io::ErrorKind::AlreadyExists {
                Ok(())
            } else {
                Err(error)
            }
        })
        .with_context(|| format!("cannot create {}", link.display()))?;
    }
    for (key, variable, role) in [
        ("rustc-wrapper", "RUSTC_WRAPPER", RUSTC),
        ("rustdoc", "RUSTDOC", RUSTDOC),
    ] {
        // A JSON string is a TOML string too.
        let path = serde_json::to_string(&settings.wrapper(role))?;
        cargo
            .env_remove(variable)
            .arg("--config")
            .arg(format!("build.{key}={path}"));
    }
    cargo.env(SETTINGS, serde_json::to_string(settings)?);
    Ok(())
}

impl Settings {
    fn wrapper(&self, role: &str) -> PathBuf {
        self.folder.join("wrappers").join(&self.tool).join(role)
    }
}

fn exit_code(status: std::process::ExitStatus) -> ExitCode {
    status
        .code()
        .map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}
