//! `outrigger explore`: serves source, host code and device code side by side.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use outrigger_explore::Settings;
use outrigger_explore::explorer::{Explorer, Options};

use super::escape::harmless;

/// See source, host code and device code side by side in a browser
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger explore -- --release --example photo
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
            port,
            arguments,
        } = self;
        let options = Options {
            path,
            compiler,
            arguments,
            sources,
            port: port.unwrap_or(0),
        };
        let explorer = Settings::load(config.as_deref())
            .and_then(|settings| Explorer::open(options, settings));
        let explorer = explorer.map_err(|error| harmless(&error))?;
        println!("{}", explorer.url());
        eprintln!("Open that address in a browser. Ctrl-C stops the explorer.");
        explorer.serve().map(|()| ExitCode::SUCCESS)
    }
}
