//! Where chains go that are not pinned to a device.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Ending, Run, build_in_workspace, finish, outrigger, succeeds};

static PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| build_in_workspace(&["--example=choice"]).remove(0));

fn logged(command: &mut Command) -> Run {
    command.env("OUTRIGGER_LOG", "1");
    let run = finish(command.env("RAYON_NUM_THREADS", "1"), b"");
    assert_eq!(run.ending, Ending::Status(0), "{run:?}");
    run
}

/// The log's last choice under each heading.
fn choices(run: &Run) -> BTreeMap<String, String> {
    let (mut all, mut heading) = (BTreeMap::new(), String::new());
    for line in run.err().lines() {
        match line.split_once(" sends ") {
            Some((_, choice)) => _ = all.insert(heading.clone(), choice.into()),
            None if !line.starts_with("outrigger") => heading = line.into(),
            None => {}
        }
    }
    all
}

fn with_bus(nanoseconds_per_byte: &str) -> Run {
    let (_folder, mut command) = on_stand_in(&PROGRAM);
    logged(command.env("NANOSECONDS_PER_BYTE", nanoseconds_per_byte))
}

/// A program with `loader/bus.c` as its driver, which lies in the folder.
pub fn on_stand_in(program: &Path) -> (tempfile::TempDir, Command) {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libcuda.so.1");
    let mut build = Command::new("cc");
    build.args(["-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o"]);
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cli/loader/bus.c");
    succeeds(build.arg(&library).arg(source));
    let mut command = Command::new(program);
    command
        .env("LD_PRELOAD", library)
        .env("NANOSECONDS_PER_BYTE", "0");
    (folder, command)
}

#[test]
fn with_a_slow_bus_a_chain_stays_on_the_processor() {
    let run = with_bus("100000");
    let wanted = "262144 items to cpu: on cuda its copies alone would take";
    assert!(choices(&run)["heavy:"].starts_with(wanted), "{run:?}");
    assert_eq!(run.err().matches("items to cuda").count(), 1, "{run:?}");
}

#[test]
fn with_a_fast_bus_it_moves_unless_something_would_differ() {
    let run = with_bus("0.05");
    for (heading, wanted) in [
        ("heavy:", "items to cuda: on cuda it should take"),
        ("sum:", "items to cuda"),
        ("few:", "100 items to cpu: so few"),
        ("counted:", "to cpu: other threads could tell"),
        ("captured:", "to cuda: it uses that device's buffers"),
    ] {
        assert!(choices(&run)[heading].contains(wanted), "{heading} {run:?}");
    }
}

#[test]
fn a_chain_whose_steps_run_on_two_devices_has_the_results_of_one() {
    let both = logged(outrigger().args(["sim", "--"]).arg(&*PROGRAM));
    let log = both.err();
    let (_, sum) = log.split_once("sum:").unwrap();
    let (sum, _) = sum.split_once("few:").unwrap();
    assert!(
        sum.contains("on cpu: ") && sum.contains("on cuda: "),
        "{log}"
    );
    let alone = logged(Command::new(&*PROGRAM).env("OUTRIGGER_DEVICE", "cpu"));
    assert_eq!(both.out(), alone.out());
    assert!(choices(&alone).is_empty(), "{alone:?}");
}
