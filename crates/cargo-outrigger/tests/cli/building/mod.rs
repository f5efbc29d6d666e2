//! Users' projects, built outside the repository. They share its target folder, its lock file and its profile, so
//! that their dependencies are built once.

mod cache;
mod explorer;
mod fast_paths;
mod installed;
mod llvm;
mod namesakes;
mod queued_panics;
mod refusals;
mod settings;
mod strict;
mod workspace;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::{executables, outrigger, succeeds, workspace};

/// A program with a loop that checks its own results, and says where it ran.
const PROBE: &str = include_str!("probe.txt");

/// Files in a folder whose path has a space and a comma.
struct Project {
    folder: TempDir,
}

impl Project {
    /// In `files`, a line such as `--- src/main.rs` starts each file. Cargo tells packages apart by their names and
    /// their places in the workspace, so each test's must have names of their own.
    fn new(files: &str) -> Self {
        let folder = TempDir::with_prefix("my work, ").unwrap();
        let project = Project { folder };
        let library = workspace().join("crates/outrigger");
        let dependency = format!("outrigger = {{ path = {library:?}, default-features = false }}");
        let files = format!("\n{files}").replace("$OUTRIGGER", &dependency);
        for file in files.split("\n--- ").skip(1) {
            let (name, text) = file.split_once('\n').unwrap_or((file, ""));
            project.write(name, &format!("{text}\n"));
        }
        fs::create_dir_all(project.path(".cargo")).unwrap();
        let config = format!(
            "build.target-dir = {:?}\nnet.offline = true\nprofile.dev.debug = 'line-tables-only'\n",
            target_folder()
        );
        project.write(".cargo/config.toml", &config);
        fs::copy(workspace().join("Cargo.lock"), project.path("Cargo.lock")).unwrap();
        project
    }

    /// A package with one source file.
    fn package(name: &str, file: &str, source: &str) -> Self {
        Self::new(&format!(
            "--- Cargo.toml
[package]
name = '{name}'
edition = '2024'
metadata.outrigger.devices = ['cpu', 'cuda']
[dependencies]
$OUTRIGGER
--- src/{file}
{source}"
        ))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        if text.starts_with("#!/") {
            fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        }
    }

    fn append(&self, name: &str, text: &str) {
        self.write(name, &(self.read(name) + text));
    }

    /// `cargo outrigger` with some words, called as cargo calls it.
    fn tool(&self, words: &str) -> Command {
        let mut command = outrigger();
        command.arg("outrigger").args(words.split_whitespace());
        command.current_dir(&self.folder);
        command
    }

    /// Builds one executable.
    fn build(&self, words: &str) -> PathBuf {
        executables(&mut self.tool(&format!("build {words}"))).remove(0)
    }
}

fn target_folder() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

/// Runs a [`PROBE`] on `cpu`, and on `cuda` with the simulator as the driver.
#[track_caller]
fn check_probe(program: &Path) {
    let mut simulated = outrigger();
    simulated.args(["sim", "--"]).arg(program);
    for (device, mut command) in [("cpu", Command::new(program)), ("cuda", simulated)] {
        let said = succeeds(command.env("OUTRIGGER_DEVICE", device));
        assert_eq!(said, format!("{device} ran extracted code\n"));
    }
}

/// Gives the command's standard error.
#[track_caller]
fn fails(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success(), "{command:?} succeeded:\n{errors}");
    errors
}

#[track_caller]
fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}
