//! The parts of a manifest in use. Every release has written those that have no default.

use anyhow::{Context, Result, ensure};
use outrigger_abi::manifest::Target;
use outrigger_bundle::{Binary, Buffer};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::explorer::remarks::Fact;

#[derive(Deserialize)]
pub struct Loop {
    pub site: String,
    #[serde(default)]
    is_internal: bool,
    pub kernel: Result<Kernel, String>,
}

#[derive(Deserialize)]
pub struct Kernel {
    pub name: String,
    #[serde(default)]
    prefers_host: bool,
    #[serde(default)]
    blocks: Vec<IgnoredAny>,
    code: Vec<(Target, Result<Vec<Image>, String>)>,
}

#[derive(Deserialize)]
struct Image {
    arch: String,
    symbols: Vec<Option<String>>,
    #[serde(default)]
    gangs: Vec<Gang>,
    direct: Option<Direct>,
    rows: Option<Rows>,
}

#[derive(Deserialize)]
struct Gang {
    size: Option<[u64; 2]>,
    obstacle: Option<String>,
    tried_first: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Direct {
    symbol: String,
}

#[derive(Deserialize)]
struct Rows {
    entry: Direct,
}

/// A symbol by which a loop is launched.
pub struct Entry {
    pub symbol: String,
    pub target: Target,
    /// Such as "variant 1".
    pub title: String,
}

/// The user's loops.
pub fn read(binary: &Binary) -> Result<Vec<Loop>> {
    #[derive(Deserialize)]
    struct Version {
        version: u32,
    }
    #[derive(Deserialize)]
    struct Manifest {
        loops: Vec<Loop>,
    }
    const CORRUPT: &str = "its manifest is corrupt";
    let mut loops = Vec::new();
    for piece in &binary.manifests {
        let mut buffer = Buffer::default();
        let json = piece.read(&mut buffer)?;
        let Version { version } = serde_json::from_slice(json).context(CORRUPT)?;
        ensure!(
            version == outrigger_abi::VERSION,
            "another version of Outrigger built it; build it again"
        );
        loops.extend(
            serde_json::from_slice::<Manifest>(json)
                .context(CORRUPT)?
                .loops,
        );
    }
    loops.retain(|entry| !entry.is_internal);
    Ok(loops)
}

impl Kernel {
    /// How each instruction set runs the fastest variant, and why a target has no code.
    pub fn facts(&self) -> Vec<Fact> {
        let mut facts = Vec::new();
        if self.prefers_host {
            let text =
                "a release build runs the host's closure, in which a crate has its own fast path";
            facts.push(Fact::new("cpu", text));
        }
        for (target, images) in &self.code {
            match images {
                Ok(images) => facts.extend(images.iter().filter_map(|image| self.gang(image))),
                Err(reason) => facts.push(Fact::warning(target.to_string(), reason)),
            }
        }
        facts
    }

    fn gang(&self, image: &Image) -> Option<Fact> {
        let (gang, arch) = (image.gangs.last()?, &image.arch);
        Some(match (&gang.obstacle, gang.size?) {
            (Some(obstacle), _) => Fact::warning(arch, format!("no gang, because {obstacle}")),
            _ if !self.blocks.is_empty() => {
                Fact::new(arch, "a block at a time, with its threads in gangs")
            }
            (_, [1, 1]) => Fact::new(arch, "no gang, because each item is a long piece of work"),
            (_, [width, rows]) => {
                let rival = gang
                    .tried_first
                    .map_or("", |_| ", or single items if launches find those faster");
                Fact::new(arch, format!("gangs of {width} x {rows}{rival}"))
            }
        })
    }

    /// Each once, from the slowest to the fastest.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries = Vec::<Entry>::new();
        for (target, images) in &self.code {
            for image in images.iter().flatten() {
                let variants = image.symbols.iter().enumerate();
                let variants = variants.filter_map(|(index, symbol)| {
                    Some((symbol.as_ref()?, format!("variant {index}")))
                });
                let direct = image
                    .direct
                    .iter()
                    .map(|direct| (&direct.symbol, "direct entry".to_owned()));
                let rows = image.rows.iter();
                let rows = rows.map(|rows| (&rows.entry.symbol, "entry for long rows".to_owned()));
                for (symbol, title) in variants.chain(direct).chain(rows) {
                    if !entries
                        .iter()
                        .any(|known| known.target == *target && known.symbol == *symbol)
                    {
                        entries.push(Entry {
                            symbol: symbol.clone(),
                            target: *target,
                            title,
                        });
                    }
                }
            }
        }
        entries
    }
}
