//! PTX text: `.version`, `.target`, then declarations, among them an `.entry` for each kernel.

use std::collections::HashSet;

use memchr::memmem;

use super::Contents;
use crate::bytes::text;
use crate::error::{Error, Result};
use crate::read::Kernel;

pub(in crate::read) fn starts(data: &[u8]) -> bool {
    skip_blank(data)
        .strip_prefix(b".version")
        .is_some_and(|rest| skip_blank(rest).first().is_some_and(u8::is_ascii_digit))
}

pub(in crate::read) fn read(data: &[u8]) -> Result<Contents> {
    let (entry, target) = (
        memmem::Finder::new(".entry"),
        memmem::Finder::new(".target"),
    );
    let mut arch = None;
    let mut seen = HashSet::new();
    let mut kernels = Vec::new();
    let (mut opened, mut closed) = (0, 0);
    for (start, code) in code(data) {
        if arch.is_none() {
            arch = target
                .find(code)
                .map(|at| text(word(&data[start + at + ".target".len()..])));
        }
        for at in entry.find_iter(code) {
            let (before, after) = (&code[..at], &data[start + at + ".entry".len()..]);
            let is_directive = after.first().is_some_and(|&byte| !is_name(byte));
            // GCC declares each kernel before it defines it.
            if is_directive
                && !before.trim_ascii_end().ends_with(b".extern")
                && seen.insert(word(after))
            {
                kernels.push(Kernel::named(word(after)));
            }
        }
        opened += memchr::memchr_iter(b'{', code).count();
        closed += memchr::memchr_iter(b'}', code).count();
    }
    if arch.is_none() {
        return Err(Error::new(0, "the PTX is damaged: it has no `.target`"));
    }
    if opened != closed || (opened == 0 && !kernels.is_empty()) {
        return Err(Error::new(
            data.len(),
            "the PTX is cut short or corrupt: a function's body does not end",
        ));
    }
    Ok(Contents::new("ptx", arch, kernels))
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
