//! Runs the tool, and builds programs with it.

use std::path::{Path, PathBuf};
use std::process::Command;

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
    assert!(
        output.status.success(),
        "{command:?}: {}\n{out}\n{err}",
        output.status
    );
    out.into_owned()
}

/// Builds members of the workspace with device code, and gives the executables.
pub fn build_in_workspace(arguments: &[&str]) -> Vec<PathBuf> {
    executables(
        outrigger()
            .args(["build", "--locked"])
            .args(arguments)
            .current_dir(workspace()),
    )
}

/// Runs a build, and gives the executables.
pub fn executables(build: &mut Command) -> Vec<PathBuf> {
    let messages = succeeds(build.arg("--message-format=json-render-diagnostics"));
    let messages = messages
        .lines()
        .map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    messages
        .filter_map(|message| message["executable"].as_str().map(PathBuf::from))
        .collect()
}

/// A pipe that nobody reads.
pub fn closed_pipe() -> std::io::PipeWriter {
    std::io::pipe().unwrap().1
}
