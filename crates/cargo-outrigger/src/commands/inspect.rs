//! `outrigger inspect`: lists the host and device code of a file.

pub(super) mod report;
mod table;

use std::process::ExitCode;

use self::report::Report;
use super::selection::Selection;

/// List the host and device code in a file
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger inspect target/release/app
  outrigger inspect --totals libblas.so                  # why is it so large?
  outrigger inspect --totals --runs-on sm_86 libblas.so  # will it run on my card?")]
pub struct Inspect {
    #[command(flatten)]
    selection: Selection,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    /// Leave out the kernels, so that CUDA images need not be decompressed
    #[arg(long, conflicts_with = "kernel")]
    no_kernels: bool,
    /// Print only the totals by architecture
    #[arg(long, conflicts_with = "json")]
    totals: bool,
}

impl Inspect {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let binary = self.selection.open()?;
        let report = if self.no_kernels || (self.totals && self.selection.kernel.is_none()) {
            Report::of_headers(&binary, &self.selection)
        } else {
            Report::of_contents(&binary, &self.selection, &|_, _, _| Ok(None))?
        };
        report.finish(&self.selection, |out| match (self.json, self.totals) {
            (true, _) => report.write_json(out),
            (_, true) => table::write_totals(out, &report, &self.selection),
            _ => table::write(out, &report, &self.selection),
        })
    }
}
