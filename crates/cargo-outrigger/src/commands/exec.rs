//! `outrigger exec`: runs a whole program on a GPU, with the command line of LLVM's `llvm-gpu-loader`.

mod images;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use clap::{Arg, Parser, value_parser};
use outrigger_loader::{self as loader, Ending, Options};
use outrigger_runtime::size;

/// The names that LLVM's loader goes by.
const ALIASES: [&str; 3] = ["llvm-gpu-loader", "nvptx-loader", "amdhsa-loader"];
/// The status of a program that did not end by itself. As with `env` and `timeout`, few programs use it themselves.
const FAILURE: i32 = 125;

/// Run a whole program on a GPU: C built on LLVM's GPU libc, or Rust built with --whole-program
#[derive(Parser)]
#[command(
    name = "outrigger exec",
    version,
    args_override_self = true,
    after_help = "The status is the program's, or 125 if the loader could not run it to its end.

Examples:
  outrigger exec --threads 64 --blocks 4 ./test.cubin
  outrigger exec --device sim ./wc README.md"
)]
pub struct Exec {
    /// The device [default: OUTRIGGER_DEVICE, or else the first GPU that can run the image]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// The threads of each block
    #[arg(long, visible_alias = "threads", value_name = "N", default_value_t = 1, value_parser = extent())]
    threads_x: u32,
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = extent())]
    threads_y: u32,
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = extent())]
    threads_z: u32,
    /// The blocks of the grid
    #[arg(long, visible_alias = "blocks", value_name = "N", default_value_t = 1, value_parser = extent())]
    blocks_x: u32,
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = extent())]
    blocks_y: u32,
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = extent())]
    blocks_z: u32,
    /// Each thread's stack, such as 64K [default: OUTRIGGER_STACK, or else what suits the device]
    #[arg(long, value_name = "BYTES", value_parser = size::parse)]
    stack_size: Option<usize>,
    /// The heap, such as 2G [default: OUTRIGGER_HEAP, or else what suits the device]
    #[arg(long, value_name = "BYTES", value_parser = size::parse)]
    heap_size: Option<usize>,
    /// Let a C program run commands with `system`
    #[arg(long)]
    allow_system: bool,
    /// Print how many registers each kernel uses
    #[arg(long)]
    print_resource_usage: bool,
    /// PTX, a cubin, an hsaco or a fat binary of those (`-` reads it from standard input), and the program's arguments
    #[arg(required = true, value_names = ["IMAGE", "ARGS"], num_args = 1..)]
    command: Vec<OsString>,
}

fn extent() -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..)
}

/// Runs the loader and ends the process, if that is what its name or its first argument asks for.
pub fn run_if_asked(arguments: &[OsString]) {
    let own = match arguments {
        [name, own @ ..] if ALIASES.iter().any(|alias| Path::new(name).ends_with(alias)) => own,
        [_, command, own @ ..] if command == "exec" => own,
        _ => return,
    };
    match Exec::try_parse_from(in_claps_style(own)) {
        Ok(exec) => exec.run(),
        Err(error) => {
            // Nobody is left to tell.
            let _ = error.print();
            std::process::exit(if error.use_stderr() { FAILURE } else { 0 })
        }
    }
}

/// LLVM's flags may have one dash, and all that follows the image is the program's.
fn in_claps_style(words: &[OsString]) -> Vec<OsString> {
    let command = <Exec as clap::CommandFactory>::command();
    let (mut styled, mut rest) = (vec![OsString::from(command.get_name())], words);
    while let [word, after @ ..] = rest
        && let [b'-', b'-', name @ ..] | [b'-', name @ ..] = word.as_bytes()
        && word != "-"
    {
        rest = after;
        match name {
            [] => break,
            [_] => styled.push(word.clone()),
            _ => styled.push(OsString::from_iter([
                "--".as_ref(),
                std::ffi::OsStr::from_bytes(name),
            ])),
        }
        let is_named = |flag: &&Arg| {
            let names = flag.get_long_and_visible_aliases().unwrap_or_default();
            names.iter().any(|long| long.as_bytes() == name)
        };
        let flag = command.get_arguments().find(is_named);
        if flag.is_some_and(|flag| flag.get_action().takes_values()) {
            styled.extend(rest.split_off_first().cloned());
        }
    }
    [&styled, &["--".into()][..], rest].concat()
}

impl Exec {
    pub fn run(self) -> ! {
        // A report must not end the process with another status, even if standard error is closed.
        let report = |text: String| drop(writeln!(std::io::stderr(), "outrigger exec: {text}"));
        let status = match self.execute() {
            Ok(Ending::Exit(status)) => status,
            Ok(Ending::Abort(cause)) => {
                cause
                    .into_iter()
                    .for_each(|cause| report(format!("note: {cause}")));
                std::process::abort()
            }
            Err(error) => {
                report(format!("error: {error:#}"));
                FAILURE
            }
        };
        // `exit` would have the driver wait for a kernel that still runs.
        crate::system::end_at_once(status)
    }

    fn execute(self) -> anyhow::Result<Ending> {
        let images = images::read(Path::new(&self.command[0]))?;
        let (device, image) = loader::choose(&loader::devices(self.device.as_deref())?, &images)?;
        let options = Options {
            arguments: self.command,
            blocks: [self.blocks_x, self.blocks_y, self.blocks_z],
            threads: [self.threads_x, self.threads_y, self.threads_z],
            stack: self.stack_size,
            heap: self.heap_size,
            allows_system: self.allow_system,
            prints_resource_usage: self.print_resource_usage,
        };
        Ok(loader::run(device, image, &options)?)
    }
}
