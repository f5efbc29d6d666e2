//! The kernels of all images, by name.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use outrigger_bundle::{Binary, Buffer};
use rayon::prelude::*;
use serde::Serialize;

use crate::reader::worker;

/// How many names a search suggests.
const SUGGESTIONS: usize = 50;
/// A longer name is suggested by its symbol, since it has to fit in an address.
const LONGEST_SUGGESTION: usize = 4000;

#[derive(Default)]
pub struct Kernels {
    /// Each symbol once.
    all: Vec<Kernel>,
    /// For each image the places of its kernels in `all`, if its format tells them.
    by_image: Vec<Option<Vec<usize>>>,
}

pub struct Kernel {
    pub symbol: String,
    demangled: Option<String>,
    images: Vec<usize>,
}

#[derive(Serialize)]
pub struct Matches<'k> {
    count: usize,
    /// Those that have any of them.
    images: BTreeSet<usize>,
    /// The shortest.
    names: Vec<&'k str>,
}

impl Kernels {
    /// What goes wrong is added to `warnings`.
    pub fn of(binary: &Binary, warnings: &mut Vec<String>) -> Self {
        let (mut kernels, mut places) = (Self::default(), HashMap::new());
        let symbols = symbols(binary).unwrap_or_else(|error| {
            warnings.push(format!("Its kernels cannot be listed: {error:#}"));
            Vec::new()
        });
        for (image, symbols) in symbols.into_iter().enumerate() {
            let place = |symbol: String| {
                let place = *places.entry(symbol).or_insert_with_key(|symbol| {
                    kernels.all.push(Kernel {
                        symbol: symbol.clone(),
                        demangled: None,
                        images: Vec::new(),
                    });
                    kernels.all.len() - 1
                });
                kernels.all[place].images.push(image);
                place
            };
            let own = symbols.map(|symbols| symbols.into_iter().map(place).collect());
            kernels.by_image.push(own);
        }
        match worker::demangle(places.into_keys().collect()) {
            Ok(mut names) => {
                for kernel in &mut kernels.all {
                    kernel.demangled = names.remove(&kernel.symbol);
                }
            }
            Err(error) => warnings.push(format!("Its kernels' names stay mangled: {error:#}")),
        }
        kernels
    }

    pub fn in_image(&self, image: usize) -> Option<Vec<&Kernel>> {
        let places = self.by_image.get(image)?.as_ref()?;
        Some(places.iter().map(|&place| &self.all[place]).collect())
    }

    /// The kernels whose symbol or demangled name contains a text.
    pub fn search(&self, text: &str) -> Matches<'_> {
        let is_match =
            |kernel: &&Kernel| kernel.symbol.contains(text) || kernel.name().contains(text);
        let found = Vec::from_iter(self.all.iter().filter(is_match));
        let mut names = Vec::from_iter(found.iter().map(|kernel| match kernel.name() {
            name if name.contains(text) && name.len() <= LONGEST_SUGGESTION => name,
            _ => &kernel.symbol,
        }));
        names.sort_unstable_by_key(|name| (name.len(), *name));
        names.dedup();
        names.truncate(SUGGESTIONS);
        Matches {
            count: found.len(),
            images: found
                .iter()
                .flat_map(|kernel| &kernel.images)
                .copied()
                .collect(),
            names,
        }
    }
}

impl Kernel {
    pub fn name(&self) -> &str {
        self.demangled.as_ref().unwrap_or(&self.symbol)
    }
}

/// Each image's. A large library has gigabytes to expand for that. A damaged image is reported when it is opened.
fn symbols(binary: &Binary) -> Result<Vec<Option<Vec<String>>>> {
    // Images that are compressed together stay with one worker, whose buffer then expands them once.
    let groups = binary.images.par_chunk_by(|a, b| {
        a.piece.compression().is_some() && a.piece.offset() == b.piece.offset()
    });
    let symbols = groups.map_init(Buffer::default, |buffer, group| {
        let kernels = group
            .iter()
            .map(|image| image.kernels(buffer).ok().flatten());
        Vec::from_iter(
            kernels.map(|kernels| Some(kernels?.into_iter().map(|kernel| kernel.name).collect())),
        )
    });
    let threads = rayon::ThreadPoolBuilder::new().build()?;
    Ok(threads.install(|| symbols.flatten_iter().collect()))
}
