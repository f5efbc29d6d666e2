//! Items with long rows get the entry that is made for them, and the host's results.

use std::fs;
use std::path::Path;

use crate::conformance::{CHIP, DEBUG, ptxas_accepts};
use crate::support::{build_in_workspace, outrigger, succeeds};

/// Runs a program under the simulator's checks, and counts the loops whose entry for rows was launched.
fn loops_with_rows(program: &Path, arguments: &[&str]) -> usize {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("profile.json");
    let mut sim = outrigger();
    sim.args(["sim", "--profile-json"]).arg(&file).arg("--");
    succeeds(
        sim.arg(program)
            .args(arguments)
            .env("OUTRIGGER_DEVICE", "cuda"),
    );
    let profile: serde_json::Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let kernels = profile["kernels"].as_array().unwrap().iter();
    kernels
        .filter(|kernel| kernel["name"].as_str().unwrap().ends_with("_rows"))
        .count()
}

#[test]
fn a_debug_build_reshapes_long_rows() {
    assert_eq!(loops_with_rows(&DEBUG, &["long_rows"]), 4);
}

#[test]
#[ignore = "compiles seventy loops twice"]
fn each_form_of_a_row_gives_the_hosts_results() {
    for (profile, least) in [("--profile=release", 56), ("--profile=dev", 40)] {
        let arguments = [
            profile,
            "--devices=cuda,hip",
            "--amd-chips",
            CHIP,
            "--example=rows",
        ];
        let program = build_in_workspace(&arguments).remove(0);
        let count = loops_with_rows(&program, &[]);
        assert!(count >= least, "{profile}: {count}");
        ptxas_accepts(&program, "sm_75", least);
    }
}
