//! `outrigger doctor`.

use std::path::Path;
use std::process::Command;

use crate::support::{outrigger, succeeds};

fn doctor() -> Command {
    let mut doctor = outrigger();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
    doctor
        .args(["doctor", "--devices=cpu,hip,SIM", "--target-dir"])
        .arg(folder);
    // As the other tests' projects are built, so that they share their dependencies.
    doctor.env("CARGO_PROFILE_DEV_DEBUG", "line-tables-only");
    doctor
}

#[test]
fn a_toolchain_that_cannot_be_used_is_reported_with_the_devices() {
    let output = doctor().env("OUTRIGGER_LLVM", "./none").output().unwrap();
    let report = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    for part in ["\nrustc      rustc 1.", "\nFAILED     ", "./none", "\nsim "] {
        assert!(report.contains(part), "{report}");
    }
}

#[test]
#[ignore = "builds the runtime once more"]
fn its_loops_pass_on_cpu_and_sim() {
    let report = succeeds(&mut doctor());
    assert_eq!(report.matches("captures   ok\n").count(), 2, "{report}");
    assert!(report.contains("\nhip        missing: "), "{report}");
}
