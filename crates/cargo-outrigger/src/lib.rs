//! Outrigger's command line. Internal: only the commands, their flags and their JSON are public.

mod commands;
mod system;
mod wrappers;

use std::process::ExitCode;

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    wrappers::run(&arguments)
        .unwrap_or_else(|| commands::run(arguments))
        .unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        })
}
