//! Hashes this crate's sources, since two commits of one version may differ in the contract.

use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=src");
    // This is FNV-1a. The tool and the program may be built by different versions of Rust, whose hashers differ.
    let hash = code(Path::new("src"))?
        .bytes()
        .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        });
    println!("cargo::rustc-env=OUTRIGGER_ABI_REVISION={hash:016x}");
    Ok(())
}

/// The Rust code in a file or a folder, without its layout and its lines of comment.
fn code(path: &Path) -> io::Result<String> {
    if path.is_dir() {
        let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
        let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
        paths.retain(|path| path.is_dir() || path.extension().is_some_and(|kind| kind == "rs"));
        paths.sort();
        return paths.iter().map(|path| code(path)).collect();
    }
    Ok(fs::read_to_string(path)?
        .lines()
        .filter(|line| !line.trim_start().starts_with("//"))
        .flat_map(str::split_whitespace)
        .collect())
}
