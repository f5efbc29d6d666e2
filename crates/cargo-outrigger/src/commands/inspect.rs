//! `outrigger inspect`: lists the host and device code of a file.

pub(super) mod escape;
pub(super) mod report;
mod table;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use outrigger_bundle::{Binary, Card, Image, Search};

use report::Report;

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

/// A file, and which of its images are wanted.
#[derive(clap::Args)]
pub(super) struct Selection {
    /// An executable, library, object, archive, fat binary, device image or assembly text
    pub file: PathBuf,
    /// Only images of these kinds, such as ptx,cubin
    #[arg(long, value_delimiter = ',')]
    kind: Vec<String>,
    /// Only images for these architectures, such as sm_90,gfx90a
    #[arg(long, value_delimiter = ',')]
    arch: Vec<String>,
    /// Only kernels whose symbol or demangled name contains this text, and their images
    #[arg(long, value_name = "TEXT")]
    pub kernel: Option<String>,
    /// Only images that this NVIDIA or AMD GPU can load, such as sm_86, 8.6 or gfx1100
    #[arg(long, value_name = "ARCH")]
    runs_on: Option<Card>,
    /// Also search ordinary data, for images that the program loads itself
    #[arg(long)]
    scan: bool,
}

impl Selection {
    pub fn open(&self) -> anyhow::Result<Binary> {
        let search = if self.scan {
            Search::Everywhere
        } else {
            Search::Sections
        };
        Binary::open(&self.file, search)
            .with_context(|| format!("cannot read {}", self.shown_file()))
    }

    pub fn shown_file(&self) -> String {
        escape::for_terminal(&self.file.to_string_lossy()).into_owned()
    }

    pub fn takes(&self, image: &Image) -> bool {
        let arch = image.arch.as_deref().unwrap_or_default();
        // `gfx90a` also stands for `gfx90a:xnack+`.
        let is_arch = |wanted: &String| arch == wanted || arch.split(':').next() == Some(wanted);
        (self.kind.is_empty() || self.kind.contains(&image.kind))
            && (self.arch.is_empty() || self.arch.iter().any(is_arch))
            && self.runs_on.as_ref().is_none_or(|card| card.loads(image))
    }
}
