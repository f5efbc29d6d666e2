//! A seeded slice of the random closures, beside an unoptimised build for the host.

use std::path::Path;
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
    match succeeds(outrigger().arg("devices")).contains("opencl   missing") {
        true => outrigger_testkit::skip("there is no OpenCL device (see .ci/tools)"),
        false => agrees(&executable, "opencl"),
    }
}

#[test]
#[ignore = "compiles wgpu"]
fn a_release_build_agrees_on_each_device() {
    for device in ["cpu", "sim", "vulkan", "gl", "opencl"] {
        agrees(release("random-slice"), device);
    }
}
