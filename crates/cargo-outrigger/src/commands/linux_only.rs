//! The commands that need Linux, on other systems.

use std::ffi::OsString;
use std::process::ExitCode;

/// Why they do.
pub const WHOLE_PROGRAMS: &str = "the loader makes a whole program's calls as Linux's own, so it needs Linux; use WSL or a container";
const SIMULATOR: &str = "`outrigger sim` needs Linux with glibc; use a container, or OUTRIGGER_DEVICE=sim for an Outrigger program";

/// Run a whole program on a GPU. It needs Linux
#[derive(clap::Args)]
pub struct Exec {
    #[arg(hide = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

/// Run a CUDA program on the CPU. It needs Linux
#[derive(clap::Args)]
pub struct Sim {
    #[arg(hide = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl Exec {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        anyhow::bail!(WHOLE_PROGRAMS)
    }
}

impl Sim {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        anyhow::bail!(SIMULATOR)
    }
}
