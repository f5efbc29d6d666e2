//! Keeps the names in a file from acting on the terminal that shows them.

use std::borrow::Cow;
use std::io::{self, Write};

pub fn for_terminal(text: &str) -> Cow<'_, str> {
    // Without an early exit this check vectorises, and a large library has tens of megabytes of names.
    if text
        .bytes()
        .fold(true, |plain, byte| plain & matches!(byte, b' '..=b'~'))
    {
        return text.into();
    }
    let mut shown = String::new();
    for character in text.chars() {
        match is_unsafe(character) {
            true => shown.extend(character.escape_default()),
            false => shown.push(character),
        }
    }
    shown.into()
}

/// Like [`for_terminal`], for a line of code.
pub fn keep_tabs(line: &str) -> String {
    line.split('\t')
        .map(for_terminal)
        .collect::<Vec<_>>()
        .join("\t")
}

/// The same error without control codes, which a tool may quote from the file.
pub fn harmless(error: &anyhow::Error) -> anyhow::Error {
    anyhow::anyhow!(
        format!("{error:#}")
            .lines()
            .map(keep_tabs)
            .collect::<Vec<_>>()
            .join("\n")
    )
}

/// Takes `serde_json`'s output, which has whole characters in each write and escapes only the controls below a space.
pub struct Json<W>(pub W);

impl<W: Write> Write for Json<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.is_ascii() && !bytes.contains(&0x7f) {
            return self.0.write(bytes);
        }
        for character in String::from_utf8_lossy(bytes).chars() {
            match is_unsafe(character) {
                true => write!(self.0, "\\u{:04x}", u32::from(character))?,
                false => write!(self.0, "{character}")?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// Control codes, and the characters that break or reorder a line.
fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
