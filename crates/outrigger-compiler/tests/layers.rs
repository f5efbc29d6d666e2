//! The compiler's modules import each other in one direction only.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may use those before it.
const LAYERS: [&str; 12] = [
    "options",
    "report",
    "ir",
    "analysis",
    "llvm_faults",
    "program",
    "extract",
    "passes",
    "backend",
    "export",
    "whole",
    "loops",
];

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| files(&entry.unwrap().path()))
            .collect(),
        Err(_) => vec![path.into()],
    }
}

#[test]
fn each_module_uses_only_those_before_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let layer = |text: &str| {
        let name = text
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next();
        LAYERS.iter().position(|&layer| Some(layer) == name)
    };
    for file in files(&root).iter().filter(|file| !file.ends_with("lib.rs")) {
        let name = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let own = layer(name).unwrap_or_else(|| panic!("{name} is in no layer"));
        let text = fs::read_to_string(file).unwrap().replace("\r\n", "\n");
        // Tests and links in comments may point anywhere.
        let code = text.split("#[cfg(test)]\nmod tests").next().unwrap();
        let code = code.split("#[cfg(test)]\nfn ").next().unwrap();
        for line in code
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
        {
            for path in line.split("crate::").skip(1) {
                assert!(
                    layer(path).is_some_and(|used| used <= own),
                    "{name}: {line}"
                );
            }
        }
    }
}
