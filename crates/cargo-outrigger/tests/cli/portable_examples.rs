//! The examples and the soak test on the devices that run structured IR.
//!
//! These compile wgpu once more, which CI has no time for: `cargo test --test cli -- --ignored portable_examples::`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{build_in_workspace, succeeds};

const DEVICES: [&str; 3] = ["vulkan", "gl", "opencl"];

static PROGRAMS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let names = "cg fluid histogram path_tracer photo scan soak tiled_blur tiled_matmul";
    let common = "--release --devices vulkan,opencl -p outrigger -p conformance".split(' ');
    let examples = names.split(' ').flat_map(|name| ["--example", name]);
    build_in_workspace(&Vec::from_iter(common.chain(examples)))
});

/// Runs an example's name and arguments in an empty folder. Gives what it printed, and the file `out` if it wrote one.
fn run(words: &str, device: &str) -> (String, Vec<u8>) {
    let (mut words, folder) = (words.split(' '), tempfile::tempdir().unwrap());
    let name = words.next().unwrap();
    let mut command = Command::new(PROGRAMS.iter().find(|path| path.ends_with(name)).unwrap());
    let printed = succeeds(
        command
            .args(words)
            .env("OUTRIGGER_DEVICE", device)
            .current_dir(&folder),
    );
    (
        printed,
        std::fs::read(folder.path().join("out")).unwrap_or_default(),
    )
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
            let printed = run(words, device).0;
            assert!(printed.contains(&format!("ok: `{device}`")), "{printed}");
        }
    }
}

#[test]
#[ignore = "compiles wgpu"]
fn each_writes_the_file_that_it_does_on_host() {
    for words in [
        "cg -o out",
        "fluid --diameter 10 --steps 50 -o out",
        "path_tracer --width 32 --samples 2 -o out",
        "photo --width 64 --output out",
    ] {
        let expected = run(words, "host").1;
        assert!(!expected.is_empty());
        for device in DEVICES {
            assert!(run(words, device).1 == expected, "{words} on {device}");
        }
    }
}

#[test]
#[ignore = "compiles wgpu"]
fn many_launches_leave_memory_and_handles_flat() {
    for device in DEVICES {
        let printed = run("soak", device).0;
        assert!(
            printed.contains(&format!("{device}: 100000 launches")),
            "{printed}"
        );
    }
}
