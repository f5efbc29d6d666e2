//! A seeded slice of the random closures, beside an unoptimised build for the host.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use random_closures::judge::{Device, Transcript, Verdict};
use random_generator::Program;

use crate::portable::release;
use crate::support::{
    CPU_CODES, build_in_workspace, build_plainly, instruction_sets, outrigger, succeeds,
};

const PATIENCE: Duration = Duration::from_secs(300);

static WANTED: LazyLock<Transcript> = LazyLock::new(|| {
    let reference = build_plainly(&["random-slice"]).remove(0);
    Device("host".into()).run(&reference, PATIENCE).unwrap()
});

fn agrees(executable: &Path, device: &str) {
    let (program, device) = (Program::of_slice(), Device(device.into()));
    let got = device.run(executable, PATIENCE).unwrap();
    let verdicts = device.judge(&program, &WANTED, &got);
    for (closure, verdict) in program.closures.iter().zip(&verdicts) {
        if let Verdict::Fails(finding) = verdict {
            panic!("seed {} on {device}: {finding}", closure.seed);
        }
    }
    let agreeing = verdicts.iter().filter(|one| matches!(one, Verdict::Agrees));
    assert!(agreeing.count() > verdicts.len() / 2, "{device}");
}

#[test]
fn they_agree_on_cpu_sim_and_opencl() {
    let arguments = "--devices=cpu,cuda,opencl -p=random-slice --bin=random-slice \
                     --config=profile.dev.package.random-slice.opt-level=3";
    let executable = build_in_workspace(&Vec::from_iter(arguments.split(' '))).remove(0);
    for level in instruction_sets() {
        for code in CPU_CODES {
            agrees(&executable, &format!("cpu/{level}/{code}"));
        }
    }
    agrees(&executable, "sim");
    if has_opencl() {
        agrees(&executable, "opencl");
    }
}

#[test]
fn chains_agree_with_rayon_and_their_floats_with_each_other() {
    let arguments = "--devices=cpu,cuda,opencl --cpu-levels=x86-64-v3 -p=random-slice --bin=random-chains \
                     --config=profile.dev.package.random-slice.opt-level=3";
    let executable = build_in_workspace(&Vec::from_iter(arguments.split(' '))).remove(0);
    let run = |device: &str| {
        let mut chains = Command::new(&executable);
        // The last is long enough for each form of a reduction and of a sort.
        chains.args(["0", "1", "2", "37", "1001", "70001"]);
        succeeds(chains.env("OUTRIGGER_DEVICE", device))
    };
    let (wanted, mut devices) = (run("host"), vec!["sim"]);
    devices.extend(is_x86_feature_detected!("avx2").then_some("cpu"));
    devices.extend(has_opencl().then_some("opencl"));
    for device in devices {
        assert_eq!(run(device), wanted, "{device}");
    }
}

fn has_opencl() -> bool {
    let is_missing = succeeds(outrigger().arg("devices")).contains("opencl   missing");
    if is_missing {
        outrigger_testkit::skip("there is no OpenCL device (see .ci/tools)");
    }
    !is_missing
}

#[test]
#[ignore = "compiles wgpu"]
fn a_release_build_agrees_on_each_device() {
    for device in ["cpu", "sim", "vulkan", "gl", "opencl"] {
        agrees(release("random-slice"), device);
    }
}
