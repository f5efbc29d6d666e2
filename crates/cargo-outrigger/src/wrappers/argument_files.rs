//! rustc takes arguments from `@FILE`, one on each line. Cargo uses that when a command line would be too long.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use tempfile::NamedTempFile;

use crate::system::{self, ARGUMENT_BYTES};

/// A file that cannot be read is left for rustc to report.
pub fn expand(words: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let read = |word: &OsStr| {
        let path = system::after(word, "@")?;
        let text = fs::read_to_string(path).ok()?;
        Some(Vec::from_iter(text.lines().map(OsString::from)))
    };
    let expanded = words
        .into_iter()
        .map(|word| read(&word).unwrap_or(vec![word]));
    expanded.flatten().collect()
}

/// Gives a command its arguments. If they are many, the file that has them must outlast it.
pub fn pass(
    command: &mut Command,
    words: &[OsString],
    folder: &Path,
) -> io::Result<Option<NamedTempFile>> {
    if words.iter().map(|word| word.len() + 1).sum::<usize>() < ARGUMENT_BYTES {
        command.args(words);
        return Ok(None);
    }
    // Before the first flag there may be the programs that a wrapper is to run.
    let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
    let (programs, rest) = words.split_at(words.iter().position(is_flag).unwrap_or(0));
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(rest.join("\n".as_ref()).as_encoded_bytes())?;
    command
        .args(programs)
        .arg(OsString::from_iter(["@".as_ref(), file.path().as_os_str()]));
    Ok(Some(file))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_arguments_go_through_a_file_and_come_back() {
        let folder = tempfile::tempdir().unwrap();
        let flags = (0..20_000).map(|index| format!("-L a folder {index}"));
        let words = Vec::from_iter(
            ["rustc".into()]
                .into_iter()
                .chain(flags)
                .map(OsString::from),
        );
        let mut command = Command::new("wrapper");
        let _file = pass(&mut command, &words, folder.path()).unwrap();
        assert_eq!(command.get_args().len(), 2);
        assert_eq!(expand(command.get_args().map(OsString::from)), words);
    }
}
