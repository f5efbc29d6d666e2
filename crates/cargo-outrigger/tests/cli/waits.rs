//! How often a GPU is waited for, and what is copied to it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::choice::on_stand_in;
use crate::support::{Ending, build_in_workspace, finish};

static PROGRAM: LazyLock<PathBuf> =
    LazyLock::new(|| build_in_workspace(&["--example=waits"]).remove(0));

/// The lines of standard error under each heading.
fn sections(command: &mut Command) -> BTreeMap<String, Vec<String>> {
    let run = finish(command, b"");
    assert_eq!(run.ending, Ending::Status(0), "{run:?}");
    let (mut all, mut heading) = (BTreeMap::<_, Vec<_>>::new(), String::new());
    for line in run.err().lines() {
        match line.strip_suffix(':') {
            Some(name) => heading = name.into(),
            None => all.entry(heading.clone()).or_default().push(line.into()),
        }
    }
    all
}

fn count(lines: &[String], part: &str) -> usize {
    lines.iter().filter(|line| line.contains(part)).count()
}

#[test]
fn batches_and_primitives_wait_once_and_fills_never() {
    let (_folder, mut command) = on_stand_in(&PROGRAM);
    let calls = sections(command.env("TRACE", "1"));
    let counts = |name: &str| ["wait", "upload"].map(|call| count(&calls[name], call));
    for name in ["fill", "clone"] {
        assert_eq!(counts(name), [0, 0], "{name}");
    }
    for name in ["batch", "reduce", "scan", "filter", "sort"] {
        assert_eq!(counts(name), [1, 0], "{name}");
    }
    assert_eq!(count(&calls["batch"], "launch"), 100);
    // Each frame but the first crosses the bus beside a kernel.
    assert_eq!(
        (counts("frames"), count(&calls["frames"], "overlap")),
        ([1, 4], 3)
    );
}

#[test]
fn the_log_has_each_copy_and_one_layer_is_copied_alone() {
    let mut command = Command::new(&*PROGRAM);
    let log = sections(
        command
            .env("OUTRIGGER_DEVICE", "sim")
            .env("OUTRIGGER_LOG", "1"),
    );
    for (name, wanted) in [
        ("batch", "for 100 queued loops of sim"),
        ("reduce", "copies 4 bytes from sim"),
        ("filter", "copies 8 bytes from sim"),
        ("to_vec", "copies 280000 bytes from sim"),
        ("keep", "copies 50"),
        ("layer", " 1024 bytes in"),
    ] {
        assert_eq!(count(&log[name], wanted), 1, "{:#?}", log[name]);
        assert_eq!(
            count(&log[name], "examples/waits.rs"),
            log[name].len(),
            "{:#?}",
            log[name]
        );
    }
}

#[test]
fn a_token_of_a_model_waits_once_and_is_that_of_the_host() {
    let program = build_in_workspace(&["-p=smollm", "--bin=smollm-random"]).remove(0);
    let on = |device| {
        sections(
            Command::new(&program)
                .env("OUTRIGGER_DEVICE", device)
                .env("OUTRIGGER_LOG", "1"),
        )
    };
    assert_eq!(count(&on("cpu")["token 5"], "host's code"), 0);
    let token = &on("sim")["token 5"];
    assert_eq!(
        [" waits ", " ran "].map(|word| count(token, word)),
        [1, 0],
        "{token:#?}"
    );
    // The last two lines are the wait and the token's copy.
    assert_eq!(count(token, " 0 bytes in"), token.len() - 2, "{token:#?}");
}
