//! Checks that a program's `outrigger` crate and this tool come from one release.
//!
//! They must agree on all of `outrigger-abi`. The check runs when that crate is compiled, which is early in a build.

use std::env;
use std::path::Path;
use std::process::Command;

use outrigger_abi::REVISION;

use super::diagnostic::Diagnostic;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Each crate of the program depends on this, since another release may give rustc other flags.
pub const VERSION_VARIABLE: &str = "OUTRIGGER_INTERNAL_VERSION";
/// `outrigger-abi` depends on this, so that a new tool checks it again.
pub const REVISION_VARIABLE: &str = "OUTRIGGER_INTERNAL_REVISION";

pub fn announce(build: &mut Command) {
    build
        .env(VERSION_VARIABLE, VERSION)
        .env(REVISION_VARIABLE, REVISION);
}

/// What is wrong with the `outrigger-abi` that cargo's variables describe, if anything.
pub fn mismatch() -> Option<Diagnostic> {
    let variable = |name| env::var(name).unwrap_or_default();
    let version = variable("CARGO_PKG_VERSION");
    if version != VERSION {
        let message = format!(
            "this project uses version {version} of the `outrigger` crate, but `cargo outrigger` is version {VERSION}"
        );
        return Some(Diagnostic::plain(message).with_help(&format!(
            "run `cargo install --locked cargo-outrigger@{version}` to change the tool, \
             or `cargo add outrigger@={VERSION}` to change the crate"
        )));
    }
    (variable("OUTRIGGER_ABI_REVISION") != REVISION).then(|| {
        let message = format!(
            "the `outrigger` crate and `cargo outrigger` are both version {VERSION}, but come from different commits"
        );
        let tool = Path::new(&variable("CARGO_MANIFEST_DIR")).with_file_name("cargo-outrigger");
        Diagnostic::plain(message).with_help(&match tool.is_dir() {
            true => format!(
                "install the tool that belongs to the crate: `cargo install --locked --path {tool:?}`"
            ),
            false => format!(
                "install the tool that belongs to the crate: `cargo install --locked --force cargo-outrigger@{VERSION}`"
            ),
        })
    })
}
