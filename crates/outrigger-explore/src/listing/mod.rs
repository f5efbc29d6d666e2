//! Text whose lines know what they are and which source lines they came from.

pub mod assembly;
pub mod llvm_ir;
mod places;
pub mod structured;

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// A disassembly. It is stored by column, so that a large one crosses to the page quickly.
#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    /// Each line ends in `\n`, and holds no other control code than tabs.
    pub(crate) text: String,
    /// The letter of each line's [`Class`].
    pub(crate) classes: String,
    /// For each line, its place in `stacks`.
    pub(crate) origins: Vec<Origin>,
    /// Places in the source, each followed by those that it was inlined into. The first is empty.
    pub(crate) stacks: Vec<Vec<Frame>>,
    pub(crate) files: Vec<String>,
    pub(crate) functions: Vec<Function>,
    pub(crate) syntax: Syntax,
    /// Whether it stops early, at the limit of its [`Extent`].
    pub truncated: bool,
    /// What the reader should know, such as why no line has a source.
    pub notes: Vec<String>,
}

pub type Origin = u32;
pub const NOWHERE: Origin = 0;

/// A place in `files`, and a line.
pub type Frame = (u32, u32);

/// What a line is, for filters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum Class {
    Instruction = b'i',
    Label = b'l',
    Directive = b'd',
    Debug = b'g',
    Comment = b'c',
    Blank = b'b',
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Syntax {
    #[default]
    Assembly,
    Llvm,
    Spirv,
}

#[derive(Serialize, Deserialize)]
pub struct Function {
    /// Demangled.
    pub name: String,
    pub start: usize,
    pub end: usize,
}

/// How much of some code is wanted.
#[derive(Clone, Serialize, Deserialize)]
pub struct Extent {
    /// Only the functions whose symbol or demangled name contains this.
    pub only: Option<String>,
    /// The listing stops at this many lines, or at 200 times as many bytes.
    pub max_lines: usize,
}

impl Listing {
    /// Each line that is not of a `hidden` class, with its index among the [`places`](Self::places).
    pub fn lines<'a>(&'a self, hidden: &'a [Class]) -> impl Iterator<Item = (&'a str, usize)> {
        let lines = self
            .text
            .lines()
            .zip(self.classes.bytes())
            .zip(&self.origins);
        lines
            .filter(|((_, letter), _)| !hidden.iter().any(|&class| class as u8 == *letter))
            .map(|((text, _), &origin)| (text, origin as usize))
    }

    /// Whether it has no line.
    pub fn is_empty(&self) -> bool {
        self.origins.is_empty()
    }
}

/// Collects the lines that an [`Extent`] asks for.
pub struct Builder<'a> {
    listing: Listing,
    extent: &'a Extent,
    files: HashMap<String, u32>,
    stacks: HashMap<Vec<Frame>, Origin>,
    names: HashMap<String, String>,
    /// The wanted function that is being written.
    open: Option<Function>,
}

impl<'a> Builder<'a> {
    pub fn new(syntax: Syntax, extent: &'a Extent) -> Self {
        Self {
            listing: Listing {
                syntax,
                stacks: vec![Vec::new()],
                ..Listing::default()
            },
            extent,
            files: HashMap::new(),
            names: HashMap::new(),
            stacks: HashMap::from([(Vec::new(), NOWHERE)]),
            open: None,
        }
    }

    /// Demangles the symbols that will be met. That is much quicker for all of them at once.
    pub fn learn_symbols<'s>(&mut self, symbols: impl IntoIterator<Item = &'s str>) {
        let names = outrigger_bundle::demangle(symbols.into_iter().map(unprefixed));
        self.names.extend(
            names
                .into_iter()
                .map(|(symbol, name)| (symbol.to_owned(), name)),
        );
    }

    /// A symbol's name in the source, or else the symbol.
    pub fn readable(&self, symbol: &str) -> String {
        self.names
            .get(unprefixed(symbol))
            .map_or(symbol, String::as_str)
            .to_owned()
    }

    /// Starts a function, and says whether its lines are wanted.
    pub fn begin_function(&mut self, symbol: &str) -> bool {
        self.end_function();
        let name = self.readable(symbol);
        let wanted = self
            .extent
            .only
            .as_deref()
            .is_none_or(|text| symbol.contains(text) || name.contains(text));
        let start = self.listing.origins.len();
        self.open = (wanted && !self.is_full()).then_some(Function {
            name,
            start,
            end: start,
        });
        self.open.is_some()
    }

    pub fn end_function(&mut self) {
        if let Some(function) = self.open.take() {
            self.listing.functions.push(Function {
                end: self.listing.origins.len(),
                ..function
            });
        }
    }

    pub fn push(&mut self, class: Class, line: &str, origin: Origin) {
        if self.extent.only.is_some() && self.open.is_none() {
            return;
        }
        let listing = &mut self.listing;
        if listing.origins.len() >= self.extent.max_lines
            || listing.text.len() / 200 >= self.extent.max_lines
        {
            listing.truncated = true;
            return;
        }
        if line.bytes().any(|byte| byte < b' ' && byte != b'\t') {
            for letter in line.chars() {
                match letter < ' ' && letter != '\t' {
                    true => listing.text.extend(letter.escape_default()),
                    false => listing.text.push(letter),
                }
            }
        } else {
            listing.text.push_str(line);
        }
        listing.text.push('\n');
        listing.classes.push(class as u8 as char);
        listing.origins.push(origin);
    }

    /// Whether lines are being dropped, so that a reader may as well stop.
    pub fn is_full(&self) -> bool {
        self.listing.truncated
    }

    pub fn file(&mut self, folder: &str, name: &str) -> u32 {
        let joined;
        let path = if folder.is_empty() {
            name
        } else {
            joined = Path::new(folder).join(name).display().to_string();
            &joined
        };
        if let Some(&file) = self.files.get(path) {
            return file;
        }
        let file = self.listing.files.len() as u32;
        self.listing.files.push(path.to_owned());
        self.files.insert(path.to_owned(), file);
        file
    }

    /// The origin for `frames`, innermost first. Compilers give line 0 to code that has no one line.
    pub fn origin(&mut self, frames: &[Frame]) -> Origin {
        let frames: Vec<_> = frames
            .iter()
            .copied()
            .filter(|&(_, line)| line != 0)
            .take(MAX_FRAMES)
            .collect();
        *self.stacks.entry(frames).or_insert_with_key(|frames| {
            self.listing.stacks.push(frames.clone());
            self.listing.stacks.len() as Origin - 1
        })
    }

    pub fn frames(&self, origin: Origin) -> &[Frame] {
        &self.listing.stacks[origin as usize]
    }

    pub fn note(&mut self, note: String) {
        if !self.listing.notes.contains(&note) {
            self.listing.notes.push(note);
        }
    }

    pub fn finish(mut self) -> Listing {
        self.end_function();
        self.listing
    }
}

/// Inlining is followed this deep, which also ends a cycle in corrupt debug information.
pub const MAX_FRAMES: usize = 256;

/// A mangled symbol without the extra underscore that Mach-O gives it.
fn unprefixed(symbol: &str) -> &str {
    symbol
        .strip_prefix('_')
        .filter(|rest| rest.starts_with('_'))
        .unwrap_or(symbol)
}

/// The first string literal in `text`, and what follows it. Assemblers escape bytes in octal, and LLVM IR in hex.
fn quoted(text: &str, radix: u32) -> Option<(String, &str)> {
    let digits = if radix == 8 { 3 } else { 2 };
    let mut rest = text.split_once('"')?.1;
    let mut bytes = Vec::new();
    loop {
        let (plain, special) = rest.split_at(rest.find(['"', '\\'])?);
        bytes.extend(plain.bytes());
        rest = &special[1..];
        if special.starts_with('"') {
            return Some((String::from_utf8_lossy(&bytes).into_owned(), rest));
        }
        let code = rest
            .get(..digits)
            .and_then(|code| u8::from_str_radix(code, radix).ok());
        let (byte, length) = match (code, rest.as_bytes().first()) {
            (Some(code), _) => (code, digits),
            (_, Some(&escaped @ (b'"' | b'\\'))) => (escaped, 1),
            _ => (b'\\', 0),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// The number that `text` starts with.
fn leading_number(text: &str) -> Option<u32> {
    text[..text
        .find(|letter: char| !letter.is_ascii_digit())
        .unwrap_or(text.len())]
        .parse()
        .ok()
}

#[cfg(test)]
impl Listing {
    /// One line for each: its class, its frames, and its text.
    fn sketch(&self) -> Vec<String> {
        let lines = self
            .text
            .lines()
            .zip(self.classes.chars())
            .zip(&self.origins);
        let frame = |&(file, line): &Frame| format!(" {}:{line}", self.files[file as usize]);
        let frames = |origin: Origin| {
            self.stacks[origin as usize]
                .iter()
                .map(frame)
                .collect::<String>()
        };
        lines
            .map(|((text, class), &origin)| format!("{class}{} | {}", frames(origin), text.trim()))
            .collect()
    }
}
