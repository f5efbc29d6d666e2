//! The `loop.json` that the compiler leaves in each loop's folder of a dump.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::explorer::remarks::Remark;
use crate::explorer::sources::Sources;

#[derive(Default)]
pub struct Dumped {
    pub details: Option<Details>,
    pub lines: BTreeMap<String, BTreeSet<u32>>,
    pub passes: Vec<Pass>,
    /// Those that the compiler has no place for are at line 0.
    pub remarks: Vec<Remark>,
}

#[derive(Serialize, Deserialize)]
pub struct Details {
    pub form: String,
    pub launch: String,
    pub captures: Vec<Capture>,
}

#[derive(Serialize, Deserialize)]
pub struct Capture {
    pub name: String,
    pub r#type: String,
    pub transfer: String,
}

#[derive(Serialize, Deserialize)]
pub struct Pass {
    name: String,
    /// The pass whose result it starts from.
    follows: Option<usize>,
    #[serde(skip_serializing)]
    pub file: PathBuf,
}

#[derive(Deserialize)]
struct Description {
    #[serde(flatten)]
    details: Details,
    lines: BTreeMap<PathBuf, BTreeSet<u32>>,
    passes: Vec<Pass>,
    remarks: Vec<Noted>,
}

#[derive(Deserialize)]
struct Noted {
    place: Option<Place>,
    topic: String,
    text: String,
    only_on: Vec<String>,
}

#[derive(Default, Deserialize)]
struct Place {
    file: String,
    line: u32,
}

/// `name` is a kernel's. It comes from the executable, so it is looked for, not joined to the path.
pub fn read(dump: &Path, name: &str, sources: &Sources) -> Result<Dumped> {
    let mut folders = dump.read_dir()?.flatten();
    let Some(folder) = folders.find(|folder| folder.file_name() == name) else {
        return Ok(Dumped::default());
    };
    let folder = folder.path();
    let mut found: Description = serde_json::from_slice(&std::fs::read(folder.join("loop.json"))?)?;
    for pass in &mut found.passes {
        pass.file = folder.join(&pass.file);
    }
    let remarks = found.remarks.into_iter().map(|noted| {
        let text = match &noted.only_on[..] {
            [] => noted.text,
            names => format!("on {}, {}", names.join(", "), noted.text),
        };
        let Place { file, line } = noted.place.unwrap_or_default();
        Remark::new(&file, line, &noted.topic, text, sources)
    });
    let lines = found.lines.into_iter();
    Ok(Dumped {
        details: Some(found.details),
        lines: lines
            .filter_map(|(file, lines)| Some((sources.approve(&file)?, lines)))
            .collect(),
        passes: found.passes,
        remarks: remarks.collect(),
    })
}
