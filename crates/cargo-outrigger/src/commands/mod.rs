//! The commands, one file each, and the two pieces that several share: [`selection`] and [`escape`].

mod build;
mod completions;
mod devices;
mod disasm;
mod doctor;
mod escape;
#[cfg(target_os = "linux")]
mod exec;
mod explore;
mod extract;
mod inspect;
#[cfg(not(target_os = "linux"))]
mod linux_only;
mod selection;
#[cfg(target_os = "linux")]
mod sim;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

#[cfg(not(target_os = "linux"))]
use self::{linux_only as exec, linux_only as sim};

/// Runs ordinary Rust closures on GPUs and SIMD CPUs.
#[derive(Parser)]
#[command(name = "outrigger", version)]
#[command(after_help = "Examples:
  cargo outrigger run --release
  outrigger inspect libkernels.so")]
enum Command {
    #[command(flatten)]
    Cargo(build::Cargo),
    Wrap(build::Wrap),
    Devices(devices::Devices),
    Doctor(doctor::Doctor),
    #[command(name = "exec")]
    Exec(exec::Exec),
    Sim(sim::Sim),
    Inspect(inspect::Inspect),
    Extract(extract::Extract),
    Disasm(disasm::Disasm),
    Explore(explore::Explore),
    Completions(completions::Completions),
    #[command(name = outrigger_explore::WORKER_COMMAND, hide = true)]
    Read {
        folder: std::path::PathBuf,
    },
}

pub fn run(mut arguments: Vec<OsString>) -> anyhow::Result<ExitCode> {
    // Cargo passes the name of its subcommand first.
    if arguments.get(1).is_some_and(|first| first == "outrigger") {
        arguments.remove(1);
    }
    #[cfg(target_os = "linux")]
    exec::run_if_asked(&arguments);
    let for_cargo = build::take_cargo_arguments(&mut arguments);
    match Command::parse_from(arguments) {
        Command::Cargo(command) => command.run(for_cargo),
        Command::Wrap(command) => command.run(),
        Command::Devices(command) => command.run(),
        Command::Doctor(command) => command.run(),
        Command::Exec(command) => command.run(),
        Command::Sim(command) => command.run(),
        Command::Inspect(command) => command.run(),
        Command::Extract(command) => command.run(),
        Command::Disasm(command) => command.run(),
        Command::Explore(command) => command.run(),
        Command::Completions(command) => command.run(Command::command()),
        Command::Read { folder } => disasm::work(&folder),
    }
}
