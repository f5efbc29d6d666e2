//! Why a loop is as fast as it is. The page and the text say the same.

mod profile;
mod registers;
pub mod text;

use serde::Serialize;

pub use self::profile::Profile;
use super::Session;
use super::snapshot::Snapshot;
use super::sources::Sources;

#[derive(Clone, Default, Serialize)]
pub struct Findings {
    facts: Vec<Fact>,
    /// In the order of their places.
    remarks: Vec<Remark>,
}

/// What holds for a whole loop on one target.
#[derive(Clone, Serialize)]
pub struct Fact {
    subject: String,
    text: String,
    is_warning: bool,
}

/// What holds at one line.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Remark {
    /// As the page may ask for it, if it may.
    file: String,
    pub line: u32,
    topic: String,
    text: String,
}

impl Findings {
    pub fn new(mut facts: Vec<Fact>, mut remarks: Vec<Remark>) -> Self {
        facts.dedup_by(|next, kept| {
            let is_same = next.text == kept.text;
            if is_same {
                kept.subject = format!("{}, {}", kept.subject, next.subject);
            }
            is_same
        });
        remarks.sort();
        remarks.dedup();
        Self { facts, remarks }
    }

    /// What takes an outside tool or a run, and so is found only when it is asked for.
    pub fn measure(session: &Session, snapshot: &Snapshot, index: usize) -> Self {
        let mut facts = registers::facts(session, snapshot, index);
        let entries = &snapshot.overview.loops[index].entries;
        let profiled = snapshot
            .profile
            .as_ref()
            .map(|profile| profile.findings(entries, &session.sources));
        let profiled = profiled.unwrap_or_default();
        facts.extend(profiled.facts);
        Self::new(facts, profiled.remarks)
    }
}

impl Fact {
    pub fn new(subject: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            subject: subject.into(),
            text: text.into(),
            is_warning: false,
        }
    }

    pub fn warning(subject: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            is_warning: true,
            ..Self::new(subject, text)
        }
    }
}

impl Remark {
    pub fn new(file: &str, line: u32, topic: &str, text: String, sources: &Sources) -> Self {
        let mut remark = Self {
            file: String::new(),
            line: 0,
            topic: topic.into(),
            text,
        };
        remark.move_to(file, line, sources);
        remark
    }

    pub fn move_to(&mut self, file: &str, line: u32, sources: &Sources) {
        self.file = sources
            .approve(file.as_ref())
            .unwrap_or_else(|| file.into());
        self.line = line;
    }
}

/// A number with its noun.
fn count(number: u64, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}
