//! Carries the inlined calls of Outrigger's own PTX through `ptxas`.
//!
//! With PTX's `inlined_at`, `ptxas` gives neighbours that share their innermost line the callers of the first of them.
//! So each chain of calls goes through it as a line of its own, in a file that does not exist.

use std::collections::HashMap;

use crate::code::Code;
use crate::listing::assembly::listed_frames;

const FILE: &str = "\"outrigger-frames\"";

/// For each line of that file from 1 on, its frames as `nvdisasm` would print them.
pub struct Frames(Vec<String>);

impl Frames {
    /// `None` for any code but PTX that lists its frames.
    pub fn number(code: &Code) -> Option<(Self, Code)> {
        let ptx = std::str::from_utf8(&code.bytes)
            .ok()
            .filter(|_| code.kind == "ptx")?;
        let declared = |line| {
            let (number, name) = str::trim(line)
                .strip_prefix(".file")?
                .trim()
                .split_once(' ')?;
            Some((number.parse::<u32>().ok()?, name))
        };
        let files: HashMap<_, _> = ptx.lines().filter_map(declared).collect();
        let own = files.keys().max()?.checked_add(1)?;
        let (mut chains, mut text) = (Vec::new(), String::new());
        for line in ptx.lines() {
            let Some(frames) =
                listed_frames(line).filter(|_| line.trim_start().starts_with(".loc"))
            else {
                text.extend([line, "\n"]);
                continue;
            };
            let places = frames
                .filter_map(|(file, line)| Some(format!("{}, line {line}", files.get(&file)?)));
            chains.push(Vec::from_iter(places).join(" inlined at "));
            text += &format!("\t.loc\t{own} {} 0\n", chains.len());
        }
        text += &format!("\t.file\t{own} {FILE}\n");
        let numbered = Code {
            bytes: text.into_bytes(),
            kind: code.kind.clone(),
            arch: code.arch.clone(),
            extension: code.extension.clone(),
        };
        (!chains.is_empty()).then_some((Self(chains), numbered))
    }

    /// Puts them back into the listing of the numbered code.
    pub fn restore(&self, listing: &mut Code) {
        let (mark, mut text) = (format!("{FILE}, line "), String::new());
        for line in String::from_utf8_lossy(&listing.bytes).lines() {
            let restored = line.split_once(&mark).and_then(|(start, number)| {
                let index = number.trim().parse::<usize>().ok()?.checked_sub(1)?;
                Some((start, self.0.get(index)?.as_str()))
            });
            let (start, frames) = restored.unwrap_or((line, ""));
            text.extend([start, frames, "\n"]);
        }
        listing.bytes = text.into_bytes();
    }
}
