//! Checks every number and position that this crate relies on, against the text that LLVM parses and prints.

mod code;
mod debug_info;

use std::fmt::Debug;

use crate::{Context, Module, Value};

/// What differs from what we expect, each in a few words.
pub fn differences() -> Vec<String> {
    let (context, mut findings) = (Context::new(), Findings::default());
    // Nothing can be read safely if values are taken for others.
    for part in [
        code::kinds,
        code::instructions,
        code::globals,
        code::attributes,
        debug_info::reading,
        debug_info::writing,
        code::generation,
    ] {
        if let Err(error) = part(&context, &mut findings) {
            findings.0.push(error.to_string());
        }
        if !findings.0.is_empty() {
            break;
        }
    }
    findings.0
}

#[derive(Default)]
struct Findings(Vec<String>);

impl Findings {
    fn same<T: PartialEq + Debug>(&mut self, what: &str, found: T, expected: T) {
        if found != expected {
            self.0
                .push(format!("{what} reads as {found:?}, not {expected:?}"));
        }
    }

    fn prints(&mut self, what: &str, text: &str, expected: &str) {
        if !text.contains(expected) {
            self.0.push(format!("{what} does not give `{expected}`"));
        }
    }
}

fn global<'c>(module: &Module<'c>, name: &str) -> Value<'c> {
    module.global(name).expect("the sample defines it")
}
