//! `--whole-program`: builds `main` itself for GPUs, and has cargo run it through `outrigger exec`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use anyhow::{Context, bail, ensure};
use outrigger_compiler::System;
use outrigger_device::system::SOURCES;
use outrigger_loader as loader;
use serde::Deserialize;

use super::{CargoArguments, Flags};
use crate::system;
use crate::wrappers::{self, Settings};

/// The program need not depend on Outrigger, and only its own compiler makes bitcode that fits its `std`.
const DEVICE_MANIFEST: &str = r#"[package]
name = "outrigger-device"
description = "The C library of Outrigger's whole programs. Internal."
edition = "2024"

[features]
default = ["system"]
system = []

[dependencies]
libm = "0.2"

[lints.rust]
unexpected_cfgs = "allow"

[workspace]
"#;

/// The parts of cargo's messages in use.
#[derive(Deserialize)]
struct Message {
    #[serde(default)]
    filenames: Vec<PathBuf>,
    executable: Option<PathBuf>,
}

/// The driver that `run` will use. Code for the others would only be waited for.
fn device_family() -> anyhow::Result<String> {
    let name = loader::devices(None)?[0].name();
    Ok(name.split(':').next().unwrap_or(name).into())
}

pub fn run(
    verb: &str,
    mut flags: Flags,
    mut arguments: CargoArguments,
) -> anyhow::Result<ExitCode> {
    if verb == "run" && flags.devices.is_none() {
        flags.devices = Some(vec![device_family()?]);
    }
    let mut settings = flags.settings(verb, &mut arguments)?;
    let triple = match &settings.triples[..] {
        [only] if wrappers::platform(only)?.system == System::Linux => only.clone(),
        _ => bail!(
            "a whole program makes Linux's calls; build it for one target, whose system is Linux"
        ),
    };
    ensure!(
        ["build", "run"].contains(&verb),
        "`--whole-program` goes with `build` or `run`, and not with `{verb}`"
    );
    settings.targets.retain(|target| target.runs_programs());
    ensure!(
        !settings.targets.is_empty(),
        "only `cuda`, `hip` and `sim` run whole programs; name one with `--devices`"
    );
    settings.folder.push("whole-program");
    settings.intermediates.push("whole-program");
    settings.whole_program = Some(Vec::new());
    settings.whole_program = Some(build_device_crate(&settings, &arguments)?);

    let mut cargo = super::wrapped_cargo(verb, &settings)?;
    if verb == "run" {
        // A JSON array of strings is TOML too.
        let runner = serde_json::to_string(&(env::current_exe()?, "exec"))?;
        cargo
            .arg("--config")
            .arg(format!("target.{triple}.runner={runner}"));
        return system::replace_process(cargo.args(arguments.0));
    }
    let messages = match build(cargo, &arguments.0)? {
        Ok(messages) => messages,
        Err(status) => return Ok(status),
    };
    let images: Vec<_> = messages
        .into_iter()
        .filter_map(|message| message.executable)
        .collect();
    ensure!(
        !images.is_empty(),
        "no program was built; choose one with `--bin` or `--example`"
    );
    for image in images {
        std::io::stdout().write_all(&[image.as_os_str().as_encoded_bytes(), b"\n"].concat())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Gives its library and those that it needs.
fn build_device_crate(
    settings: &Settings,
    arguments: &CargoArguments,
) -> anyhow::Result<Vec<PathBuf>> {
    let folder = settings.folder.join("device");
    let sources = SOURCES
        .iter()
        .map(|(path, text)| (folder.join("src").join(path), *text));
    for (path, text) in sources.chain([(folder.join("Cargo.toml"), DEVICE_MANIFEST)]) {
        update(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    let mut cargo = super::wrapped_cargo("build", settings)?;
    cargo
        .args(["--release", "--quiet", "--manifest-path"])
        .arg(folder.join("Cargo.toml"));
    let is_offline = arguments.has("--offline") || arguments.has("--frozen");
    let Ok(messages) = build(cargo, is_offline.then_some("--offline"))? else {
        bail!(
            "cannot build the C library of whole programs, which needs the crate `libm` from cargo's registry"
        );
    };
    let files = messages.into_iter().flat_map(|message| message.filenames);
    Ok(files
        .filter(|file| file.extension().is_some_and(|kind| kind == "rlib"))
        .collect())
}

/// Leaves an unchanged file alone, since cargo goes by its time. Another build may be reading it.
fn update(path: &Path, text: &str) -> std::io::Result<()> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    let folder = path.parent().expect("it lies in a folder");
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    Ok(file.persist(path).map(drop)?)
}

/// Gives cargo's messages, or its status if it has failed.
fn build(
    mut cargo: Command,
    arguments: impl IntoIterator<Item: AsRef<std::ffi::OsStr>>,
) -> anyhow::Result<Result<Vec<Message>, ExitCode>> {
    cargo
        .arg("--message-format=json-render-diagnostics")
        .args(arguments);
    let output = cargo
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo")?;
    if !output.status.success() {
        return Ok(Err(system::exit_code(output.status)));
    }
    // Macros and verbose build scripts may print there too.
    let lines = output.stdout.split(|&byte| byte == b'\n');
    Ok(Ok(lines
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()))
}
