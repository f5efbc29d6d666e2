//! Why a loop cannot run.

use std::fmt;
use std::path::{Path, PathBuf};

use outrigger_llvm::Frame;
use serde::{Deserialize, Serialize};

/// A place in a source file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    /// Relative to the workspace, if it lies inside it and is not a dependency's.
    pub file: PathBuf,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, or 0 if unknown.
    pub column: u32,
}

impl Position {
    pub(crate) fn of(frame: &Frame, workspace: &Path) -> Self {
        Self::within(&frame.file, workspace, frame.line, frame.column)
    }

    pub(crate) fn within(file: &Path, workspace: &Path, line: u32, column: u32) -> Self {
        // Cargo leaves one of these in each package that it has vendored or unpacked. People copy theirs to `vendor`.
        let is_fetched = |folder: &Path| {
            let marks =
                [".cargo-checksum.json", ".cargo-ok"].map(|mark| workspace.join(folder).join(mark));
            folder == Path::new("vendor") || marks.iter().any(|mark| mark.exists())
        };
        let own = file.strip_prefix(workspace).ok().filter(|file| {
            let mut folders = file
                .ancestors()
                .skip(1)
                .filter(|folder| folder.parent().is_some());
            !folders.any(is_fetched)
        });
        Position {
            file: own.unwrap_or(file).into(),
            line,
            column,
        }
    }

    /// Whether it is the user's own code, and not a dependency's.
    pub fn is_own(&self) -> bool {
        // On Windows, `std`'s paths have a root but are not absolute.
        !self.file.has_root()
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file.display(), self.line, self.column)
    }
}

/// One function on the way from a loop to what it cannot do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    /// Its path.
    pub function: String,
    /// Where it makes the next call, or does the thing itself.
    pub place: Position,
}

/// What a loop does that a device cannot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    /// The words that follow "this loop", such as "calls the C function `getpid`".
    pub cause: String,
    /// The calls that lead there, from the loop's closure on. A refused capture has none.
    pub chain: Vec<Step>,
    /// A way out.
    pub help: String,
}

impl Refusal {
    pub(crate) fn new(cause: impl Into<String>, help: impl Into<String>) -> Self {
        Refusal {
            cause: cause.into(),
            chain: Vec::new(),
            help: help.into(),
        }
    }

    /// The words that follow "it" or "item 7".
    pub(crate) fn without_subject(&self) -> String {
        let step = self.chain.iter().rfind(|step| step.place.is_own());
        let place = step.or(self.chain.first());
        let place = place.map(|step| format!(" (in `{}` at {})", step.function, step.place));
        format!("{}{}; {}", self.cause, place.unwrap_or_default(), self.help)
    }
}

/// The one-line form, for a launch's error.
impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "it {}", self.without_subject())
    }
}
