//! Writes the program.

use std::path::Path;
use std::{env, fs, io};

use random_generator::Program;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let program = Program::of_slice();
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(
        Path::new(&folder).join("program.rs"),
        program.source(&program.loops()),
    )
}
