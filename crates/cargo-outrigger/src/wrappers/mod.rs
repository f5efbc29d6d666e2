//! This executable as cargo's rustc wrapper, as its rustdoc, and as rustc's linker.
//!
//! The name that it is called by gives the role, and one environment variable holds the [`Settings`]. The rustc
//! wrapper has each crate of the program leave its bitcode, and the linker wrapper compiles the loops in it.

mod argument_files;
mod crash;
mod crates;
mod diagnostic;
pub mod export;
mod linker;
mod optimiser;
mod release;
mod rustc;
mod whole_program;

use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::SystemTime;
use std::{env, fs, io};

use anyhow::Context;
use outrigger_abi::manifest::Target;
use outrigger_compiler::Platform;
use serde::{Deserialize, Serialize};

use crate::system;

const RUSTC: &str = "outrigger-rustc";
const RUSTDOC: &str = "outrigger-rustdoc";
/// This name tells rustc nothing, so it speaks as to the target's usual linker.
const LINKER: &str = "outrigger-cc";
/// What gcc runs to link.
const COLLECTOR: &str = "collect2";
const SETTINGS: &str = "OUTRIGGER_INTERNAL_SETTINGS";

/// All that a build's device code depends on besides the program. Cargo links again when any of it changes.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    /// The targets of rustc's that the program is built for.
    pub triples: Vec<String>,
    pub targets: Vec<Target>,
    pub amd_chips: Vec<String>,
    pub cpu_levels: Option<Vec<String>>,
    /// Whether a loop that a GPU may be unable to finish is an error.
    pub is_strict: bool,
    /// The time makes each build with a dump a new one.
    pub dump: Option<(PathBuf, SystemTime)>,
    /// Where exported kernels go. The time is as for a dump.
    pub export: Option<(PathBuf, SystemTime)>,
    /// For `--whole-program`, the libraries of the device crate.
    pub whole_program: Option<Vec<PathBuf>>,
    /// See [`identity`].
    pub tool: String,
    /// The build's target folder.
    pub folder: PathBuf,
    /// Where cargo keeps its intermediate files. It is the target folder, unless the user has set `build.build-dir`.
    pub intermediates: PathBuf,
    pub workspace: PathBuf,
    pub toolchain: Toolchain,
}

/// The user's tools.
#[derive(Serialize, Deserialize)]
pub struct Toolchain {
    pub host: String,
    pub sysroot: PathBuf,
    pub llvm: PathBuf,
    /// Whether that library is of a later major version than rustc's own.
    pub llvm_is_newer: bool,
    pub rustc_wrapper: Option<PathBuf>,
    pub rustdoc: PathBuf,
}

/// Plays the role that the process's name gives, if it gives one.
pub fn run(arguments: &[OsString]) -> Option<anyhow::Result<ExitCode>> {
    let (name, arguments) = arguments.split_first()?;
    let role = match Path::new(name).file_stem()?.to_str()? {
        RUSTC => rustc::wrap_rustc,
        RUSTDOC => rustc::wrap_rustdoc,
        LINKER => linker::link,
        COLLECTOR => linker::collect,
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

/// Whether a program is one of the wrappers, as in a build that another one has started.
pub fn is_wrapper(program: &Path) -> bool {
    program
        .file_stem()
        .is_some_and(|name| name == RUSTC || name == RUSTDOC)
}

/// Has a cargo command use the wrappers. They go into its configuration, which the programs that it runs do not
/// inherit.
pub fn install(settings: &Settings, cargo: &mut Command) -> anyhow::Result<()> {
    prepare(settings, cargo)?;
    let mut values = vec![
        ("rustc-wrapper", settings.wrapper(RUSTC)),
        ("rustdoc", settings.wrapper(RUSTDOC)),
    ];
    if settings.intermediates != settings.folder {
        values.push(("build-dir", settings.intermediates.clone()));
    }
    for (key, path) in values {
        // A JSON string is a TOML string too.
        let path = serde_json::to_string(&path)?;
        cargo.arg("--config").arg(format!("build.{key}={path}"));
    }
    cargo.env_remove("RUSTC_WRAPPER").env_remove("RUSTDOC");
    Ok(())
}

/// Has each cargo that a command runs use the wrappers.
pub fn install_in_environment(settings: &Settings, command: &mut Command) -> anyhow::Result<()> {
    let [triple] = &settings.triples[..] else {
        anyhow::bail!("`wrap` builds for one target at a time; choose one with `--target`");
    };
    prepare(settings, command)?;
    command
        .env("RUSTC_WRAPPER", settings.wrapper(RUSTC))
        .env("RUSTDOC", settings.wrapper(RUSTDOC))
        .env("CARGO_BUILD_TARGET", triple)
        .env("CARGO_TARGET_DIR", &settings.folder)
        // Cargo would take a plain build's crates for ours if the command chose a target folder that holds some.
        .env("CARGO_BUILD_BUILD_DIR", &settings.intermediates);
    Ok(())
}

/// Creates the wrappers, and tells them what they need to know.
fn prepare(settings: &Settings, build: &mut Command) -> anyhow::Result<()> {
    for role in [RUSTC, RUSTDOC, LINKER, COLLECTOR] {
        let link = settings.wrapper(role);
        let made = fs::create_dir_all(link.parent().expect("it lies in a folder"))
            .and_then(|()| system::alias(&link));
        made.or_else(|error| {
            if error.kind() == io::ErrorKind::AlreadyExists {
                Ok(())
            } else {
                Err(error)
            }
        })
        .with_context(|| format!("cannot create {}", link.display()))?;
    }
    release::announce(build);
    build.env(SETTINGS, serde_json::to_string(settings)?);
    Ok(())
}

impl Toolchain {
    /// The folder of its linkers.
    pub fn tools(&self) -> PathBuf {
        self.sysroot
            .join("lib/rustlib")
            .join(&self.host)
            .join("bin")
    }

    pub fn lld(&self) -> PathBuf {
        self.tools()
            .join("rust-lld")
            .with_extension(env::consts::EXE_EXTENSION)
    }
}

/// Fails unless device code can be built for a target of rustc's.
pub fn platform(triple: &str) -> anyhow::Result<Platform> {
    Platform::of(triple).with_context(|| {
        format!(
            "cannot build device code for `{triple}`, but only for Linux, Windows and macOS on x86-64 and aarch64; \
             build with plain cargo for the `host` device alone"
        )
    })
}

impl Settings {
    /// Cargo remembers rustc's answers for each wrapper's path, so wrappers that answer differently lie apart.
    fn wrapper(&self, role: &str) -> PathBuf {
        let family = if self.needs_wgpu() {
            "wrappers-wgpu"
        } else {
            "wrappers"
        };
        let mut hasher = DefaultHasher::new();
        (&self.tool, &self.triples).hash(&mut hasher);
        let folder = self
            .folder
            .join(family)
            .join(format!("{:016x}", hasher.finish()));
        folder.join(role).with_extension(env::consts::EXE_EXTENSION)
    }

    fn needs_wgpu(&self) -> bool {
        self.targets.contains(&Target::Wgpu)
    }
}
