//! Compiles the libraries that `outrigger sim` carries: the simulator as `libcuda.so.1`, `libcudart`, and the linker's hooks.
//!
//! `cargo install` installs only executables, and stable cargo cannot depend on another package's shared library.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const DRIVER: &str = "libcuda.so.1";
const RUNTIMES: [(&str, &[&str]); 2] = [
    ("libcudart.so.12", &["--cfg=cuda_12"]),
    ("libcudart.so.13", &[]),
];
const HOOKS: &str = "hooks.so";

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo did not set {name}"))
}

fn run(command: &mut Command) {
    let status = command
        .status()
        .unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(status.success(), "{command:?} failed");
}

/// Compiles the crate that has this `links` key.
fn rustc(key: &str, output: &Path) -> Command {
    let sources = PathBuf::from(variable(&format!("DEP_{key}_SOURCES")));
    println!("cargo::rerun-if-changed={}", sources.display());
    let mut rustc = Command::new(variable("RUSTC"));
    rustc
        .arg(sources.join("lib.rs"))
        .args([
            "--edition=2024",
            "--target",
            &variable("TARGET"),
            "-Cstrip=debuginfo",
        ])
        .args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")))
        .arg("-o")
        .arg(output);
    rustc
}

/// Programs ask for symbols in a version that is named as the library is. rustc cannot give them one, so it does not link.
fn build_runtime(folder: &Path, name: &str, flags: &[&str]) {
    let [archive, versions] = ["runtime.a", "versions.map"].map(|file| folder.join(file));
    run(rustc("OUTRIGGER_CUDART", &archive)
        .args([
            "--crate-name=cudart",
            "--crate-type=staticlib",
            "-Cpanic=abort",
        ])
        .args(flags));
    fs::write(
        &versions,
        format!("{name} {{ global: cuda*; __cuda*; local: *; }};"),
    )
    .expect("OUT_DIR is writable");
    run(
        Command::new(env::var("RUSTC_LINKER").unwrap_or("cc".into()))
            .current_dir(folder)
            .args([
                "-shared",
                "-o",
                name,
                "-Wl,--whole-archive",
                "runtime.a",
                "-Wl,--no-whole-archive",
                DRIVER,
            ])
            .args([
                "-lpthread",
                "-ldl",
                "-Wl,--version-script=versions.map,--gc-sections,--strip-all,-z,defs,-z,nodelete",
            ])
            .arg(format!("-Wl,-soname,{name}")),
    );
    fs::remove_file(archive).expect("OUT_DIR is writable");
}

fn main() {
    let folder = PathBuf::from(variable("OUT_DIR"));
    if variable("CARGO_CFG_TARGET_OS") != "linux" || variable("CARGO_CFG_TARGET_ENV") != "gnu" {
        for name in [DRIVER, RUNTIMES[0].0, RUNTIMES[1].0, HOOKS] {
            fs::write(folder.join(name), []).expect("OUT_DIR is writable");
        }
        return;
    }
    run(rustc("OUTRIGGER_SIM", &folder.join(DRIVER))
        .args(["--crate-name=cuda", "--crate-type=cdylib", "--cfg=libcuda"])
        // Streams have threads of their own, which a `dlclose` would leave without code.
        .arg(format!("-Clink-arg=-Wl,-soname,{DRIVER},-z,nodelete"))
        .arg(format!("-Copt-level={}", variable("OPT_LEVEL"))));
    for (name, flags) in RUNTIMES {
        build_runtime(&folder, name, flags);
    }
    run(rustc("OUTRIGGER_SIM_HOOKS", &folder.join(HOOKS)).args([
        "--crate-name=hooks",
        "--crate-type=cdylib",
        "-Cpanic=abort",
    ]));
}
