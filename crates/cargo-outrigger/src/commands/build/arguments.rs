//! Cargo's arguments, of which we need to know only a few.

use std::ffi::{OsStr, OsString};

use crate::system::after;

/// What follows cargo's subcommand. Nothing after `--` is looked at.
pub struct CargoArguments(pub Vec<OsString>);

impl CargoArguments {
    /// Removes each use of a flag, and gives those words.
    pub fn take(&mut self, flag: &str, has_value: bool) -> Vec<OsString> {
        let mut taken = Vec::new();
        while let Some(index) = self.find(flag) {
            let words = if has_value && self.0[index] == flag {
                2
            } else {
                1
            };
            taken.extend(self.0.drain(index..self.0.len().min(index + words)));
        }
        taken
    }

    /// The value of a flag's first use.
    pub fn value(&self, flag: &str) -> Option<OsString> {
        let index = self.find(flag)?;
        attached(&self.0[index], flag)
            .map(OsString::from)
            .or_else(|| self.0.get(index + 1).cloned())
    }

    /// Whether any argument of cargo's own holds a text.
    pub fn mention(&self, text: &str) -> bool {
        self.0
            .iter()
            .take_while(|word| *word != "--")
            .any(|word| word.to_string_lossy().contains(text))
    }

    /// Removes a flag, and gives its value.
    pub fn take_value(&mut self, flag: &str) -> Option<OsString> {
        let value = self.value(flag)?;
        self.take(flag, true);
        Some(value)
    }

    /// Removes each use of a flag, and gives their values.
    pub fn take_values(&mut self, flag: &str) -> Vec<OsString> {
        let words = self
            .take(flag, true)
            .into_iter()
            .filter(|word| word != flag);
        Vec::from_iter(words.map(|word| attached(&word, flag).unwrap_or(&word).into()))
    }

    #[cfg(target_os = "linux")]
    pub fn has(&self, flag: &str) -> bool {
        self.find(flag).is_some()
    }

    fn find(&self, flag: &str) -> Option<usize> {
        self.0
            .iter()
            .take_while(|word| *word != "--")
            .position(|word| word == flag || attached(word, flag).is_some())
    }
}

fn attached<'a>(word: &'a OsStr, flag: &str) -> Option<&'a OsStr> {
    after(after(word, flag)?, "=")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_are_taken_in_both_forms_and_never_from_the_program() {
        let words = |text: &str| text.split(' ').map(OsString::from).collect::<Vec<_>>();
        let mut arguments =
            CargoArguments(words("--dump a --target-dir=t --dump=b -r -- --dump c"));
        assert_eq!(arguments.value("--target"), None);
        assert_eq!(arguments.take_value("--target-dir"), Some("t".into()));
        assert_eq!(arguments.take("--dump", true), words("--dump a --dump=b"));
        assert_eq!(arguments.0, words("-r -- --dump c"));
    }
}
