//! The heap and the streams of loops, on the simulator with its checks on.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Ending, build_in_workspace, closed_pipe, finish, succeeds};

static CROWD: LazyLock<PathBuf> =
    LazyLock::new(|| build_in_workspace(&["--example", "crowd"]).remove(0));

fn crowd(task: &str) -> Command {
    let mut command = Command::new(&*CROWD);
    command.arg(task).env("OUTRIGGER_DEVICE", "sim");
    command
}

#[test]
fn ten_thousand_threads_lose_no_line_and_share_no_block() {
    let text = succeeds(&mut crowd("lines"));
    let mut items: Vec<usize> = text.lines().map(|line| line.parse().unwrap()).collect();
    items.sort_unstable();
    assert!(items.into_iter().eq(0..10_000));
}

#[test]
fn an_items_lines_arrive_whole_and_in_order() {
    let run = finish(&mut crowd("streams"), b"");
    let (out, err) = (run.out(), run.err());
    assert_eq!(run.ending, Ending::Status(0), "{err}");
    assert_eq!((out.lines().count(), err.lines().count()), (80, 80));
    for i in 0..40 {
        let own: Vec<_> = out
            .lines()
            .filter_map(|line| line.strip_prefix(&format!("{i} ")))
            .collect();
        assert_eq!(
            own,
            [&format!("first {}", "é".repeat(1000 + 3 * i)), "second 0"]
        );
        assert!(err.lines().any(|line| line == format!("{i} error")));
        assert!(
            err.lines()
                .any(|line| line.ends_with(&format!("] boxed.0 = {i}")))
        );
    }
}

#[test]
fn an_exhausted_heap_says_how_to_enlarge_it() {
    let text = succeeds(crowd("exhaust").env("OUTRIGGER_HEAP", "1M"));
    assert!(
        text.starts_with("Err(OutOfMemory")
            && text.contains("OUTRIGGER_HEAP")
            && text.ends_with("true\n"),
        "{text}"
    );
    assert_eq!(
        succeeds(crowd("exhaust").env("OUTRIGGER_HEAP", "100M")),
        "Ok(())\ntrue\n"
    );
}

#[test]
fn a_closed_pipe_is_an_error() {
    let output = crowd("streams").stdout(closed_pipe()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("the loop failed printing to stdout"));
}
