//! One build, and the summary of it from which the page fills its menus.

use std::collections::{BTreeMap, HashMap};

use outrigger_bundle::{Binary, Buffer, Image, Kernel};
use serde::Serialize;

use super::loops::{self, Loop};
use super::sources::Sources;
use super::subject::Built;
use crate::compilers::{Route, Settings};
use crate::process::Scratch;
use crate::reader::worker;

/// Compressed images are opened for their kernels' names only while they add up to less than this.
const NAMED_BYTES: usize = 64 << 20;
/// How many kernels an image's label names.
const NAMES: usize = 3;
const NAME_LENGTH: usize = 60;

pub struct Snapshot {
    pub binary: Binary,
    pub overview: Overview,
    /// It holds the files of the loops' passes.
    _dump: Option<Scratch>,
}

#[derive(Serialize)]
pub struct Overview {
    pub number: u64,
    host: Option<Piece>,
    images: Vec<Piece>,
    /// For each kind and triple, the ways to read it. A piece's `readings` is a place in this list.
    readings: Vec<Vec<Reading>>,
    pub loops: Vec<Loop>,
    main_source: Option<String>,
    main_crate: Option<String>,
    /// What could not be read.
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Piece {
    kind: String,
    arch: Option<String>,
    /// Its first kernels, or else its place in the file.
    contents: String,
    /// The loops that it has code for.
    loops: Vec<usize>,
    readings: usize,
}

#[derive(Serialize)]
struct Reading {
    /// `None` for the usual way.
    compiler: Option<String>,
    /// All the device compilers on the way.
    chain: Vec<String>,
    variants: Vec<String>,
    is_installed: bool,
}

impl Snapshot {
    pub fn new(
        number: u64,
        Built {
            binary,
            dump,
            main_source,
            main_crate,
        }: Built,
        settings: &Settings,
        sources: &Sources,
    ) -> Self {
        let mut warnings: Vec<_> = binary
            .errors
            .iter()
            .map(|error| format!("The file is damaged {error}"))
            .collect();
        let loops = loops::read(&binary, dump.as_ref().map(Scratch::path), sources).unwrap_or_else(
            |error| {
                warnings.push(format!("Its loops cannot be shown: {error:#}"));
                Vec::new()
            },
        );
        let owners: HashMap<_, _> = loops
            .iter()
            .enumerate()
            .flat_map(|(index, entry)| entry.symbols.iter().map(move |symbol| (symbol, index)))
            .collect();

        let (mut readings, mut known) = (Vec::new(), BTreeMap::new());
        let mut readings_of = |kind: &str, triple: &Option<String>| {
            *known
                .entry((kind.to_owned(), triple.clone()))
                .or_insert_with(|| {
                    readings.push(ways_to_read(settings, kind, triple.as_deref()));
                    readings.len() - 1
                })
        };
        let host = binary.host.as_ref().map(|host| Piece {
            kind: host.kind.to_owned(),
            arch: host.arch.clone(),
            contents: String::new(),
            loops: Vec::new(),
            readings: readings_of(host.kind, &None),
        });
        let kernels = kernels(&binary);
        let named = kernels
            .iter()
            .flat_map(|kernels| kernels.iter().take(NAMES));
        let symbols = named.map(|kernel| kernel.name.clone()).collect();
        let demangled = worker::demangle(symbols).unwrap_or_else(|error| {
            warnings.push(format!("Its kernels' names stay mangled: {error:#}"));
            HashMap::new()
        });
        let images = binary.images.iter().zip(&kernels).map(|(image, kernels)| {
            let mut own: Vec<_> = kernels
                .iter()
                .filter_map(|kernel| owners.get(&kernel.name).copied())
                .collect();
            own.sort_unstable();
            own.dedup();
            let names: Vec<_> = match own.is_empty() {
                true => kernels
                    .iter()
                    .take(NAMES)
                    .map(|kernel| short_name(&kernel.name, &demangled))
                    .collect(),
                false => own
                    .iter()
                    .take(NAMES)
                    .map(|&index| loops[index].site.clone())
                    .collect(),
            };
            let contents = if names.is_empty() {
                image.path.join(" > ")
            } else {
                names.join(", ")
            };
            Piece {
                kind: image.kind.clone(),
                arch: image.arch.clone(),
                contents,
                loops: own,
                readings: readings_of(&image.kind, &image.triple),
            }
        });
        let images = images.collect();
        let main_source = main_source.and_then(|file| sources.approve(&file));
        Self {
            overview: Overview {
                number,
                host,
                images,
                readings,
                loops,
                main_source,
                main_crate,
                warnings,
            },
            binary,
            _dump: dump,
        }
    }
}

/// Each image's kernels, where they are known and quick to find.
fn kernels(binary: &Binary) -> Vec<Vec<Kernel>> {
    let sizes = binary.images.iter().map(|image| image.piece.size());
    let is_small = sizes.sum::<usize>() < NAMED_BYTES;
    let mut buffer = Buffer::default();
    let mut of = |image: &Image| is_small.then(|| image.kernels(&mut buffer).ok()?)?;
    binary
        .images
        .iter()
        .map(|image| of(image).unwrap_or_default())
        .collect()
}

/// A kernel's name without its parameters.
fn short_name(symbol: &str, demangled: &HashMap<String, String>) -> String {
    let name = demangled.get(symbol).map_or(symbol.to_owned(), |name| {
        let name = name.replace("(anonymous namespace)::", "");
        name.chars().take_while(|&letter| letter != '(').collect()
    });
    name.chars().take(NAME_LENGTH).collect()
}

fn ways_to_read(settings: &Settings, kind: &str, triple: Option<&str>) -> Vec<Reading> {
    let mut readings = Vec::<Reading>::new();
    for compiler in [None]
        .into_iter()
        .chain(Route::choices(settings, kind, triple).into_iter().map(Some))
    {
        let route = Route::find(settings, kind, triple, compiler).ok();
        let chain: Vec<_> = route
            .iter()
            .flat_map(Route::names)
            .map(str::to_owned)
            .collect();
        let variants = route.as_ref().map_or(&[][..], Route::variants).to_vec();
        // `ptxas` and `nvdisasm` lead from PTX to the same listing, and only the first has a choice to offer.
        let twin = readings.iter().position(|other| {
            other.chain == chain && (other.variants.is_empty() || variants.is_empty())
        });
        if twin.is_some() && variants.is_empty() {
            continue;
        }
        if let Some(twin @ 1..) = twin {
            readings.remove(twin);
        }
        let is_installed = route.is_some_and(|route| route.check_tools().is_ok());
        readings.push(Reading {
            compiler: compiler.map(str::to_owned),
            chain,
            variants,
            is_installed,
        });
    }
    readings
}
