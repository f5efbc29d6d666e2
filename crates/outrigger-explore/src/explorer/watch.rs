//! Notices saved files by their times and sizes, which also works on network folders and for editors that rename.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

const PAUSE: Duration = Duration::from_millis(200);
/// A source file may sit in a home folder, so only this many entries around it are looked at.
const MAX_NEIGHBOURS: usize = 5000;

/// The size and time of each file, or `None` while it is missing.
#[derive(PartialEq)]
pub struct Stamps(BTreeMap<PathBuf, Option<(u64, SystemTime)>>);

impl Stamps {
    pub fn of(files: Vec<PathBuf>) -> Self {
        let stamp = |file: &Path| {
            file.metadata()
                .ok()
                .and_then(|metadata| Some((metadata.len(), metadata.modified().ok()?)))
        };
        Self(
            files
                .into_iter()
                .map(|file| (file.clone(), stamp(&file)))
                .collect(),
        )
    }

    /// Returns once a file has changed and its writer has paused. A file that only joins the list is no change,
    /// since nothing uses it before another file is edited, unless it is the one that a failed build lacked.
    pub fn wait_for_change(mut self, newcomers: Newcomers, files: impl Fn() -> Vec<PathBuf>) {
        let mut changed = false;
        loop {
            let start = Instant::now();
            let now = Self::of(files());
            let is_known = self
                .0
                .iter()
                .all(|(file, stamp)| now.0.get(file) == Some(stamp));
            let differs = !is_known || (newcomers == Newcomers::Count && now != self);
            if changed && !differs {
                return;
            }
            changed |= differs;
            self = now;
            // A large tree is walked less often.
            std::thread::sleep(PAUSE.max(start.elapsed() * 10));
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Newcomers {
    Count,
    Ignore,
}

/// The source files near one that is compiled alone.
pub fn neighbours(folder: &Path) -> Vec<PathBuf> {
    let at_depth = |depth| {
        walk(
            walkdir::WalkDir::new(folder)
                .min_depth(depth)
                .max_depth(depth),
        )
        .take(MAX_NEIGHBOURS)
    };
    let deeper = walk(
        walkdir::WalkDir::new(folder)
            .max_depth(4)
            .sort_by_file_name(),
    )
    .take(MAX_NEIGHBOURS);
    at_depth(1)
        .chain(deeper)
        .filter(|file| super::sources::is_source(file))
        .collect()
}

/// The sources and manifests of a cargo package or workspace.
pub fn package(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let is_input = |file: &PathBuf| super::sources::is_source(file) || file.ends_with("Cargo.toml");
    walk(walkdir::WalkDir::new(folder)).filter(is_input)
}

/// Leaves out hidden folders and caches, such as cargo's `target`.
fn walk(folder: walkdir::WalkDir) -> impl Iterator<Item = PathBuf> {
    let is_output = |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir()
            && (entry.file_name() == "node_modules" || entry.path().join("CACHEDIR.TAG").exists())
    };
    let is_wanted = move |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !(entry.file_name().as_encoded_bytes().starts_with(b".") || is_output(entry))
    };
    folder
        .into_iter()
        .filter_entry(is_wanted)
        .flatten()
        .map(walkdir::DirEntry::into_path)
}
