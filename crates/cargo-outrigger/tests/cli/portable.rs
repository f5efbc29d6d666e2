//! The devices that run structured IR, on their software drivers, and their shaders before the validators.
//!
//! These tests compile wgpu, so only `.ci/slow` runs them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use outrigger_testkit::tool;
use rayon::prelude::*;

use crate::support::{build_in_workspace, outrigger, succeeds};

/// One build for all, since another choice of packages would compile wgpu again.
static PROGRAMS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let arguments = "--release --devices cpu,sim,hip,vulkan,opencl -p random-slice -p shaders --features shaders/naga";
    build_in_workspace(&Vec::from_iter(arguments.split(' ')))
});

/// A program of that build.
pub fn release(name: &str) -> &'static Path {
    PROGRAMS.iter().find(|path| path.ends_with(name)).unwrap()
}

fn passes(device: &str) {
    succeeds(Command::new(release("conformance")).env("OUTRIGGER_DEVICE", device));
}

#[test]
#[ignore = "compiles wgpu"]
fn vulkan_passes() {
    passes("vulkan");
}

#[test]
#[ignore = "compiles wgpu"]
fn gl_passes() {
    passes("gl");
}

#[test]
#[ignore = "compiles wgpu"]
fn opencl_passes() {
    passes("opencl");
}

#[test]
#[ignore = "compiles wgpu"]
fn validators_accept_every_kernel() {
    let (Some(spirv_val), Some(glslang)) = (tool("spirv-val"), tool("glslangValidator")) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let files = |extension: &str| -> Vec<_> {
        let all = folder
            .path()
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path());
        all.filter(|path| path.extension().is_some_and(|own| own == extension))
            .collect()
    };
    succeeds(
        outrigger()
            .args(["extract", "--kind=outrigger-ir", "--arch=wgpu"])
            .arg(release("conformance"))
            .arg(folder.path()),
    );
    succeeds(Command::new(release("shaders")).args(files("ir")));
    assert!(
        ["spv", "hlsl", "metal"]
            .into_iter()
            .all(|extension| files(extension).len() > 100)
    );
    files("spv").par_iter().for_each(|file| {
        succeeds(
            Command::new(&spirv_val)
                .args(["--target-env", "vulkan1.1"])
                .arg(file),
        );
    });
    files("hlsl").par_iter().for_each(|file| {
        succeeds(
            Command::new(&glslang)
                .args("-V -D -Od -S comp -e run -o /dev/null".split(' '))
                .arg(file),
        );
    });
}
