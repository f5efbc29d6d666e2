//! Loops that a GPU cannot finish, with the simulator as NVIDIA's driver, and what owning outputs leave behind.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Ending, Run, build_in_workspace, finish, outrigger, succeeds};

static PROGRAMS: LazyLock<Vec<PathBuf>> =
    LazyLock::new(|| build_in_workspace(&["--example=moves", "--example=leaks"]));

fn program(name: &str) -> &'static PathBuf {
    PROGRAMS.iter().find(|path| path.ends_with(name)).unwrap()
}

fn moves(device: &str) -> Run {
    let mut command = outrigger();
    command.args(["sim", "--"]).arg(program("moves"));
    let run = finish(
        command
            .env("OUTRIGGER_DEVICE", device)
            .env("OUTRIGGER_LOG", "1"),
        b"",
    );
    assert_eq!(run.ending, Ending::Status(0), "{run:?}");
    run
}

#[test]
fn a_loop_moves_only_if_no_effect_is_repeated_or_lost() {
    let run = moves("");
    let wanted = "\
effects: Ok((200, 100))
effects: Ok((200, 100))
effects: Ok((200, 100))
item 99
a line before: Err(Unsupported)
no line before: Ok(())
item 99
a line after the move: Ok(())
a written buffer: Err(Unsupported)
written twice: false
a read buffer: Err(Unsupported)
reduce: Ok(12497500)
sort: Ok([3, 50, 99])
filter: Ok([99, 50])
hits: 6
";
    assert_eq!(run.out(), wanted);

    let log = run.err();
    let first = log.split_whitespace().nth(1).unwrap();
    let own = log.lines().filter(|line| line.contains(first));
    let steps = ["moving a loop to `cpu`", "on cuda", "on cpu"];
    let steps = own.map(|line| steps.into_iter().find(|step| line.contains(step)).unwrap());
    let wanted = [
        "on cuda",
        "on cuda",
        "moving a loop to `cpu`",
        "on cpu",
        "on cpu",
    ];
    assert_eq!(Vec::from_iter(steps), wanted, "{log}");
}

#[test]
fn a_device_that_was_named_never_falls_back() {
    let run = moves("cuda");
    assert_eq!(run.out().matches("Err(Unsupported)").count(), 9, "{run:?}");
    assert!(
        run.out().ends_with("hits: 0\n") && !run.err().contains("on cpu"),
        "{run:?}"
    );
}

fn leak_nothing(launches: &str) {
    for device in ["host", "cpu", "sim"] {
        let mut command = Command::new(program("leaks"));
        // A heap this small would soon be full of what was left in it.
        command
            .env("OUTRIGGER_DEVICE", device)
            .env("OUTRIGGER_HEAP", "16K");
        let said = succeeds(command.env("RAYON_NUM_THREADS", "1").arg(launches));
        assert_eq!(said, "0 bytes, 1 holders\n", "{device}");
    }
}

#[test]
fn owning_outputs_and_panics_leak_nothing() {
    leak_nothing("1000");
}

#[test]
#[ignore = "takes minutes"]
fn nor_do_they_in_100_000_launches() {
    leak_nothing("100000");
}
