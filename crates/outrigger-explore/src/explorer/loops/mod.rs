//! Outrigger's own loops: what the executable's manifest says of them, and what the compiler dumped.

mod dump;
mod identity;
mod manifest;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use outrigger_bundle::Binary;
use serde::Serialize;

pub use self::dump::{Details, Pass};
pub use self::manifest::Entry;
use super::remarks::{Fact, Findings};
use super::sources::Sources;

#[derive(Serialize)]
pub struct Loop {
    /// It stays the same from build to build, while the loop is edited and moved.
    id: String,
    /// The stem of its kernel's symbols, if it has one.
    name: Option<String>,
    pub site: String,
    file: Option<String>,
    line: u32,
    /// The source lines that it has code from, by file.
    lines: BTreeMap<String, BTreeSet<u32>>,
    /// Only for a project, since an executable does not keep the names of captures.
    pub details: Option<Details>,
    #[serde(flatten)]
    pub findings: Findings,
    pub passes: Vec<Pass>,
    #[serde(skip)]
    pub entries: Vec<Entry>,
    #[serde(skip)]
    likeness: identity::Likeness,
}

/// `earlier` are the loops of the build before.
pub fn read(
    binary: &Binary,
    dump: Option<&Path>,
    sources: &Sources,
    earlier: &[Loop],
) -> Result<Vec<Loop>> {
    let described = manifest::read(binary)?
        .into_iter()
        .map(|entry| describe(entry, dump, sources));
    let mut loops = described.collect::<Result<Vec<_>>>()?;
    // The user's own loops come first.
    loops.sort_by_cached_key(|entry| {
        (
            entry.file.is_none(),
            entry.file.clone(),
            entry.line,
            entry.site.clone(),
        )
    });
    identity::assign(&mut loops, earlier);
    // A reduction is several loops, and a generic function has one for each of its instances.
    for group in loops.chunk_by_mut(|a, b| a.site == b.site) {
        let count = group.len();
        for (number, entry) in (1..).zip(group).filter(|_| count > 1) {
            entry.site = format!("{} ({number} of {count})", entry.site);
        }
    }
    Ok(loops)
}

fn describe(entry: manifest::Loop, dump: Option<&Path>, sources: &Sources) -> Result<Loop> {
    let mut place = entry.site.rsplitn(3, ':');
    let [column, line] = [(); 2].map(|()| {
        place
            .next()
            .and_then(|number| number.parse().ok())
            .unwrap_or(0)
    });
    let file = place.next().and_then(|file| sources.approve(file.as_ref()));
    let (name, facts, entries) = match entry.kernel {
        Ok(kernel) => (Some(kernel.name.clone()), kernel.facts(), kernel.entries()),
        Err(reason) => (None, vec![Fact::warning("no kernel", reason)], Vec::new()),
    };
    let dumped = dump
        .zip(name.as_deref())
        .map(|(dump, name)| dump::read(dump, name, sources));
    let dump::Dumped {
        details,
        mut lines,
        passes,
        mut remarks,
    } = dumped.transpose()?.unwrap_or_default();
    for remark in remarks.iter_mut().filter(|remark| remark.line == 0) {
        remark.move_to(
            entry.site.rsplitn(3, ':').last().unwrap_or_default(),
            line,
            sources,
        );
    }
    let text = file.as_ref().and_then(|file| sources.read(file).ok());
    let call = identity::call_at(text.as_deref().unwrap_or_default(), line, column);
    if let Some(file) = &file {
        let own = lines.entry(file.clone()).or_default();
        own.extend((line..).take(call.lines().count().max(1)));
    }
    Ok(Loop {
        id: String::new(),
        likeness: identity::Likeness::of(
            if call.is_empty() { &entry.site } else { call },
            details.as_ref(),
        ),
        name,
        site: entry.site,
        file,
        line,
        lines,
        details,
        findings: Findings::new(facts, remarks),
        passes,
        entries,
    })
}
