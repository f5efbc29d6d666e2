//! The commands, one file each.

use std::process::ExitCode;

/// Runs ordinary Rust closures on GPUs and SIMD CPUs.
#[derive(clap::Parser)]
#[command(name = "outrigger", version)]
pub enum Command {}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {}
    }
}
