//! Builds a program twice, as the reference and with device code, and runs both.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use random_generator::Program;

use crate::judge::{Device, Finding, Transcript, Verdict};

/// Generated code is as untidy as it likes.
pub const ALLOWANCES: &str = "#![allow(warnings, unconditional_panic, arithmetic_overflow)]\n";

/// The longest that a build may take, for `timeout`.
const LONGEST_BUILD: &str = "30m";

/// A package whose dependencies are built once, for any number of programs.
pub struct Bench {
    /// Where it lies.
    pub folder: PathBuf,
    /// `cargo-outrigger`.
    pub tool: PathBuf,
    /// The repository whose `outrigger` crate the tool goes with.
    pub checkout: PathBuf,
    /// What to build for.
    pub devices: Vec<Device>,
    /// Of the build with device code. From 1 on, neither build has overflow checks.
    pub opt_level: u8,
    /// How long a case may run.
    pub patience: Duration,
}

/// How the cases of a program went.
pub struct Trial {
    /// For each device, the verdict of each case.
    pub verdicts: Vec<Vec<Verdict>>,
    /// How many cases panic for some item.
    pub panics: usize,
}

#[derive(Clone, Copy)]
enum Build {
    Reference,
    Devices,
}

impl Bench {
    /// Writes the package, and checks that it builds without any loop.
    pub fn prepare(&self) -> anyhow::Result<()> {
        let (package, library) = (self.package(), self.checkout.join("crates/outrigger"));
        let (level, has_checks) = (self.opt_level, self.opt_level == 0);
        // Outside the package the loops count as a dependency's, so that a refusal fails one launch and not the build.
        let manifest = format!(
            "[package]\nname = 'program'\nedition = '2024'\n[[bin]]\nname = 'program'\npath = {:?}\n\
             [dependencies]\noutrigger = {{ path = {library:?} }}\n[workspace]\n\
             [profile.dev]\ndebug = false\nincremental = false\ndebug-assertions = false\noverflow-checks = {has_checks}\n\
             [profile.release.package.program]\nopt-level = {level}\ndebug-assertions = {has_checks}\noverflow-checks = {has_checks}\n",
            self.folder.join("program.rs"),
        );
        fs::create_dir_all(&package)?;
        fs::write(package.join("Cargo.toml"), manifest)?;
        let lock = self.checkout.join("Cargo.lock");
        fs::copy(&lock, package.join("Cargo.lock"))
            .with_context(|| format!("cannot copy {}", lock.display()))?;
        let source = Program::of_closures(Vec::new()).source(&[]);
        for build in [Build::Reference, Build::Devices] {
            let built = self.build(build, &source)?;
            ensure!(built.is_ok(), "{}", built.unwrap_err());
        }
        Ok(())
    }

    /// Runs a program on some of the devices.
    pub fn try_out(&self, program: &Program, devices: &[Device]) -> anyhow::Result<Trial> {
        let (mut live, mut unbuilt) = (program.loops(), Transcript::new());
        let reference = self.build(Build::Reference, &program.source(&live))?;
        let reference =
            reference.map_err(|errors| anyhow!("the generator is at fault:\n{errors}"))?;
        let executable = loop {
            let errors = match self.build(Build::Devices, &program.source(&live))? {
                Ok(executable) => break executable,
                Err(errors) => errors,
            };
            eprintln!("looking for the loop that fails the build:\n{errors}");
            let (culprit, errors) = self.blame(program, &live, errors)?;
            for &case in live.remove(culprit) {
                unbuilt.insert(case, Err(Finding::new("build", &errors)));
            }
        };
        let wanted = Device("host".into()).run(&reference, self.patience)?;
        let mut verdicts = Vec::new();
        for device in devices {
            let mut got = device.run(&executable, self.patience)?;
            got.extend(unbuilt.clone());
            verdicts.push(device.judge(program, &wanted, &got));
        }
        let panics = wanted.values().flatten().flatten();
        Ok(Trial {
            verdicts,
            panics: panics.filter(|line| line.starts_with("panic:")).count(),
        })
    }

    /// Removes what the tool has cached of the programs so far, which a long run would fill the disk with.
    pub fn forget_kernels(&self) -> anyhow::Result<()> {
        let kernels = self.package().join("target/outrigger/kernels");
        if kernels.exists() {
            fs::remove_dir_all(kernels)?;
        }
        Ok(())
    }

    /// The position of a loop that fails the build, and its errors. Most errors give a line, and halving finds the rest.
    fn blame(
        &self,
        program: &Program,
        live: &[&[usize]],
        mut errors: String,
    ) -> anyhow::Result<(usize, String)> {
        ensure!(!live.is_empty(), "{errors}");
        let source = program.source(live);
        let is_named =
            |cases: &&[usize]| Some(program.closures[cases[0]].seed) == seed_in(&errors, &source);
        let mut named = (0..live.len()).filter(|&at| is_named(&live[at]));
        if let (Some(at), None) = (named.next(), named.next()) {
            return Ok((at, errors));
        }
        // The loops before `good` build together, and those before `bad` do not.
        let (mut good, mut bad) = (0, live.len());
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            match self.build(Build::Devices, &program.source(&live[..middle]))? {
                Ok(_) => good = middle,
                Err(own) => (bad, errors) = (middle, own),
            }
        }
        Ok((good, errors))
    }

    /// Gives the executable, or the compiler's errors.
    fn build(&self, build: Build, source: &str) -> anyhow::Result<Result<PathBuf, String>> {
        fs::write(
            self.folder.join("program.rs"),
            format!("{ALLOWANCES}{source}"),
        )?;
        let mut command = Command::new("timeout");
        command.arg(LONGEST_BUILD).current_dir(self.package());
        command.env("CARGO_TARGET_DIR", self.package().join("target"));
        let cargo = std::env::var_os("CARGO").unwrap_or("cargo".into());
        match build {
            Build::Reference => command.arg(cargo).arg("build"),
            Build::Devices => (command
                .arg(&self.tool)
                .arg("wrap")
                .args(self.flags())
                .arg("--"))
            .arg(cargo)
            .args(["rustc", "--release"]),
        };
        command.args(["--quiet", "--message-format=json-render-diagnostics"]);
        if let Build::Devices = build {
            // The link optimises the host's code once more, after device code has been taken from it.
            command.args(["--", "-Clink-arg=-Wl,--lto-O0,--lto-CGO0"]);
        }
        let output = command.output().context("cannot run `timeout`")?;
        if !output.status.success() {
            let errors = String::from_utf8_lossy(&output.stderr);
            return Ok(Err(format!("{errors}{}", output.status)));
        }
        let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
        let executable = messages.flatten().find_map(|message: serde_json::Value| {
            Some(Path::new(message["executable"].as_str()?).to_owned())
        });
        executable.map(Ok).context("cargo named no executable")
    }

    /// Has the tool compile only what will run.
    fn flags(&self) -> Vec<String> {
        let families = Vec::from_iter(self.devices.iter().map(Device::family));
        let mut flags = vec![format!("--devices={}", families.join(","))];
        let processors = self
            .devices
            .iter()
            .filter(|device| device.family() == "cpu");
        let levels: Option<Vec<_>> = processors
            .map(|cpu| cpu.0.split(['/', '+']).nth(1))
            .collect();
        let levels = levels.filter(|levels| !levels.is_empty());
        flags.extend(levels.map(|levels| format!("--cpu-levels={}", levels.join(","))));
        flags
    }

    fn package(&self) -> PathBuf {
        self.folder.join("package")
    }
}

/// The seed of the loop that the tool's errors name.
fn seed_in(errors: &str, source: &str) -> Option<u64> {
    let (_, place) = errors
        .split_once("the loop at ")?
        .1
        .split_once("program.rs:")?;
    let line: usize = place.split_once(':')?.0.parse().ok()?;
    let headers = source
        .lines()
        .take(line - 1)
        .filter_map(|line| line.strip_prefix("pub fn seed_"));
    headers.last()?.split_once('(')?.0.parse().ok()
}
