//! Finds the user's Rust toolchain, and checks it before any dependency is built.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use outrigger_llvm::KNOWN_VERSIONS;

use super::project::output;
use crate::wrappers::{self, Toolchain};

/// The oldest Rust whose LLVM this release reads.
const RUST: &str = env!("CARGO_PKG_RUST_VERSION");

pub fn find(config: &cargo_config2::Config) -> anyhow::Result<Toolchain> {
    let ask = |question| {
        let mut rustc = Command::new(config.build.rustc.as_deref().unwrap_or("rustc".as_ref()));
        rustc.arg(question);
        output(rustc)
    };
    let facts = ask("-vV")?;
    let fact = |name: &str| {
        let mut lines = facts.lines();
        let value = lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.with_context(|| {
            format!("`rustc -vV` names no {name}; use Rust {RUST} from https://rustup.rs")
        })
    };
    let (host, release, llvm_version) = (fact("host")?, fact("release")?, fact("LLVM version")?);
    let major = llvm_version
        .split('.')
        .next()
        .and_then(|major| major.parse().ok());
    let oldest = *KNOWN_VERSIONS.start();
    let major: u32 = major.filter(|&major| major >= oldest).with_context(|| {
        format!(
            "Rust {release} uses LLVM {llvm_version}, but Outrigger needs LLVM {oldest} or later; \
             run `rustup update`, or build with plain cargo for the `host` device alone"
        )
    })?;

    let sysroot = ask("--print=sysroot")?;
    let sysroot = Path::new(sysroot.trim_end_matches('\n'));
    let llvm = outrigger_llvm::toolchain_library(sysroot)?;
    let loaded = outrigger_llvm::load(&llvm)?;
    ensure!(
        loaded >= major,
        "Rust {release} writes the bitcode of LLVM {major}, which {}, an LLVM {loaded}, cannot read; \
         set OUTRIGGER_LLVM to a libLLVM of version {major}",
        llvm.display()
    );
    if !KNOWN_VERSIONS.contains(&loaded) {
        eprintln!(
            "note: LLVM {loaded} is newer than any that this Outrigger was tested with, but passes its self-test"
        );
    }
    let own = |program: &Option<std::path::PathBuf>| {
        program.clone().filter(|path| !wrappers::is_wrapper(path))
    };
    Ok(Toolchain {
        host: host.into(),
        sysroot: sysroot.into(),
        llvm,
        llvm_is_newer: loaded > major,
        rustc_wrapper: own(&config.build.rustc_wrapper),
        rustdoc: own(&config.build.rustdoc).unwrap_or("rustdoc".into()),
    })
}
