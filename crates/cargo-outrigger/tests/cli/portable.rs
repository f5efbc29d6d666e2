//! The devices that run structured IR, on their software drivers, and their shaders before the validators.
//!
//! These tests compile wgpu, so only `.ci/slow` runs them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use outrigger_testkit::tool;
use rayon::prelude::*;

use crate::support::{build_in_workspace, outrigger, succeeds, workspace};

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
fn a_thread_with_a_small_stack_can_launch_a_deep_kernel() {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -s 512 && exec "$0" capture_collections"#]);
    succeeds(
        shell
            .arg(release("conformance"))
            .env("OUTRIGGER_DEVICE", "vulkan"),
    );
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
    let [Some(spirv_val), Some(glslang), Some(clang)] =
        ["spirv-val", "glslangValidator", "clang++"].map(tool)
    else {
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
    let with_floats = files("metal")
        .into_par_iter()
        .filter(|file| survives_fast_math(&clang, file));
    assert!(with_floats.count() > 50);
}

/// Has clang read Metal's source as C++, with and without the fast math that wgpu leaves on. Both must give the same
/// operations on floats. Says whether there were any.
fn survives_fast_math(clang: &Path, file: &Path) -> bool {
    /// Longer ones only format text, and take minutes.
    const LONGEST: usize = 300_000;
    const OPERATIONS: [&str; 5] = ["fadd", "fsub", "fmul", "fdiv", "fcmp"];
    let compile = |flags: &str| {
        let mut clang = Command::new(clang);
        let as_metal =
            "-x c++ -nostdinc -Wno-unknown-attributes -cl-single-precision-constant -o -";
        clang.args(as_metal.split(' ').chain(flags.split(' ')));
        let library = workspace().join("conformance/shaders/metal");
        succeeds(clang.arg("-I").arg(library).arg(file))
    };
    let source = std::fs::read_to_string(file).unwrap();
    // Only a loop that asks for fast math uses these.
    let is_fast =
        ["exp2", "log2", "sin", "cos"].map(|name| source.contains(&format!("metal::{name}(")));
    if source.len() > LONGEST || is_fast.contains(&true) || !source.contains("float") {
        compile("-fsyntax-only");
        return false;
    }
    let [exact, fast] = ["-ffp-contract=off", "-ffast-math"].map(|math| {
        // LLVM would make one operation of two in different branches, but not always of the same two.
        let apart = "-mllvm -sink-common-insts=false -mllvm -hoist-common-insts=false";
        let code = compile(&format!("-O1 -S -emit-llvm {apart} {math}"));
        let operations = code.lines().filter_map(|line| {
            let words = line.split_once(" = ")?.1.split(' ');
            // A comparison keeps its predicate, and each its constants.
            let words =
                Vec::from_iter(words.filter(|word| !word.starts_with('%') && *word != "fast"));
            OPERATIONS.contains(words.first()?).then(|| words.join(" "))
        });
        let mut operations = Vec::from_iter(operations);
        operations.sort();
        operations
    });
    assert_eq!(exact, fast, "{}", file.display());
    !exact.is_empty()
}
