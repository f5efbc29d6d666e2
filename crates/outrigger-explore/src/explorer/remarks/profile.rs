//! The counts that `outrigger sim --profile-json` has written.
//!
//! A kernel's symbol holds a hash of its code, so those of an older build match no loop.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Fact, Findings, Remark, count};
use crate::explorer::loops::Entry;
use crate::explorer::sources::Sources;

const VERSION: u32 = 1;
const MAX_SIZE: u64 = 1 << 30;
const SUBJECT: &str = "sim";

pub struct Profile {
    kernels: Vec<Kernel>,
    /// The one that would write it anew.
    command: String,
}

#[derive(Deserialize)]
struct Written {
    version: u32,
    kernels: Vec<Kernel>,
}

#[derive(Deserialize)]
struct Kernel {
    symbol: String,
    launches: u64,
    lines: Vec<Line>,
}

#[derive(Deserialize)]
struct Line {
    file: Option<String>,
    line: u32,
    counts: Counts,
}

#[derive(Default, Deserialize)]
struct Counts(BTreeMap<String, u64>);

impl Profile {
    /// A file that is not there yet has no launches.
    pub fn read(file: &Path, executable: Option<&Path>) -> Result<Self> {
        let read = || {
            let metadata = file.metadata()?;
            ensure!(
                metadata.is_file() && metadata.len() <= MAX_SIZE,
                "it is not a regular file of at most 1 GiB"
            );
            let written: Written = serde_json::from_slice(&std::fs::read(file)?)?;
            ensure!(
                written.version == VERSION,
                "it is of version {}",
                written.version
            );
            Ok(written.kernels)
        };
        let kernels = file.exists().then(read).transpose().with_context(|| {
            format!(
                "{} is no profile that `outrigger sim --profile-json` has written",
                file.display()
            )
        })?;
        let program = executable.unwrap_or(Path::new("PROGRAM"));
        Ok(Self {
            kernels: kernels.unwrap_or_default(),
            command: format!("outrigger sim --profile-json {file:?} -- {program:?}"),
        })
    }

    pub fn findings(&self, entries: &[Entry], sources: &Sources) -> Findings {
        let (mut total, mut lines, mut launches) =
            (Counts::default(), BTreeMap::<_, Counts>::new(), Vec::new());
        for kernel in &self.kernels {
            let Some(entry) = entries.iter().find(|entry| entry.symbol == kernel.symbol) else {
                continue;
            };
            launches.push(format!(
                "{} of {}",
                count(kernel.launches, "launch", "launches"),
                entry.title
            ));
            for Line { file, line, counts } in &kernel.lines {
                total.add(counts);
                let own = file
                    .as_ref()
                    .and_then(|file| sources.approve(file.as_ref()));
                if let Some(file) = own.filter(|_| *line != 0) {
                    lines.entry((file, *line)).or_default().add(counts);
                }
            }
        }
        if launches.is_empty() {
            let text = format!(
                "the profile has no launch of this loop as it is built now; run `{}`",
                self.command
            );
            return Findings::new(vec![Fact::new(SUBJECT, text)], Vec::new());
        }
        let fact = Fact::new(
            SUBJECT,
            format!("{}: {}", launches.join(", "), total.words()),
        );
        let remarks = lines.iter().map(|((file, line), counts)| {
            let share =
                100.0 * counts.get(INSTRUCTIONS) as f64 / total.get(INSTRUCTIONS).max(1) as f64;
            let text = format!("on {SUBJECT}, {share:.0}% of the loop: {}", counts.words());
            Remark::new(file, *line, "profile", text, sources)
        });
        Findings::new(vec![fact], remarks.collect())
    }
}

const INSTRUCTIONS: &str = "warp_instructions";

impl Counts {
    fn get(&self, key: &str) -> u64 {
        self.0.get(key).copied().unwrap_or(0)
    }

    fn add(&mut self, other: &Self) {
        for (key, &number) in &other.0 {
            let sum = self.0.entry(key.clone()).or_default();
            *sum = sum.saturating_add(number);
        }
    }

    fn words(&self) -> String {
        let kinds = [
            (INSTRUCTIONS, "warp instruction", "active_lanes", "lanes"),
            (
                "global_load_requests",
                "load",
                "global_load_sectors",
                "sectors",
            ),
            (
                "global_store_requests",
                "store",
                "global_store_sectors",
                "sectors",
            ),
            (
                "shared_requests",
                "shared request",
                "bank_conflicts",
                "bank conflicts",
            ),
            ("atomics", "atomic", "atomic_collisions", "collisions"),
        ];
        let parts = kinds.into_iter().filter_map(|(key, noun, each, unit)| {
            let number = Some(self.get(key)).filter(|&number| number != 0)?;
            let mean = self.get(each) as f64 / number as f64;
            Some(format!(
                "{} with {mean:.1} {unit} each",
                count(number, noun, &format!("{noun}s"))
            ))
        });
        Vec::from_iter(parts).join(", ")
    }
}
