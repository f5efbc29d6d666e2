//! The examples and the soak test on the devices that run structured IR.
//!
//! These compile wgpu once more, which CI has no time for: `cargo test --test cli -- --ignored portable_examples::`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Ending, build_in_workspace, finish, succeeds};

const DEVICES: [&str; 3] = ["vulkan", "gl", "opencl"];

static PROGRAMS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let names = "cg fluid histogram path_tracer photo scan soak tiled_blur tiled_matmul";
    let common = "--release --devices vulkan,opencl -p outrigger -p conformance".split(' ');
    let examples = names.split(' ').flat_map(|name| ["--example", name]);
    build_in_workspace(&Vec::from_iter(common.chain(examples)))
});

/// The command for an example's name and arguments.
fn example(words: &str, device: &str) -> Command {
    let mut words = words.split(' ');
    let name = words.next().unwrap();
    let mut command = Command::new(PROGRAMS.iter().find(|path| path.ends_with(name)).unwrap());
    command.args(words).env("OUTRIGGER_DEVICE", device);
    command
}

/// Runs an example in an empty folder, and gives the file `out` that it writes.
fn written_by(words: &str, device: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    succeeds(example(words, device).current_dir(&folder));
    std::fs::read(folder.path().join("out")).unwrap()
}

#[test]
#[ignore = "compiles wgpu"]
fn blocks_agree_with_plain_loops() {
    for words in [
        "tiled_matmul 65",
        "tiled_blur 333",
        "histogram 1000003",
        "scan 100003",
    ] {
        for device in DEVICES {
            let printed = succeeds(&mut example(words, device));
            assert!(printed.contains(&format!("ok: `{device}`")), "{printed}");
        }
    }
}

#[test]
#[ignore = "compiles wgpu"]
fn each_writes_the_file_that_it_does_on_host() {
    for (words, devices) in [
        ("cg -o out", &["vulkan", "opencl"][..]),
        ("fluid --diameter 10 --steps 50 -o out", &DEVICES),
        ("path_tracer --width 32 --samples 2 -o out", &DEVICES),
        ("photo --width 64 --output out", &DEVICES),
    ] {
        let expected = written_by(words, "host");
        assert!(!expected.is_empty());
        for device in devices {
            assert!(written_by(words, device) == expected, "{words} on {device}");
        }
    }
}

#[test]
#[ignore = "compiles wgpu"]
fn the_solver_is_refused_where_f64_is_missing() {
    let run = finish(&mut example("cg", "gl"), b"");
    assert_eq!(run.ending, Ending::Status(1), "{run:?}");
    assert!(
        run.err().contains("`f64`, which the device lacks"),
        "{run:?}"
    );
}

#[test]
#[ignore = "compiles wgpu"]
fn many_launches_leave_memory_and_handles_flat() {
    for device in DEVICES {
        let printed = succeeds(&mut example("soak", device));
        assert!(
            printed.contains(&format!("{device}: 100000 launches")),
            "{printed}"
        );
    }
}
