//! Which of the user's own lines some code comes from.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use outrigger_llvm::{Frame, Location, Module, Value};

use crate::ir::names;
use crate::report::Position;

/// Remembers which files are the user's, since finding out takes the file system.
pub struct Places<'a> {
    workspace: &'a Path,
    files: HashMap<PathBuf, Option<PathBuf>>,
}

impl<'a> Places<'a> {
    pub fn new(workspace: &'a Path) -> Self {
        Places {
            workspace,
            files: HashMap::new(),
        }
    }

    /// A frame's place, if the user wrote it.
    pub fn own(&mut self, frame: &Frame) -> Option<Position> {
        let file = self.files.entry(frame.file.clone()).or_insert_with(|| {
            let place = Position::of(frame, self.workspace);
            place.is_own().then_some(place.file)
        });
        let place = Position {
            file: file.clone()?,
            line: frame.line,
            column: frame.column,
        };
        (place.line != 0 && !names::is_plumbing(&frame.symbol)).then_some(place)
    }

    /// The innermost of a location's frames that the user wrote.
    pub fn innermost(&mut self, location: Location) -> Option<Position> {
        location.frames().iter().find_map(|frame| self.own(frame))
    }

    /// All of the user's lines in a module, by file.
    pub fn lines(&mut self, module: &Module) -> BTreeMap<PathBuf, BTreeSet<u32>> {
        let (mut lines, mut seen) = (BTreeMap::<_, BTreeSet<_>>::new(), HashSet::new());
        for location in module
            .instructions()
            .into_iter()
            .filter_map(Value::location)
        {
            let chain = std::iter::successors(Some(location), |inner| inner.inlined_at());
            for location in chain.take_while(|&location| seen.insert(location)) {
                if let Some(place) = self.own(&location.frame()) {
                    lines.entry(place.file).or_default().insert(place.line);
                }
            }
        }
        lines
    }
}
