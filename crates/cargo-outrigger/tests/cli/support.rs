//! Runs the tool, and builds programs with it.

use std::borrow::Cow;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

pub fn outrigger() -> Command {
    Command::new(env!("CARGO_BIN_EXE_outrigger"))
}

/// The root of the repository.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
}

/// Gives the command's standard output.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let is_for_people = |line: &&str| !line.starts_with(r#"{"reason":"#);
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}\n{err}",
        output.status,
        Vec::from_iter(out.lines().filter(is_for_people)).join("\n"),
    );
    out.into_owned()
}

/// Builds members of the workspace with device code, and gives the executables.
pub fn build_in_workspace(arguments: &[&str]) -> Vec<PathBuf> {
    executables(
        outrigger()
            // With that package's features for all, their common dependencies are built once.
            .args(["build", "--locked", "-p=conformance"])
            .args(arguments)
            .current_dir(workspace()),
    )
}

/// Builds programs of the workspace with plain cargo, and gives the executables.
pub fn build_plainly(names: &[&str]) -> Vec<PathBuf> {
    let mut build = Command::new(env!("CARGO"));
    // With a test among the targets, all dependencies have the features that they had for this one.
    build.args(["build", "--locked", "--workspace", "--test=layers"]);
    build.args(names.iter().map(|name| format!("--bin={name}")));
    let mut programs = executables(build.current_dir(workspace()));
    programs.retain(|path| names.iter().any(|name| path.ends_with(name)));
    programs
}

/// Runs a build, and gives the executables.
pub fn executables(build: &mut Command) -> Vec<PathBuf> {
    executables_in(&succeeds(
        build.arg("--message-format=json-render-diagnostics"),
    ))
}

/// The executables that cargo's JSON messages name.
pub fn executables_in(messages: &str) -> Vec<PathBuf> {
    let messages = messages
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    messages
        .filter_map(|message| message["executable"].as_str().map(PathBuf::from))
        .collect()
}

/// Each value of `OUTRIGGER_CPU` that this processor runs.
pub fn instruction_sets() -> impl Iterator<Item = &'static str> {
    let levels = [
        ("x86-64", true),
        ("x86-64-v3", is_x86_feature_detected!("avx2")),
        ("x86-64-v4", is_x86_feature_detected!("avx512vl")),
        ("x86-64-v4+popcnt", is_x86_feature_detected!("avx512bitalg")),
    ];
    levels
        .into_iter()
        .filter(|level| level.1)
        .map(|level| level.0)
}

/// Each value of `OUTRIGGER_CPU_CODE`. With the last, launches choose.
pub const CPU_CODES: [&str; 3] = ["gangs", "items", ""];

/// A pipe that nobody reads.
pub fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}

/// How a process has ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Status(i32),
    Signal(i32),
}

/// What a process has done.
pub struct Run {
    pub ending: Ending,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Run {
    pub fn out(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stdout)
    }

    pub fn err(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stderr)
    }
}

impl std::fmt::Debug for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:?}\n{}\n{}", self.ending, self.out(), self.err())
    }
}

/// Runs a command on some input. One that hangs is killed, so that the test fails.
pub fn finish(command: &mut Command, input: &[u8]) -> Run {
    finish_with(command.stdin(Stdio::piped()).stdout(Stdio::piped()), input)
}

/// Like [`finish`], with the standard input and output that the command has been given.
pub fn finish_with(command: &mut Command, input: &[u8]) -> Run {
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let (id, stdin, (ended, watch)) = (child.id(), child.stdin.take(), mpsc::channel::<()>());
    let output = std::thread::scope(|scope| {
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        scope.spawn(move || {
            if watch.recv_timeout(Duration::from_secs(300)) == Err(RecvTimeoutError::Timeout) {
                // SAFETY: it takes only numbers.
                unsafe { libc::kill(id as i32, libc::SIGKILL) };
            }
        });
        let _ended = ended;
        child.wait_with_output().unwrap()
    });
    let signal = || Ending::Signal(output.status.signal().unwrap());
    Run {
        ending: output.status.code().map_or_else(signal, Ending::Status),
        stdout: output.stdout,
        stderr: output.stderr,
    }
}
