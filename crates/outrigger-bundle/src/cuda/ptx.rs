//! PTX text: `.version`, `.target`, then declarations, among them an `.entry` for each kernel.

use std::collections::HashSet;

use memchr::memmem;
use outrigger_abi::signature::{Class, Declared, Slot};

use crate::bytes::text;
use crate::error::{Error, Result};

pub struct Ptx<'a> {
    pub arch: String,
    pub entries: Vec<Entry<'a>>,
}

/// A kernel. Its parameters are read only for those who ask.
pub struct Entry<'a> {
    pub name: &'a [u8],
    /// Where its name is preceded by blanks at most.
    offset: usize,
}

pub fn starts(data: &[u8]) -> bool {
    skip_blank(data)
        .strip_prefix(b".version")
        .is_some_and(|rest| skip_blank(rest).first().is_some_and(u8::is_ascii_digit))
}

impl<'a> Ptx<'a> {
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        let (entry, target) = (
            memmem::Finder::new(".entry"),
            memmem::Finder::new(".target"),
        );
        let mut arch = None;
        let mut seen = HashSet::new();
        let mut entries = Vec::new();
        let (mut opened, mut closed) = (0, 0);
        for (start, code) in code(data) {
            if arch.is_none() {
                arch = target
                    .find(code)
                    .map(|at| text(word(&data[start + at + ".target".len()..])));
            }
            for at in entry.find_iter(code) {
                let offset = start + at + ".entry".len();
                let (before, after) = (&code[..at], &data[offset..]);
                let is_directive = after.first().is_some_and(|&byte| !is_name(byte));
                // GCC declares each kernel before it defines it.
                if is_directive
                    && !before.trim_ascii_end().ends_with(b".extern")
                    && seen.insert(word(after))
                {
                    entries.push(Entry {
                        name: word(after),
                        offset,
                    });
                }
            }
            opened += memchr::memchr_iter(b'{', code).count();
            closed += memchr::memchr_iter(b'}', code).count();
        }
        let arch = arch.ok_or_else(|| Error::new(0, "the PTX is damaged: it has no `.target`"))?;
        if opened != closed || (opened == 0 && !entries.is_empty()) {
            return Err(Error::new(
                data.len(),
                "the PTX is cut short or corrupt: a function's body does not end",
            ));
        }
        Ok(Ptx { arch, entries })
    }
}

impl Entry<'_> {
    /// `data` is the text that it was found in. Whether the rest of that is sound is for the driver to say.
    pub fn parameters(&self, data: &[u8]) -> Result<Vec<Declared>> {
        let mut tokens = tokens(&data[self.offset..]).skip(1);
        let list: Vec<&str> = match tokens.next() {
            Some("(") => tokens.take_while(|&token| token != ")").collect(),
            _ => Vec::new(),
        };
        let declarations = list
            .split(|&token| token == ",")
            .filter(|words| !words.is_empty());
        let parameters = declarations.enumerate().map(|(index, words)| {
            parameter(words).ok_or_else(|| {
                let name = text(self.name);
                let cause = format!(
                    "parameter {index} of `{name}` is not declared as a number or an array"
                );
                Error::new(self.offset, cause)
            })
        });
        parameters.collect()
    }
}

fn parameter(mut words: &[&str]) -> Option<Declared> {
    let (mut align, mut element, mut is_pointer) = (1, None, false);
    let (name, extents) = loop {
        words = match *words {
            [
                ".param" | ".global" | ".shared" | ".const" | ".local",
                ref rest @ ..,
            ] => rest,
            [".ptr", ref rest @ ..] => {
                is_pointer = true;
                rest
            }
            // After `.ptr` it is that of the items pointed to.
            [".align", bytes, ref rest @ ..] => {
                align = if is_pointer {
                    align
                } else {
                    number(bytes).filter(|bytes| bytes.is_power_of_two())?
                };
                rest
            }
            [ty, ref rest @ ..] if ty.starts_with('.') => {
                element = Some(element_type(ty)?);
                rest
            }
            _ => break words.split_first()?,
        };
    };
    let (class, bytes) = element?;
    let size = extents
        .chunks(3)
        .try_fold(bytes, |size, extent| match *extent {
            ["[", count, "]"] => size.checked_mul(number(count)?),
            _ => None,
        })?;
    let class = match class {
        _ if !extents.is_empty() => Class::Bytes,
        _ if is_pointer => Class::Pointer,
        class => class,
    };
    Some(Declared::Typed {
        name: (*name).into(),
        slot: Slot {
            class,
            size,
            align: align.max(bytes),
        },
    })
}

fn element_type(name: &str) -> Option<(Class, u64)> {
    let (kind, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let bytes = number(bits).filter(|bits| matches!(bits, 8 | 16 | 32 | 64 | 128))? / 8;
    match kind {
        ".u" | ".s" => Some((Class::Integer, bytes)),
        ".f" if bytes > 2 => Some((Class::Float, bytes)),
        ".b" | ".f" => Some((Class::Bytes, bytes)),
        _ => None,
    }
}

fn number(text: &str) -> Option<u64> {
    let text = text.trim_end_matches('U');
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&text[2..], 16).ok(),
        [b'0', ..] => u64::from_str_radix(text, 8).ok(),
        _ => text.parse().ok(),
    }
}

/// Words, directives and single marks, up to the first byte that is not ASCII outside a comment.
fn tokens(mut rest: &[u8]) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = skip_blank(rest);
        let (&first, after) = rest.split_first()?;
        let goes_on = |&&byte: &&u8| is_name(byte) && (first == b'.' || is_name(first));
        let token;
        (token, rest) = rest.split_at(1 + after.iter().take_while(goes_on).count());
        str::from_utf8(token).ok()
    })
}

/// The runs of text between comments and strings, each with its offset.
fn code(data: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at;
        let rest = data.get(start..).filter(|rest| !rest.is_empty())?;
        let (code, other) = rest.split_at(memchr::memchr2(b'/', b'"', rest).unwrap_or(rest.len()));
        at += code.len()
            + match other {
                [b'"', string @ ..] => {
                    2 + memchr::memchr2(b'"', b'\n', string).unwrap_or(string.len())
                }
                _ => comment_len(other).unwrap_or(1),
            };
        Some((start, code))
    })
}

fn comment_len(data: &[u8]) -> Option<usize> {
    match data {
        [b'/', b'/', ..] => Some(memchr::memchr(b'\n', data).unwrap_or(data.len())),
        [b'/', b'*', rest @ ..] => Some(memmem::find(rest, b"*/").map_or(data.len(), |at| at + 4)),
        _ => None,
    }
}

fn skip_blank(mut data: &[u8]) -> &[u8] {
    loop {
        data = data.trim_ascii_start();
        match comment_len(data) {
            Some(len) => data = &data[len..],
            None => return data,
        }
    }
}

fn word(data: &[u8]) -> &[u8] {
    let data = skip_blank(data);
    &data[..data.iter().take_while(|&&byte| is_name(byte)).count()]
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%')
}
