//! The file and the filters that `inspect`, `extract` and `disasm` all take.

use std::path::PathBuf;

use anyhow::Context;
use outrigger_bundle::{Binary, Card, Image, Search};

use super::escape;

/// A file, and which of its images are wanted.
#[derive(clap::Args)]
pub struct Selection {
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
    pub runs_on: Option<Card>,
    /// Also search ordinary data, for images that the program loads itself
    #[arg(long)]
    pub scan: bool,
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
        let chip = arch.split(':').next().unwrap_or(arch);
        let lists = |list: &[String], name: &str| {
            list.is_empty() || list.iter().any(|one| one.eq_ignore_ascii_case(name))
        };
        lists(&self.kind, &image.kind)
            && (lists(&self.arch, arch) || lists(&self.arch, chip))
            && self.runs_on.as_ref().is_none_or(|card| card.loads(image))
    }
}
