//! Writes the programs.

use std::path::PathBuf;
use std::{env, fs, io};

use random_generator::{Program, chains};

/// So many neighbouring seeds have each end of a chain once.
const CHAINS: u64 = 40;

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-env-changed=CHAIN_ROUND");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let program = Program::of_slice();
    fs::write(folder.join("program.rs"), program.source(&program.loops()))?;
    let round: u64 = env::var("CHAIN_ROUND").map_or(0, |text| text.parse().expect("a number"));
    let seeds = round * CHAINS..(round + 1) * CHAINS;
    fs::write(folder.join("chains.rs"), chains::source(seeds))
}
