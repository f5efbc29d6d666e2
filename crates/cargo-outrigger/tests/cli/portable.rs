//! The devices that run structured IR, on their software drivers, and their shaders before the validators.
//!
//! These tests compile wgpu, so they run only when asked: `cargo test --test cli -- --ignored portable::`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use outrigger_testkit::tool;
use random_closures::judge::{Device, Verdict};
use random_generator::Program;
use rayon::prelude::*;

use crate::support::{build_in_workspace, instruction_sets, outrigger, succeeds};

/// One build for all, since another choice of packages would compile wgpu again.
static PROGRAMS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let arguments = "--release --devices cpu,sim,vulkan,opencl -p conformance -p random-slice -p shaders --features shaders/naga";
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
fn random_closures_agree_with_an_unoptimised_build() {
    // These packages have the dependencies of the suite's debug build, and no other device that runs every loop compiles as quickly.
    let arguments = "--devices cuda -p conformance -p random-slice --bin random-slice";
    let reference = build_in_workspace(&Vec::from_iter(arguments.split(' '))).remove(0);
    let (program, patience) = (Program::of_slice(), Duration::from_secs(300));
    let wanted = Device("host".into()).run(&reference, patience).unwrap();

    let others = ["sim", "vulkan", "gl", "opencl"].map(String::from);
    let levels = instruction_sets().map(|level| format!("cpu/{level}"));
    for device in levels.chain(others).map(Device) {
        let got = device.run(release("random-slice"), patience).unwrap();
        let verdicts = device.judge(&program, &wanted, &got);
        for (closure, verdict) in program.closures.iter().zip(&verdicts) {
            if let Verdict::Fails(finding) = verdict {
                panic!("seed {} on {device}: {finding}", closure.seed);
            }
        }
        let agreeing = verdicts.iter().filter(|one| matches!(one, Verdict::Agrees));
        assert!(agreeing.count() > verdicts.len() / 2, "{device}");
    }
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
