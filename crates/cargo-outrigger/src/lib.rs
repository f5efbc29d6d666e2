//! Outrigger's command line. Internal: only the commands, their flags and their JSON are public.

mod commands;

use std::process::ExitCode;

use clap::Parser;

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    // Cargo passes the name of its subcommand first.
    if arguments.get(1).is_some_and(|first| first == "outrigger") {
        arguments.remove(1);
    }
    commands::Command::parse_from(arguments)
        .run()
        .unwrap_or_else(|error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        })
}
