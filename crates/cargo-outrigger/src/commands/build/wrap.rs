//! `cargo outrigger wrap`: device code for tools that run cargo themselves.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use super::{CargoArguments, Flags};
use crate::wrappers;

/// Runs another build tool, such as maturin or cargo-nextest, so that what it builds has device code.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  cargo outrigger wrap -- maturin build --release
  cargo outrigger wrap --devices cpu -- cargo nextest run")]
pub struct Wrap {
    #[command(flatten)]
    flags: Flags,
    /// The project's Cargo.toml [default: the nearest one]
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<OsString>,
    /// The target to build for, as cargo names it [default: as for cargo]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<OsString>,
    /// The tool and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Wrap {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        anyhow::ensure!(
            !self.flags.whole_program,
            "`--whole-program` goes with `build` or `run`, and not with `wrap`"
        );
        let flags = [
            ("--manifest-path", self.manifest_path),
            ("--target", self.target),
        ];
        let words = flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.into(), value?]));
        let settings = self
            .flags
            .settings("build", &mut CargoArguments(words.flatten().collect()))?;
        let mut command = Command::new(&self.command[0]);
        wrappers::install_in_environment(&settings, &mut command)?;
        super::hand_over(&settings, command.args(&self.command[1..]))
    }
}
