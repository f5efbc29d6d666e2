//! Says in one line where some code comes from.

use super::{Frame, Listing};

impl Listing {
    /// For each origin its innermost line, and the user's lines that it is inlined at. Code without a line has no text.
    pub fn places(&self) -> Vec<String> {
        let is_own = Vec::from_iter(self.files.iter().map(|file| !is_library(file)));
        let place = |stack: &Vec<Frame>| {
            let outer = stack
                .iter()
                .skip(1)
                .filter(|frame| is_own[frame.0 as usize]);
            let mut frames = Vec::from_iter(stack.first().into_iter().chain(outer));
            frames.dedup();
            let texts = frames
                .iter()
                .map(|&&(file, line)| format!("{}:{line}", self.files[file as usize]));
            Vec::from_iter(texts).join(", inlined at ")
        };
        self.stacks.iter().map(place).collect()
    }
}

/// Whether a file lies where Rust's toolchain, cargo, the system or a checkout of Outrigger keep theirs.
fn is_library(file: &str) -> bool {
    let parts = Vec::from_iter(file.split(['/', '\\']));
    parts.windows(3).any(|parts| match parts {
        ["", "rustc" | "rust", _] | [_, "rustlib", "src"] | ["", "usr", "include"] => true,
        [_, "registry", "src"] | [_, "git", "checkouts"] => true,
        ["crates", name, "src"] => name.starts_with("outrigger"),
        _ => false,
    })
}
