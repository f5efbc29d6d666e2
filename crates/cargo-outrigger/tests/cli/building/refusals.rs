//! Builds that cannot work, and what they say.

use std::fs;

use super::{PROBE, Project, assert_says, fails};
use crate::support::{succeeds, workspace};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A stand-in for the crate that holds the contract with the tool.
fn contract(version: &str) -> Project {
    let project = Project::new(&format!(
        "--- Cargo.toml
[package]
name = 'outrigger-abi'
description = 'A stand-in. Internal.'
version = '{version}'
edition = '2024'
--- src/lib.rs"
    ));
    let script = workspace().join("crates/outrigger-abi/build.rs");
    fs::copy(script, project.path("build.rs")).unwrap();
    project
}

#[test]
fn a_crate_of_another_release_or_commit_is_named_with_the_command_to_run() {
    assert_says(
        &fails(&mut contract("9.1.2").tool("build --target-dir target")),
        &[
            "uses version 9.1.2 of the `outrigger` crate",
            "cargo install --locked cargo-outrigger@9.1.2",
            &format!("cargo add outrigger@={VERSION}"),
        ],
    );
    assert_says(
        &fails(&mut contract(VERSION).tool("build --target-dir target")),
        &["come from different commits", "cargo install --locked"],
    );
}

#[test]
fn a_toolchain_whose_llvm_cannot_be_used_is_named_with_a_way_out() {
    let project = Project::package("early", "main.rs", PROBE);
    let with_rustc = |script: &str| {
        project.write("rustc", &format!("#!/bin/sh\n{script}"));
        fails(project.tool("build").env("RUSTC", project.path("rustc")))
    };
    assert_says(
        &with_rustc(r#"rustc "$@" | sed 's/^LLVM version.*/LLVM version: 21.1.0/'"#),
        &["uses LLVM 21.1.0", "rustup update"],
    );
    assert_says(
        &with_rustc(r#"rustc "$@" | sed 's/^LLVM version.*/LLVM version: 99.1.0/'"#),
        &["writes the bitcode of LLVM 99", "set OUTRIGGER_LLVM"],
    );
    assert_says(
        &with_rustc(r#"if [ "$1" = --print=sysroot ]; then pwd; else rustc "$@"; fi"#),
        &["has no LLVM library", "set OUTRIGGER_LLVM"],
    );
    assert_says(
        &fails(project.tool("build").env("OUTRIGGER_LLVM", "./Cargo.toml")),
        &["cannot use ./Cargo.toml as LLVM"],
    );
}

#[test]
fn arguments_that_would_lose_the_device_code_are_refused() {
    let project = contract(VERSION);
    let foreign = "cannot build device code for `i686-unknown-linux-gnu`";
    for (words, phrase) in [
        ("build --target i686-unknown-linux-gnu", foreign),
        (
            "wrap -- cargo build --target i686-unknown-linux-gnu",
            foreign,
        ),
        (
            "build --config build.rustc-wrapper='env'",
            "set RUSTC_WRAPPER",
        ),
        ("build --devices cpu,tpu", "no device \"tpu\""),
        ("wrap -- ./missing", "cannot run `./missing`"),
    ] {
        let mut build = project.tool(words);
        assert_says(&fails(build.env("CARGO_TARGET_DIR", "target")), &[phrase]);
    }
}

#[test]
fn a_static_or_rust_library_is_refused_alone_and_a_warning_beside_a_usable_one() {
    let build = |kinds: &str| {
        let project = Project::new(&format!(
            "--- Cargo.toml\npackage = {{ name = 'archive', edition = '2024' }}\nlib.crate-type = {kinds}\n--- src/lib.rs"
        ));
        let output = project.tool("build --target-dir target").output().unwrap();
        (
            output.status.success(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    for (kinds, level, kind) in [
        ("['staticlib']", "error", "staticlib"),
        ("['dylib']", "error", "dylib"),
        ("['cdylib', 'staticlib']", "warning", "staticlib"),
    ] {
        let (has_built, said) = build(kinds);
        let title = format!("{level}: `cargo outrigger` cannot make a usable `{kind}`");
        assert_says(&said, &[&title, "use `crate-type = [\"cdylib\"]`"]);
        assert_eq!(has_built, level == "warning");
    }
}

#[test]
fn a_build_inside_a_build_does_not_wrap_the_wrapper() {
    let project = Project::new(
        "--- Cargo.toml\npackage = { name = 'inner', edition = '2024' }\n--- src/lib.rs",
    );
    let mut outer = project.tool("wrap --");
    outer.args([env!("CARGO_BIN_EXE_outrigger"), "build"]);
    succeeds(outer.env("CARGO_TARGET_DIR", "target"));
}
