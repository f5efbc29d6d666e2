//! The tool as users install it. Each test builds all of it again, so they run only when asked for.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{PROBE, Project, assert_says};
use crate::support::{succeeds, workspace};

const CLONE: &str = "outrigger-test-clone";

/// In the usual target folder, an installation would replace the tool that the other tests run.
fn build_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("installed")
}

/// A folder with a clone of the repository's last commit, and room for the tool and a project.
struct Stranger(Project, #[expect(dead_code)] MutexGuard<'static, ()>);

impl Stranger {
    fn new() -> Self {
        let home = Project::new("");
        fs::remove_dir_all(home.path(".cargo")).unwrap();
        let mut clone = Command::new("git");
        succeeds(clone.arg("clone").arg(workspace()).arg(home.path(CLONE)));
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        Stranger(
            home,
            ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner),
        )
    }

    fn cargo(&self, folder: &str, words: &str) -> Command {
        let others = std::env::var_os("PATH").unwrap();
        let path = [self.0.path("tool/bin")].into_iter();
        let path = std::env::join_paths(path.chain(std::env::split_paths(&others)));
        let mut cargo = Command::new("cargo");
        cargo
            .args(words.split(' '))
            .current_dir(self.0.path(folder));
        cargo.env("PATH", path.unwrap());
        cargo.env("CARGO_INSTALL_ROOT", self.0.path("tool"));
        cargo.env("CARGO_TARGET_DIR", build_folder());
        cargo
    }

    /// Builds a project, and runs a copy of it with no environment and with the tool gone.
    fn check(&self, dependency: &str) {
        let manifest = format!(
            "package = {{ name = 'first', edition = '2024' }}\n[dependencies]\n{dependency}"
        );
        self.0.write("first/Cargo.toml", &manifest);
        self.0.write("first/src/main.rs", PROBE);
        let said = succeeds(&mut self.cargo("first", "outrigger run --devices cpu,sim"));
        assert_eq!(said, "cpu ran extracted code\n");

        let copy = self.0.path("copy");
        let built = "outrigger/x86_64-unknown-linux-gnu/debug/first";
        fs::copy(build_folder().join(built), &copy).unwrap();
        let mut listing = Command::new(self.0.path("tool/bin/outrigger"));
        assert_says(&succeeds(listing.arg("disasm").arg(&copy)), &[".entry"]);
        let mut sim = Command::new(self.0.path("tool/bin/outrigger"));
        sim.arg("sim").arg(&copy).env("OUTRIGGER_DEVICE", "cuda");
        assert_eq!(succeeds(&mut sim), "cuda ran extracted code\n");
        fs::remove_dir_all(self.0.path("tool")).unwrap();
        for (device, kind) in [("host", "host"), ("cpu", "extracted"), ("sim", "extracted")] {
            let mut run = Command::new(&copy);
            run.env_clear().env("OUTRIGGER_DEVICE", device);
            assert_eq!(succeeds(&mut run), format!("{device} ran {kind} code\n"));
        }
        let libraries = succeeds(Command::new("ldd").arg(&copy).env_clear());
        assert!(
            !libraries.contains("LLVM") && !libraries.contains("libstd-"),
            "{libraries}"
        );
    }
}

#[test]
#[ignore = "builds the tool again"]
fn from_git() {
    let stranger = Stranger::new();
    let url = format!("file://{}", stranger.0.path(CLONE).display()).replace(' ', "%20");
    let mut install = stranger.cargo("", "install --locked --debug cargo-outrigger --git");
    succeeds(install.arg(&url));
    remove_cargos_copies();
    stranger.check(&format!("outrigger = {{ git = {url:?} }}"));
    remove_cargos_copies();
}

#[test]
#[ignore = "builds the tool again"]
fn from_packages() {
    let stranger = Stranger::new();
    let mut package = stranger.cargo(CLONE, "package --locked --no-verify --target-dir ../packed");
    succeeds(package.args(published().iter().flat_map(|name| ["-p", name])));
    fs::remove_dir_all(stranger.0.path(CLONE)).unwrap();

    // The packages name each other as a registry's, and these patches stand in for it.
    let mut patches = "[patch.crates-io]\n".to_owned();
    let version = env!("CARGO_PKG_VERSION");
    for name in published() {
        let archive = format!("packed/package/{name}-{version}.crate");
        succeeds(
            Command::new("tar")
                .args(["xf", &archive])
                .current_dir(stranger.0.path("")),
        );
        patches += &format!("{name}.path = '{name}-{version}'\n");
    }
    stranger.0.write(".cargo/config.toml", &patches);
    let words = format!("install --debug --path cargo-outrigger-{version}");
    succeeds(&mut stranger.cargo("", &words));
    stranger.check(&format!("outrigger = '{version}'"));
}

/// Removes what cargo has checked out of the clone.
fn remove_cargos_copies() {
    let config = cargo_config2::Config::load().unwrap();
    let git = config.cargo_home().unwrap().join("git");
    for folder in ["db", "checkouts"] {
        for entry in fs::read_dir(git.join(folder)).unwrap().map(Result::unwrap) {
            if entry.file_name().to_string_lossy().starts_with(CLONE) {
                fs::remove_dir_all(entry.path()).unwrap();
            }
        }
    }
}

/// The members of the workspace that go to a registry.
fn published() -> Vec<String> {
    let mut metadata = Command::new("cargo");
    metadata.args(["metadata", "--no-deps", "--format-version=1"]);
    let metadata: serde_json::Value =
        serde_json::from_str(&succeeds(metadata.current_dir(workspace()))).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    packages
        .filter(|package| package["publish"].is_null())
        .map(|package| package["name"].as_str().unwrap().to_owned())
        .collect()
}
