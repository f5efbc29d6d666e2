//! The conformance suite on every device that runs without a GPU, and its PTX before `ptxas`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use outrigger_testkit::tool;
use rayon::prelude::*;

use crate::portable::release;
use crate::support::{CPU_CODES, build_in_workspace, instruction_sets, outrigger, succeeds};

/// The one AMD chip of the debug build. The release build has all.
pub const CHIP: &str = "gfx11-generic";

pub static DEBUG: LazyLock<PathBuf> = LazyLock::new(|| {
    build_in_workspace(&["--devices=cpu,cuda,hip", "--amd-chips", CHIP]).remove(0)
});

fn suite(program: &Path, device: &str) -> Command {
    let mut command = Command::new(program);
    command.env("OUTRIGGER_DEVICE", device);
    command
}

fn passes_with_each_instruction_set(program: &Path) {
    for level in instruction_sets() {
        for code in CPU_CODES {
            let mut suite = suite(program, "cpu");
            suite.arg(format!("--large={}", code.is_empty()));
            succeeds(
                suite
                    .env("OUTRIGGER_CPU", level)
                    .env("OUTRIGGER_CPU_CODE", code),
            );
        }
    }
}

#[test]
fn host_passes() {
    succeeds(suite(&DEBUG, "host").arg("--large=false"));
}

#[test]
fn cpu_passes_with_each_instruction_set() {
    passes_with_each_instruction_set(&DEBUG);
}

#[test]
fn sim_passes_with_its_checks_on() {
    succeeds(suite(&DEBUG, "sim").arg("--large=false"));
}

#[test]
#[ignore = "compiles wgpu"]
fn a_release_build_passes_on_host_and_cpu() {
    succeeds(&mut suite(release("conformance"), "host"));
    passes_with_each_instruction_set(release("conformance"));
}

#[test]
#[ignore = "compiles wgpu"]
fn a_release_build_passes_on_sim() {
    let on_sim = || suite(release("conformance"), "sim");
    succeeds(on_sim().arg("--large=false"));
    succeeds(on_sim().arg("--large=true").env("OUTRIGGER_SIM_CHECK", "0"));
}

#[test]
fn ptxas_accepts_every_kernel_for_the_oldest_card() {
    ptxas_accepts(&DEBUG, "sm_75", 100);
}

#[test]
#[ignore = "compiles wgpu"]
fn ptxas_accepts_every_kernel_of_a_release_build_for_a_new_card() {
    ptxas_accepts(release("conformance"), "sm_90", 100);
}

/// The program must have more loops than `least`.
pub fn ptxas_accepts(program: &Path, arch: &str, least: usize) {
    let Some(ptxas) = tool("ptxas") else { return };
    let folder = tempfile::tempdir().unwrap();
    let listing: serde_json::Value = serde_json::from_str(&succeeds(
        outrigger().arg("extract").arg(program).arg(folder.path()),
    ))
    .unwrap();
    let images = listing["images"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|image| image["kind"] == "ptx");
    // The code for tensor cores needs a card that has them.
    let card = |image: &serde_json::Value| arch.max(image["arch"].as_str().unwrap()).to_owned();
    let files: Vec<_> = images
        .map(|image| {
            (
                folder.path().join(image["file"].as_str().unwrap()),
                card(image),
            )
        })
        .collect();
    assert!(files.len() > least);
    files.par_iter().for_each(|(file, card)| {
        succeeds(
            Command::new(&ptxas)
                .args(["-arch", card, "-O1", "-o", "/dev/null"])
                .arg(file),
        );
    });
}

/// Such a sweep runs an item or two, and a gather costs as much for those as for a whole register.
#[test]
fn the_sweeps_behind_gangs_stay_scalar() {
    let Some(objdump) = tool("llvm-objdump-22") else {
        return;
    };
    let listing = succeeds(
        Command::new(objdump)
            .arg("--disassemble-symbols=items")
            .arg(&*DEBUG),
    );
    assert!(listing.matches("<items>:").count() > 50);
    let gathers = listing.lines().filter(|line| line.contains("gather"));
    assert_eq!(Vec::from_iter(gathers), [""; 0]);
}

#[test]
fn a_stripped_copy_runs_and_llvm_lists_its_images() {
    let (Some(strip), Some(objdump)) = (tool("strip"), tool("llvm-objdump-22")) else {
        return;
    };
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("stripped");
    succeeds(Command::new(strip).arg(&*DEBUG).arg("-o").arg(&copy));
    for device in ["cpu", "sim"] {
        succeeds(suite(&copy, device).arg("extracted_code"));
    }
    let listing = succeeds(
        Command::new(objdump)
            .arg("--offloading")
            .arg(&copy)
            .current_dir(&folder),
    );
    assert!(
        listing.contains("nvptx64-nvidia-cuda") && listing.contains("x86-64-v4"),
        "{listing}"
    );
}
