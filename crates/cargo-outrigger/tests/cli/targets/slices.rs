//! A few conformance cases for each target. `.ci/run` has time for these.

use super::{images, listing};
use crate::machines::{ARM, MAC, MINGW, MSVC, Machine};
use crate::support::succeeds;

/// The simulator takes longest to compile, so only MSVC gets it, whose capture plans come from other debug info.
const WITH_SIM: &str = "-p=conformance-slice --devices=cpu,cuda --features=sim";
const WITHOUT_SIM: &str = "-p=conformance-slice --devices=cpu";

fn passes(machine: Machine, build: &str, devices: &[&str], format: &str) {
    if !machine.is_prepared() {
        return;
    }
    let arch = match machine.triple.starts_with("aarch64") {
        true => "aarch64",
        false => "x86-64",
    };
    let program = machine.build(&format!("{build} --cpu-levels={arch}"));
    for device in devices {
        let mut slice = machine.run(&program);
        slice.env("OUTRIGGER_CPU_CODE", "gangs");
        let report = succeeds(slice.env("OUTRIGGER_DEVICE", device));
        assert_eq!(report.trim(), format!("{device}: passed"));
    }
    let listing = listing(&program);
    assert_eq!(listing["host"]["kind"], format);
    assert!(images(&listing, arch) > 10, "{listing}");
}

#[test]
#[ignore = "needs another target"]
fn arm() {
    passes(ARM, WITHOUT_SIM, &["cpu"], "elf");
}

#[test]
#[ignore = "needs another target"]
fn msvc() {
    passes(MSVC, WITH_SIM, &["cpu", "sim"], "pe");
}

#[test]
#[ignore = "needs another target"]
fn mingw() {
    passes(MINGW, WITHOUT_SIM, &["cpu"], "pe");
}

#[test]
#[ignore = "needs another target"]
fn mac() {
    passes(MAC, WITHOUT_SIM, &[], "macho");
    // This links again, with the objects in lld's cache.
    passes(MAC, "-p=conformance-slice --devices=cpu,cuda", &[], "macho");
}
