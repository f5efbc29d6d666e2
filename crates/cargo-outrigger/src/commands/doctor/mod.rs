//! `outrigger doctor`: what we need to know of a machine that we do not have.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, fs};

use anyhow::Context;
use clap::builder::PossibleValuesParser;
use outrigger_runtime::registry::FAMILIES;

use super::build::{project, toolchain};
use super::devices::Devices;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PROGRAM: &str = include_str!("program.rs");

/// Reports the toolchain, the drivers and the devices, and compares a few loops on each device with `host`
#[derive(clap::Args)]
#[command(
    after_help = "The status is 1 if anything failed. A missing driver is no failure.

Examples:
  outrigger doctor > report.txt
  outrigger doctor --devices cuda,sim"
)]
pub struct Doctor {
    /// The devices to check
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_values = names())]
    #[arg(value_parser = PossibleValuesParser::new(names()), ignore_case = true, hide_possible_values = true)]
    devices: Vec<String>,
    /// The target to build for, which cargo must be able to run [default: as for cargo]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Where to build [default: `outrigger/doctor` in cargo's home]
    #[arg(long, value_name = "DIR")]
    target_dir: Option<PathBuf>,
}

fn names() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().map(|family| family.name)
}

impl Doctor {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        line(
            "outrigger",
            format!("{VERSION}, on {} {}", env::consts::ARCH, env::consts::OS),
        )?;
        let config = cargo_config2::Config::load().context("cannot read cargo's configuration")?;
        if let Err(error) = describe_toolchain(&config) {
            line("FAILED", format!("{error:#}\n"))?;
            Devices {}.run()?;
            return Ok(ExitCode::FAILURE);
        }
        let home = config
            .cargo_home()
            .context("cannot find cargo's home; set CARGO_HOME")?;
        let project = tempfile::TempDir::with_prefix("outrigger-doctor-")?;
        write_project(project.path())
            .with_context(|| format!("cannot write to {}", project.path().display()))?;
        let folder = self.target_dir.clone();
        let folder = folder.unwrap_or(home.join("outrigger").join("doctor"));
        let tool = |verb, arguments: &[&str]| self.tool(verb, project.path(), &folder, arguments);
        eprintln!("Building the loops, which takes a few minutes the first time.");
        let mut has_passed = tool("build", &[])?.success();
        // Each driver gets a process of its own, so that one that crashes hides no other.
        for name in if has_passed { &self.devices[..] } else { &[] } {
            let status = tool("run", &["--", &name.to_ascii_lowercase()])?;
            if !matches!(status.code(), Some(0 | 1)) {
                line(name, format!("FAILED: its process ended with {status}"))?;
            }
            has_passed &= status.success();
        }
        line("\nresult", if has_passed { "ok" } else { "FAILED" })?;
        Ok(ExitCode::from(u8::from(!has_passed)))
    }

    /// Builds or runs the project. The report gets its errors too.
    fn tool(
        &self,
        verb: &str,
        project: &Path,
        folder: &Path,
        arguments: &[&str],
    ) -> anyhow::Result<ExitStatus> {
        let mut tool = Command::new(env::current_exe()?);
        tool.args([verb, "--quiet", "--manifest-path"])
            .arg(project.join("Cargo.toml"));
        tool.arg("--target-dir").arg(folder);
        tool.args(["--devices", &self.devices.join(",")]);
        tool.args(self.target.iter().flat_map(|one| ["--target", one]));
        tool.args(arguments)
            .stderr(io::stdout())
            .status()
            .context("cannot run the build")
    }
}

fn line(subject: &str, text: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "{subject:10} {text}")
}

fn describe_toolchain(config: &cargo_config2::Config) -> anyhow::Result<()> {
    let version = |mut command: Command| {
        command.arg("--version");
        project::output(command).map(|text| text.trim().to_owned())
    };
    line(
        "rustc",
        version(Command::new(
            config.build.rustc.as_deref().unwrap_or("rustc".as_ref()),
        ))?,
    )?;
    line("cargo", version(project::cargo())?)?;
    let toolchain = toolchain::find(config)?;
    line(
        "toolchain",
        format!("{}, in {}", toolchain.host, toolchain.sysroot.display()),
    )?;
    let major = outrigger_llvm::load(&toolchain.llvm)?;
    line(
        "LLVM",
        format!(
            "{major}, which passes its self-test, in {}",
            toolchain.llvm.display()
        ),
    )?;
    let path = toolchain.lld();
    let mut lld = Command::new(&path);
    lld.args(["-flavor", "gnu"]);
    let linker = match path.is_file() {
        true => version(lld)?,
        false => "the toolchain has no lld, so the system's is used".into(),
    };
    Ok(line("linker", linker + "\n")?)
}

/// The crate comes from where the tool did: a checkout that is still there, or else the registry.
fn write_project(folder: &Path) -> anyhow::Result<()> {
    let beside = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("outrigger");
    let source = match beside.join("Cargo.toml").is_file() {
        // A JSON string is a TOML string too.
        true => format!("{{ path = {} }}", serde_json::to_string(&beside)?),
        false => format!("\"={VERSION}\""),
    };
    let manifest = format!(
        "package = {{ name = \"doctor\", edition = \"2024\" }}\ndependencies.outrigger = {source}\nworkspace = {{}}\n"
    );
    fs::create_dir(folder.join("src"))?;
    fs::write(folder.join("src/main.rs"), PROGRAM)?;
    fs::write(folder.join("Cargo.toml"), manifest)?;
    let lock = beside.join("../../Cargo.lock");
    if lock.is_file() {
        fs::write(folder.join("Cargo.lock"), fs::read(lock)?)?;
    }
    Ok(())
}
