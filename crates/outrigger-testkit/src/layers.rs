//! Checks that a crate's modules import each other in one direction only.

use std::fs;
use std::path::{Path, PathBuf};

/// `layers` names all modules at the root of the crate whose sources are in `root`. Each may use those before it.
pub fn assert_layers(root: &Path, layers: &[&str]) {
    let exports = code(&root.join("lib.rs"));
    // A name that the root exports counts as its module.
    let layer = |name: &str| {
        let mut exports = exports
            .lines()
            .filter_map(|line| line.strip_prefix("pub use "));
        let export = exports.find(|path| words(path).skip(1).any(|word| word == name));
        let position = |name| layers.iter().position(|&layer| layer == name);
        position(name).or_else(|| position(words(export?).next()?))
    };
    for file in files(root).iter().filter(|file| !file.ends_with("lib.rs")) {
        let name = file.strip_prefix(root).unwrap().to_str().unwrap();
        let own = words(name).next().and_then(layer);
        let own = own.unwrap_or_else(|| panic!("{name} is in no layer"));
        for used in code(file).split("crate::").skip(1).flat_map(first_names) {
            assert!(
                layer(used).is_none_or(|used| used <= own),
                "{name} uses `{used}`, which comes after it"
            );
        }
    }
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| files(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.into()],
    }
}

/// Tests and links in comments may point anywhere, so they are left out.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap().replace("\r\n", "\n");
    let code = text.split("#[cfg(test)]\nmod tests").next().unwrap();
    let lines = code.split("#[cfg(test)]\nfn ").next().unwrap().lines();
    Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty())
}

/// The first name of the path that a text starts with, or of each path in a group.
fn first_names(text: &str) -> Vec<&str> {
    let (mut starts, mut depth) = (vec![0], 0);
    for (at, mark) in text.char_indices() {
        match (mark, depth) {
            ('{', _) => depth += 1,
            (_, 0) | ('}', 1) => break,
            ('}', _) => depth -= 1,
            (',', 1) if !text[at + 1..].trim_start().starts_with('}') => starts.push(at),
            _ => {}
        }
    }
    Vec::from_iter(
        starts
            .into_iter()
            .filter_map(|at| words(&text[at..]).next()),
    )
}
