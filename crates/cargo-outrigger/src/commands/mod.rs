//! The commands, one file each.

mod extract;
mod inspect;

use std::process::ExitCode;

/// Runs ordinary Rust closures on GPUs and SIMD CPUs.
#[derive(clap::Parser)]
#[command(name = "outrigger", version)]
pub enum Command {
    Inspect(inspect::Inspect),
    Extract(extract::Extract),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Inspect(command) => command.run(),
            Self::Extract(command) => command.run(),
        }
    }
}
