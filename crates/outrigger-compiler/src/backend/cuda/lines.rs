//! Gives PTX its source lines.
//!
//! LLVM's `.loc` names only the innermost line of inlined code, which is mostly one of `std`'s. Ours names the user's own
//! line, for the sake of profilers and reports, and [lists all frames](PTX_FRAMES) in a comment.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use outrigger_abi::PTX_FRAMES;
use outrigger_llvm::{Location, Module};

use crate::analysis::places::Places;

/// What the lines of a numbered module stand for.
#[derive(Default)]
pub struct Lines {
    files: Vec<PathBuf>,
    /// The operands of `.loc`, for each line from 1 on.
    operands: Vec<String>,
}

#[derive(Clone, Copy)]
struct Point {
    /// As `.file` numbers it.
    file: usize,
    line: u32,
    column: u32,
    is_own: bool,
}

impl Lines {
    /// Gives each chain of inlined calls a line number of its own, which is all that survives code generation.
    pub fn number<'c>(module: &Module<'c>, workspace: &Path) -> Self {
        let (mut lines, mut places) = (Lines::default(), Places::new(workspace));
        let (mut points, mut numbers) = (HashMap::new(), HashMap::new());
        module.number_locations(|location| {
            let point = |location: Location<'c>| {
                *points.entry(location).or_insert_with(|| {
                    let frame = location.frame();
                    Point {
                        file: lines.file(&frame.file),
                        line: frame.line,
                        column: frame.column,
                        is_own: places.own(&frame).is_some(),
                    }
                })
            };
            let chain = std::iter::successors(Some(location), |inner| inner.inlined_at());
            let Some(operands) = operands(chain.map(point).collect()) else {
                return 0;
            };
            *numbers.entry(operands).or_insert_with_key(|operands| {
                lines.operands.push(operands.clone());
                lines.operands.len() as u32
            })
        });
        lines
    }

    /// Puts the places back into the PTX of the numbered module.
    pub fn restore(&self, ptx: &str) -> String {
        let mut text = String::new();
        for line in ptx.lines() {
            let mut words = line.split_whitespace();
            let _infallible = match words.next() {
                Some(".file") => Ok(()),
                Some(".loc") if self.files.is_empty() => Ok(()),
                Some(".loc") => {
                    let number = words.nth(1).and_then(|number| number.parse::<usize>().ok());
                    let operands =
                        number.and_then(|number| self.operands.get(number.checked_sub(1)?));
                    writeln!(text, "\t.loc\t{}", operands.map_or("1 0 0", String::as_str))
                }
                _ => writeln!(text, "{line}"),
            };
        }
        for (number, file) in (1..).zip(&self.files) {
            let _infallible = writeln!(text, "\t.file\t{number} \"{}\"", escaped(file));
        }
        text
    }

    fn file(&mut self, path: &Path) -> usize {
        let known = self.files.iter().position(|file| file.as_os_str() == path);
        1 + known.unwrap_or_else(|| {
            self.files.push(path.into());
            self.files.len() - 1
        })
    }
}

fn operands(mut chain: Vec<Point>) -> Option<String> {
    chain.retain(|point| point.line != 0);
    chain.dedup_by_key(|point| (point.file, point.line));
    let named = chain.iter().find(|point| point.is_own).or(chain.first())?;
    let mut text = format!("{} {} {}", named.file, named.line, named.column);
    if chain.len() > 1 {
        let frames = chain.iter().map(|one| format!("{}:{}", one.file, one.line));
        text.extend([PTX_FRAMES, &Vec::from_iter(frames).join(" ")]);
    }
    Some(text)
}

/// PTX is ASCII.
fn escaped(file: &Path) -> String {
    let escape = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", byte as char),
        b' '..=b'~' => (byte as char).into(),
        _ => format!("\\{byte:03o}"),
    };
    let bytes = file.as_os_str().as_encoded_bytes();
    bytes.iter().map(escape).collect()
}
