//! `outrigger explore`: serves source, host code and device code side by side.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use outrigger_explore::Settings;
use outrigger_explore::explorer::{Explorer, Options, Text};

use super::escape::{for_terminal, harmless};

/// See source, host code and device code side by side in a browser
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger explore -- --release --example photo
  outrigger explore --text -- --release --example photo
  outrigger explore saxpy.cu -- -arch=sm_90
  outrigger explore build/libkernels.so --sources .")]
pub struct Explore {
    /// A cargo project, a binary, or a CUDA, HIP, OpenMP or SYCL source file
    #[arg(default_value = ".")]
    path: PathBuf,
    /// The source compiler for a source file [default: the one that suits it]
    #[arg(long, value_name = "NAME")]
    compiler: Option<String>,
    /// Show source files from this folder [default: the one that holds PATH]
    #[arg(long, value_name = "DIR")]
    sources: Option<PathBuf>,
    /// Read compilers from this TOML file, besides your own settings
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Show each loop's counts from this file, which `outrigger sim --profile-json` writes
    #[arg(long, value_name = "FILE")]
    profile: Option<PathBuf>,
    /// Count registers for this NVIDIA architecture, such as sm_90 [default: the first variant of ptxas]
    #[arg(long)]
    arch: Option<String>,
    /// Print why each loop is as fast as it is, instead of serving the page
    #[arg(long, conflicts_with = "port")]
    text: bool,
    /// Listen on this port of 127.0.0.1 [default: a free one]
    #[arg(long)]
    port: Option<u16>,
    /// Arguments for `cargo outrigger build`, or for the source compiler
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

impl Explore {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let Self {
            path,
            compiler,
            sources,
            config,
            profile,
            arch,
            text,
            port,
            arguments,
        } = self;
        let options = Options {
            path,
            compiler,
            arguments,
            sources,
            profile,
            arch,
        };
        let settings = Settings::load(config.as_deref()).map_err(|error| harmless(&error))?;
        if text {
            return print(Text::of(options, settings).map_err(|error| harmless(&error))?);
        }
        let explorer = Explorer::open(options, settings, port.unwrap_or(0));
        let explorer = explorer.map_err(|error| harmless(&error))?;
        println!("{}", explorer.url());
        eprintln!("Open that address in a browser. Ctrl-C stops the explorer.");
        explorer.serve().map(|()| ExitCode::SUCCESS)
    }
}

fn print(Text { lines, warnings }: Text) -> anyhow::Result<ExitCode> {
    let mut out = io::stdout().lock();
    let printed = lines
        .iter()
        .try_for_each(|line| writeln!(out, "{}", for_terminal(line)));
    for warning in &warnings {
        eprintln!("warning: {}", for_terminal(warning));
    }
    match printed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ if lines.is_empty() => Ok(ExitCode::FAILURE),
        _ => Ok(ExitCode::SUCCESS),
    }
}
