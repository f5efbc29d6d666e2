//! All that the page says of each loop, for the command line.

use super::Findings;
use crate::explorer::Session;
use crate::explorer::snapshot::Snapshot;

pub fn lines(session: &Session, snapshot: &Snapshot) -> Vec<String> {
    let mut lines = Vec::new();
    for (index, entry) in snapshot.overview.loops.iter().enumerate() {
        lines.extend((index != 0).then(String::new));
        lines.push(format!("loop at {}", entry.site));
        let (known, measured) = (
            entry.findings.clone(),
            Findings::measure(session, snapshot, index),
        );
        let all = Findings::new(
            [known.facts, measured.facts].concat(),
            [known.remarks, measured.remarks].concat(),
        );
        let mut said = Vec::from_iter(
            entry
                .details
                .iter()
                .map(|details| format!("launch: {}", details.launch)),
        );
        said.extend(
            all.facts
                .iter()
                .map(|fact| format!("{}: {}", fact.subject, fact.text)),
        );
        let captures = entry.details.iter().flat_map(|details| &details.captures);
        said.extend(captures.map(|capture| format!("`{}`: {}", capture.name, capture.transfer)));
        said.extend(
            all.remarks
                .iter()
                .map(|remark| format!("{}:{}: {}", remark.file, remark.line, remark.text)),
        );
        lines.extend(
            said.iter()
                .flat_map(|text| text.lines())
                .map(|line| format!("  {line}")),
        );
    }
    lines
}
