//! The tool itself on other systems. No compiler for them runs here, so it cannot build there.

use std::path::{Path, PathBuf};

use crate::machines::{ARM, MAC, MSVC, Machine};
use crate::support::{outrigger, succeeds};

fn build(machine: &Machine) -> Option<PathBuf> {
    let arguments = "-p=cargo-outrigger --bin=outrigger";
    (machine.is_prepared()).then(|| machine.build_plainly(arguments).remove(0))
}

fn works(machine: &Machine) {
    let Some(tool) = build(machine) else { return };
    let devices = succeeds(machine.run(&tool).arg("devices"));
    assert!(devices.contains("Outrigger PTX simulator"), "{devices}");

    let ptx = tempfile::NamedTempFile::new().unwrap();
    let text = ".version 6.3\n.target sm_70\n.address_size 64\n.visible .entry first() { ret; }\n";
    std::fs::write(&ptx, text).unwrap();
    let [there, here] = [machine.run(&tool), outrigger()]
        .map(|mut tool| succeeds(tool.args(["inspect", "--json"]).arg::<&Path>(ptx.as_ref())));
    assert!(there == here && here.contains("first"), "{there}");
}

#[test]
#[ignore = "needs another target"]
fn it_runs_on_arm() {
    works(&ARM);
}

#[test]
#[ignore = "needs another target"]
fn it_runs_on_windows() {
    works(&MSVC);
}

#[test]
#[ignore = "needs another target"]
fn it_links_for_a_mac() {
    if let Some(tool) = build(&MAC) {
        assert_eq!(super::listing(&tool)["host"]["kind"], "macho");
    }
}
