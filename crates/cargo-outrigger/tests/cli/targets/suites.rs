//! The whole conformance suite for each target.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use super::{images, listing};
use crate::machines::{ARM, MAC, MINGW, MSVC, Machine};
use crate::support::{CPU_CODES, succeeds, workspace};

const BUILD: &str = "-p=conformance --devices=cpu,cuda";

static FOR_ARM: LazyLock<PathBuf> = LazyLock::new(|| ARM.build(BUILD));

fn suite(machine: &Machine, program: &Path, device: &str) -> Command {
    let mut suite = machine.run(program);
    suite.arg("--large=false").env("OUTRIGGER_DEVICE", device);
    suite
}

fn passes(machine: &Machine, program: &Path) {
    for code in CPU_CODES {
        succeeds(suite(machine, program, "cpu").env("OUTRIGGER_CPU_CODE", code));
    }
    succeeds(&mut suite(machine, program, "sim"));
}

#[test]
#[ignore = "needs another target"]
fn it_passes_on_arm() {
    if ARM.is_prepared() {
        passes(&ARM, &FOR_ARM);
    }
}

/// Optimised code nests Microsoft's exception handlers most.
#[test]
#[ignore = "needs another target"]
fn it_passes_with_msvc() {
    if MSVC.is_prepared() {
        passes(&MSVC, &MSVC.build(&format!("{BUILD} --release")));
    }
}

#[test]
#[ignore = "needs another target"]
fn it_passes_with_mingw_and_finds_nvidias_driver() {
    if !MINGW.is_prepared() {
        return;
    }
    let program = MINGW.build(BUILD);
    passes(&MINGW, &program);

    let folder = tempfile::tempdir().unwrap();
    let flags =
        "--edition=2024 --crate-name=nvcuda --crate-type=cdylib --cfg=libcuda -Copt-level=1";
    let mut rustc = Command::new("rustc");
    rustc
        .args(flags.split(' '))
        .args(["--target", MINGW.triple]);
    rustc.arg(workspace().join("crates/outrigger-sim/src/lib.rs"));
    succeeds(rustc.arg("--out-dir").arg(folder.path()));
    let copy = folder.path().join("suite.exe");
    std::fs::copy(program, &copy).unwrap();
    succeeds(suite(&MINGW, &copy, "cuda").args(["buffers", "panics", "printing", "reductions"]));
}

/// Nothing here can run it, so it is compared with the program for Linux, which passes.
#[test]
#[ignore = "needs another target"]
fn it_is_built_for_a_mac_with_the_plans_of_linux() {
    if !MAC.is_prepared() || !ARM.is_prepared() {
        return;
    }
    let program = MAC.build("-p=conformance --devices=cpu,metal");
    let (listing, loops) = (listing(&program), plans(&program));
    assert_eq!(listing["host"]["kind"], "macho");
    assert!(images(&listing, "aarch64") > 300 && images(&listing, "wgpu") > 300);

    // Locks and `Once` have other layouts there, and so has `SmallVec` with the features that wgpu gives it.
    let has_own_layout = |plan: &str| {
        ["LeftOut", "Once", "Spill"]
            .iter()
            .any(|one| plan.contains(one))
    };
    let on_linux = HashSet::<_>::from_iter(plans(&FOR_ARM));
    let differing = Vec::from_iter(loops.iter().filter(|plan| !on_linux.contains(*plan)));
    assert!(differing.len() < loops.len() / 25, "{differing:?}");
    for plan in differing {
        assert!(has_own_layout(plan), "{plan}");
    }
}

/// The shapes of each loop's captures. All must have a kernel.
fn plans(program: &Path) -> Vec<String> {
    const START: &[u8] = br#"{"version":1,"#;
    let bytes = std::fs::read(program).unwrap();
    let start = bytes.windows(START.len()).position(|part| part == START);
    let mut values = serde_json::Deserializer::from_slice(&bytes[start.unwrap()..]).into_iter();
    let manifest: Value = values.next().unwrap().unwrap();
    let shapes = |one: &Value| {
        let shapes = &one["kernel"]["Ok"]["plan"]["shapes"];
        assert!(shapes.is_array(), "{one}");
        shapes.to_string()
    };
    Vec::from_iter(manifest["loops"].as_array().unwrap().iter().map(shapes))
}
