//! One build, and the summary of it from which the page fills its menus.

use std::collections::{BTreeMap, HashMap};

use outrigger_bundle::{Binary, Image};
use serde::Serialize;

use super::Session;
use super::kernels::{Kernel, Kernels};
use super::loops::{self, Loop};
use super::remarks::Profile;
use super::subject::Built;
use crate::compilers::{Route, Settings};
use crate::process::Scratch;

/// How many kernels an image's label names.
const NAMES: usize = 3;
const NAME_LENGTH: usize = 60;

pub struct Snapshot {
    pub binary: Binary,
    pub overview: Overview,
    pub kernels: Kernels,
    pub profile: Option<Profile>,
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
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
struct Piece {
    kind: String,
    arch: Option<String>,
    /// Its first kernels, or else its place in the file.
    contents: String,
    /// How many kernels it has, if its format tells.
    kernels: Option<usize>,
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
            executable,
            dump,
            main_source,
            main_crate,
        }: Built,
        session: &Session,
        earlier: Option<&Snapshot>,
    ) -> Self {
        let Session {
            settings, sources, ..
        } = session;
        let mut warnings: Vec<_> = binary
            .errors
            .iter()
            .map(|error| format!("The file is damaged {error}"))
            .collect();
        let earlier = earlier.map_or(&[][..], |snapshot| &snapshot.overview.loops);
        let loops = loops::read(&binary, dump.as_ref().map(Scratch::path), sources, earlier)
            .unwrap_or_else(|error| {
                warnings.push(format!("Its loops cannot be shown: {error:#}"));
                Vec::new()
            });
        let owners: HashMap<_, _> = loops
            .iter()
            .enumerate()
            .flat_map(|(index, entry)| entry.entries.iter().map(move |one| (&one.symbol, index)))
            .collect();
        let profile = session.profile.as_deref().and_then(|file| {
            let profile = Profile::read(file, executable.as_deref());
            profile
                .map_err(|error| warnings.push(format!("{error:#}")))
                .ok()
        });
        if profile.is_some() && loops.is_empty() {
            warnings.push(
                "A profile is shown only for Outrigger's own loops, and this has none".into(),
            );
        }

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
            kernels: None,
            loops: Vec::new(),
            readings: readings_of(host.kind, &None),
        });
        let all = Kernels::of(&binary, &mut warnings);
        let images = binary.images.iter().enumerate().map(|(index, image)| {
            let known = all.in_image(index);
            let kernels = known.as_deref().unwrap_or_default();
            let mut own: Vec<_> = kernels
                .iter()
                .filter_map(|kernel| owners.get(&kernel.symbol).copied())
                .collect();
            own.sort_unstable();
            own.dedup();
            let names: Vec<_> = match own.is_empty() {
                true => kernels
                    .iter()
                    .take(NAMES)
                    .map(|kernel| short_name(kernel))
                    .collect(),
                false => own
                    .iter()
                    .take(NAMES)
                    .map(|&index| loops[index].site.clone())
                    .collect(),
            };
            let contents = match kernels.len().saturating_sub(NAMES) {
                _ if known.is_none() => image.path.join(" > "),
                _ if names.is_empty() => "no kernels".into(),
                more @ 1.. if own.is_empty() => format!("{} and {more} more", names.join(", ")),
                _ => names.join(", "),
            };
            Piece {
                kind: image.kind.clone(),
                arch: image.arch.clone(),
                contents,
                kernels: known.as_ref().map(Vec::len),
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
            kernels: all,
            profile,
            _dump: dump,
        }
    }

    /// The images that have a loop's code.
    pub fn images_of(&self, index: usize) -> impl Iterator<Item = &Image> {
        let images = self.binary.images.iter().zip(&self.overview.images);
        images
            .filter(move |(_, piece)| piece.loops.contains(&index))
            .map(|(image, _)| image)
    }
}

/// A kernel's name without its parameters.
fn short_name(kernel: &Kernel) -> String {
    let name = kernel.name().replace("(anonymous namespace)::", "");
    let is_demangled = kernel.name() != kernel.symbol;
    let letters = name.trim_start_matches("void ").chars();
    letters
        .take_while(|&letter| !is_demangled || letter != '(')
        .take(NAME_LENGTH)
        .collect()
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
