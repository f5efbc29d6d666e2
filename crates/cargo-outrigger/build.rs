//! Compiles the simulator's sources as the `libcuda.so.1` that `outrigger sim` carries.
//!
//! `cargo install` installs only executables, and stable cargo cannot depend on another package's shared library.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo did not set {name}"))
}

fn main() {
    let sources = PathBuf::from(variable("DEP_OUTRIGGER_SIM_SOURCES"));
    let library = PathBuf::from(variable("OUT_DIR")).join("libcuda.so.1");
    println!("cargo::rerun-if-changed={}", sources.display());
    if variable("CARGO_CFG_TARGET_OS") != "linux" || variable("CARGO_CFG_TARGET_ENV") != "gnu" {
        return std::fs::write(library, []).expect("OUT_DIR is writable");
    }

    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .arg(sources.join("lib.rs"))
        .args(["--crate-name=cuda", "--crate-type=cdylib", "--edition=2024"])
        .args(["--cfg=libcuda", "--target", &variable("TARGET")])
        .args(["-Cstrip=debuginfo", "-Clink-arg=-Wl,-soname,libcuda.so.1"])
        // Streams have threads of their own, which a `dlclose` would leave without code.
        .arg("-Clink-arg=-Wl,-z,nodelete")
        .arg(format!("-Copt-level={}", variable("OPT_LEVEL")))
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg("-o")
        .arg(library);
    let status = rustc.status().expect("cargo's rustc runs");
    assert!(status.success(), "{rustc:?} failed");
}
