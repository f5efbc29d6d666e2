//! Outrigger's own loops: what the executable's manifest says of them, and what the compiler dumped.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use outrigger_abi::manifest::Target;
use outrigger_bundle::{Binary, Buffer};
use serde::{Deserialize, Serialize};

use super::sources::Sources;

#[derive(Serialize)]
pub struct Loop {
    /// The stem of its kernel's symbols, if it has one.
    name: Option<String>,
    pub site: String,
    file: Option<String>,
    line: u32,
    /// Why a target, or every target, cannot run it.
    refusals: Vec<String>,
    /// Only for a project, since an executable does not keep the names of captures.
    details: Option<Details>,
    pub passes: Vec<Pass>,
    #[serde(skip)]
    pub symbols: Vec<String>,
}

/// A dump's `loop.json`.
#[derive(Serialize, Deserialize)]
struct Details {
    launch: String,
    captures: Vec<Capture>,
}

#[derive(Serialize, Deserialize)]
struct Capture {
    name: String,
    r#type: String,
    transfer: String,
}

#[derive(Serialize)]
pub struct Pass {
    name: String,
    /// The pass whose result it starts from.
    follows: Option<usize>,
    #[serde(skip)]
    pub file: PathBuf,
}

/// The parts of a manifest in use, which every release has written.
#[derive(Deserialize)]
struct Manifest {
    loops: Vec<ManifestLoop>,
}

#[derive(Deserialize)]
struct ManifestLoop {
    site: String,
    kernel: Result<Kernel, String>,
}

#[derive(Deserialize)]
struct Kernel {
    name: String,
    code: Vec<(Target, Result<Vec<Image>, String>)>,
}

#[derive(Deserialize)]
struct Image {
    arch: String,
    symbols: Vec<Option<String>>,
}

pub fn read(binary: &Binary, dump: Option<&Path>, sources: &Sources) -> Result<Vec<Loop>> {
    #[derive(Deserialize)]
    struct Version {
        version: u32,
    }
    let mut loops = Vec::new();
    for piece in &binary.manifests {
        let mut buffer = Buffer::default();
        let json = piece.read(&mut buffer)?;
        let Version { version } =
            serde_json::from_slice(json).context("its manifest is corrupt")?;
        ensure!(
            version == outrigger_abi::VERSION,
            "another version of Outrigger built it; build it again"
        );
        for entry in serde_json::from_slice::<Manifest>(json)
            .context("its manifest is corrupt")?
            .loops
        {
            loops.push(describe(entry, dump, sources)?);
        }
    }
    // The user's own loops come first.
    loops.sort_by_cached_key(|entry| {
        (
            entry.file.is_none(),
            entry.file.clone(),
            entry.line,
            entry.site.clone(),
        )
    });
    // A reduction is two loops, and a generic function has one for each of its instances.
    for group in loops.chunk_by_mut(|a, b| a.site == b.site) {
        let count = group.len();
        for (number, entry) in (1..).zip(group).filter(|_| count > 1) {
            entry.site = format!("{} ({number} of {count})", entry.site);
        }
    }
    Ok(loops)
}

fn describe(entry: ManifestLoop, dump: Option<&Path>, sources: &Sources) -> Result<Loop> {
    let mut place = entry.site.rsplitn(3, ':').skip(1);
    let line = place.next().and_then(|line| line.parse().ok()).unwrap_or(0);
    let file = place.next().and_then(|file| sources.approve(file.as_ref()));
    let mut described = Loop {
        name: None,
        site: entry.site,
        file,
        line,
        refusals: Vec::new(),
        details: None,
        passes: Vec::new(),
        symbols: Vec::new(),
    };
    let kernel = match entry.kernel {
        Ok(kernel) => kernel,
        Err(reason) => {
            return Ok(Loop {
                refusals: vec![reason],
                ..described
            });
        }
    };
    let mut archs = Vec::new();
    for (target, images) in kernel.code {
        match images {
            Ok(images) => {
                for image in images {
                    archs.push(image.arch);
                    described
                        .symbols
                        .extend(image.symbols.into_iter().flatten());
                }
            }
            Err(reason) => described.refusals.push(format!("{target}: {reason}")),
        }
    }
    // The name comes from the executable, so it is looked for, not joined to the path.
    let folders = dump
        .and_then(|dump| dump.read_dir().ok())
        .into_iter()
        .flatten()
        .flatten();
    if let Some(folder) = folders
        .into_iter()
        .find(|folder| folder.file_name() == *kernel.name)
        .map(|folder| folder.path())
    {
        described.details = Some(serde_json::from_slice(&std::fs::read(
            folder.join("loop.json"),
        )?)?);
        described.passes = passes(&folder, &archs)?;
    }
    Ok(Loop {
        name: Some(kernel.name),
        ..described
    })
}

/// The files `NN-pass.ll`, in order. Those named after `archs` are back ends, which all start from the same module.
fn passes(folder: &Path, archs: &[String]) -> Result<Vec<Pass>> {
    let numbered = |file: PathBuf| {
        let stem = file.file_name()?.to_str()?.strip_suffix(".ll")?;
        let (number, name) = stem.split_once('-')?;
        Some((number.parse::<u32>().ok()?, name.to_owned(), file))
    };
    let entries = folder.read_dir()?.flatten();
    let mut files: Vec<_> = entries.filter_map(|entry| numbered(entry.path())).collect();
    files.sort();
    let mut shared = None;
    let passes = files
        .into_iter()
        .enumerate()
        .map(|(index, (_, name, file))| {
            let follows = shared;
            if !archs.contains(&name) {
                shared = Some(index);
            }
            Pass {
                name,
                follows,
                file,
            }
        });
    Ok(passes.collect())
}
