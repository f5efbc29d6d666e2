//! The examples `fluid`, `fluid-mpi` and `cg`, and the soak test, on the devices that run without a GPU.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use outrigger_testkit::tool;

use crate::support::{build_in_workspace, succeeds};

const SHORT_FLOW: [&str; 4] = ["--diameter", "10", "--steps", "8"];

fn example(name: &str) -> &'static Path {
    static BUILT: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        build_in_workspace(&["-p", "outrigger", "--example", "fluid", "--example", "cg"])
    });
    BUILT.iter().find(|path| path.ends_with(name)).unwrap()
}

/// The rest of the line that starts with `start`, from a command that runs in an empty folder.
#[track_caller]
fn line(command: &mut Command, device: &str, start: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let output = succeeds(command.env("OUTRIGGER_DEVICE", device).current_dir(&folder));
    output
        .lines()
        .find_map(|line| line.strip_prefix(start))
        .expect(&output)
        .into()
}

static SHORT_RESULT: LazyLock<String> = LazyLock::new(|| {
    line(
        Command::new(example("fluid")).args(SHORT_FLOW),
        "host",
        "kinetic",
    )
});

#[test]
fn the_flow_is_the_same_on_each_device() {
    for device in ["cpu", "sim"] {
        assert_eq!(
            line(
                Command::new(example("fluid")).args(SHORT_FLOW),
                device,
                "kinetic"
            ),
            *SHORT_RESULT
        );
    }
}

#[test]
#[ignore = "takes long"]
fn the_flow_sheds_vortices_at_the_known_rate() {
    let text = line(
        Command::new(example("fluid")).args(["--diameter", "10"]),
        "cpu",
        "Strouhal number ",
    );
    assert!(
        (0.28..0.31).contains(&text[..5].parse::<f32>().unwrap()),
        "{text}"
    );
}

#[test]
#[ignore = "compiles bindgen"]
fn the_flow_is_the_same_on_1_2_and_4_ranks() {
    let Some(mpirun) = tool("mpirun") else { return };
    let program = build_in_workspace(&[
        "-p",
        "fluid-mpi",
        "--bin=fluid-mpi",
        "--features=fluid-mpi/mpi",
    ])
    .remove(0);
    for (ranks, device) in [("1", "cpu"), ("2", "cpu"), ("4", "cpu"), ("3", "sim")] {
        let mut command = Command::new(&mpirun);
        // Shared memory alone carries the messages. CI runs as root, on fewer cores than ranks.
        command.args([
            "--mca",
            "btl",
            "self,vader",
            "--oversubscribe",
            "--allow-run-as-root",
            "-n",
            ranks,
        ]);
        assert_eq!(
            line(command.arg(&program).args(SHORT_FLOW), device, "kinetic"),
            *SHORT_RESULT,
            "{ranks} ranks"
        );
    }
}

#[test]
fn conjugate_gradients_solve_a_file_alike_on_each_device() {
    // A chain of 50 springs under an even load hangs as a parabola.
    let folder = tempfile::tempdir().unwrap();
    let [a, b, x] = ["a b.mtx", "b.mtx", "x.mtx"].map(|name| folder.path().join(name));
    let entries: String = (2..=49)
        .map(|row| format!("{row} {row} 2\n{row} {} -1\n", row - 1))
        .collect();
    fs::write(
        &a,
        format!("%%MatrixMarket matrix coordinate real symmetric\n49 49 97\n1 1 2\n{entries}"),
    )
    .unwrap();
    fs::write(
        &b,
        format!(
            "%%MatrixMarket matrix array real general\n49 1\n{}",
            "2\n".repeat(49)
        ),
    )
    .unwrap();
    let solutions = ["host", "cpu", "sim"].map(|device| {
        line(
            Command::new(example("cg"))
                .arg(&a)
                .arg("--rhs")
                .arg(&b)
                .arg("-o")
                .arg(&x),
            device,
            "solved",
        );
        fs::read_to_string(&x).unwrap()
    });
    assert!(solutions.iter().all(|solution| *solution == solutions[0]));
    let values: Vec<f64> = solutions[0]
        .lines()
        .skip(2)
        .map(|line| line.parse().unwrap())
        .collect();
    assert_eq!(values.len(), 49);
    for (joint, value) in (1..).zip(values) {
        assert!(
            (value - f64::from(joint * (50 - joint))).abs() < 1e-8,
            "{value} at {joint}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn many_launches_leave_memory_and_handles_flat() {
    let soak = build_in_workspace(&["--example", "soak"]).remove(0);
    for device in ["host", "cpu", "sim"] {
        line(
            &mut Command::new(&soak),
            device,
            &format!("{device}: 100000 launches"),
        );
    }
}
