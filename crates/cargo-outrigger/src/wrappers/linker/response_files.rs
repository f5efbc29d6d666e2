//! A linker takes arguments from `@FILE`. rustc uses that when a command line would be too long.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::{fs, io};

use crate::system;

/// What rustc starts a file for Microsoft's linker with.
const UTF_16: [u8; 2] = [0xff, 0xfe];

/// The arguments that rustc means.
pub fn expand(given: &[OsString]) -> io::Result<Vec<OsString>> {
    match given {
        [only] if let Some(path) = system::after(only, "@") => read(path),
        _ => Ok(given.into()),
    }
}

/// rustc writes one argument on each line. Microsoft's linker gets each in quotes, with a backslash before each quote
/// inside. Others get a backslash before each space and backslash.
fn read(path: &OsStr) -> io::Result<Vec<OsString>> {
    let bytes = fs::read(path)?;
    if let Some(wide) = bytes.strip_prefix(&UTF_16) {
        let units = Vec::from_iter(wide.as_chunks().0.iter().copied().map(u16::from_le_bytes));
        let text = String::from_utf16(&units).map_err(io::Error::other)?;
        let unquote = |line: &str| {
            let inside = line
                .strip_prefix('"')
                .and_then(|rest| rest.strip_suffix('"'));
            inside.unwrap_or(line).replace("\\\"", "\"").into()
        };
        return Ok(text.lines().map(unquote).collect());
    }
    let unescape = |line: &str| {
        let mut rest = line.chars();
        let next = || {
            rest.next()
                .and_then(|one| if one == '\\' { rest.next() } else { Some(one) })
        };
        String::from_iter(std::iter::from_fn(next)).into()
    };
    let text = String::from_utf8(bytes).map_err(io::Error::other)?;
    Ok(text
        .split('\n')
        .filter(|line| !line.is_empty())
        .map(unescape)
        .collect())
}

/// The arguments, or if they are many a file in `folder` that has them, as gcc reads it.
pub fn shorten(arguments: Vec<OsString>, folder: &Path) -> io::Result<Vec<OsString>> {
    if arguments.iter().map(|word| word.len() + 1).sum::<usize>() < system::ARGUMENT_BYTES {
        return Ok(arguments);
    }
    let mut text = Vec::new();
    for word in &arguments {
        for &byte in word.as_encoded_bytes() {
            text.extend((byte.is_ascii() && !byte.is_ascii_alphanumeric()).then_some(b'\\'));
            text.push(byte);
        }
        text.push(b'\n');
    }
    let path = folder.join("arguments");
    fs::write(&path, text)?;
    Ok(vec![OsString::from_iter(["@".as_ref(), path.as_os_str()])])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_file_keeps_spaces_quotes_and_backslashes() {
        let folder = tempfile::tempdir().unwrap();
        let words = ["é b.o", "it's\\\"here\""].repeat(20_000);
        let words = Vec::from_iter(words.into_iter().map(OsString::from));
        let short = shorten(words.clone(), folder.path()).unwrap();
        assert_eq!(short.len(), 1);
        assert_eq!(expand(&short).unwrap(), words);
    }

    #[test]
    fn one_for_microsofts_linker_is_read_too() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let text = "\u{feff}\"C:\\é b.o\"\n\"/x:\\\"y\\\"\"\n".encode_utf16();
        fs::write(&file, Vec::from_iter(text.flat_map(u16::to_le_bytes))).unwrap();
        assert_eq!(
            read(file.path().as_os_str()).unwrap(),
            ["C:\\é b.o", "/x:\"y\""]
        );
    }
}
