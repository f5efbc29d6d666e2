//! What cargo knows of the project and the toolchain.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, bail, ensure};
use outrigger_abi::manifest::Target;
use outrigger_compiler::can_generate;
use outrigger_runtime::registry::FAMILIES;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{CargoArguments, toolchain};
use crate::wrappers::{self, Toolchain};

/// Cargo's name for the target that it runs on.
const HOST: &str = "host-tuple";

pub struct Project {
    pub workspace: PathBuf,
    /// Our own target folder inside cargo's, so that neither build disturbs the other.
    pub folder: PathBuf,
    /// The same, inside cargo's folder for intermediate files.
    pub intermediates: PathBuf,
    pub toolchain: Toolchain,
    /// The targets that cargo would build for.
    pub triples: Vec<String>,
    /// What the manifests' `metadata.outrigger.devices` ask for.
    devices: Option<Vec<String>>,
    /// Whether any has `metadata.outrigger.strict = true`.
    pub is_strict: bool,
}

/// The parts of `cargo metadata` in use.
#[derive(Deserialize)]
struct Metadata {
    workspace_root: PathBuf,
    target_directory: PathBuf,
    build_directory: Option<PathBuf>,
    metadata: Value,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    metadata: Value,
}

pub fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()))
}

impl Project {
    /// Takes `--target` and `--target-dir` out of the arguments, since the build passes its own.
    pub fn find(verb: &str, arguments: &mut CargoArguments) -> anyhow::Result<Self> {
        let config = cargo_config2::Config::load().context("cannot read cargo's configuration")?;
        let toolchain = toolchain::find(&config)?;
        let wanted = arguments.take_values("--target");
        let mut triples =
            config.build_target_for_cli(wanted.iter().map(|one| one.to_string_lossy()))?;
        triples.extend(triples.is_empty().then(|| HOST.into()));
        for triple in &mut triples {
            if triple == HOST {
                triple.clone_from(&toolchain.host);
            }
            wrappers::platform(triple)?;
        }
        ensure!(
            !arguments.mention("build.rustc-wrapper"),
            "`--config build.rustc-wrapper` would replace Outrigger's own wrapper; set RUSTC_WRAPPER instead"
        );

        let metadata = match (verb, arguments.value("--path")) {
            ("install", Some(path)) => metadata(Some(&Path::new(&path).join("Cargo.toml")))?,
            ("install", None) => {
                let home = config
                    .cargo_home()
                    .context("cannot find cargo's home; set CARGO_HOME")?
                    .to_owned();
                Metadata {
                    workspace_root: home.join("outrigger"),
                    target_directory: home,
                    build_directory: None,
                    metadata: Value::Null,
                    packages: Vec::new(),
                }
            }
            _ => metadata(arguments.value("--manifest-path").as_ref().map(Path::new))?,
        };
        let target = arguments
            .take_value("--target-dir")
            .map_or(Ok(metadata.target_directory.clone()), std::path::absolute)?;
        let elsewhere = metadata.build_directory.as_ref();
        let elsewhere = elsewhere.filter(|&folder| *folder != metadata.target_directory);
        Ok(Project {
            devices: metadata.devices()?,
            is_strict: metadata
                .settings("strict", "`true` or `false`")?
                .contains(&true),
            intermediates: elsewhere.unwrap_or(&target).join("outrigger"),
            folder: target.join("outrigger"),
            workspace: metadata.workspace_root,
            toolchain,
            triples,
        })
    }

    /// The kinds of code for the devices that the flag names, or else the manifests, or else
    /// `OUTRIGGER_DEFAULT_DEVICES`, or else for all.
    pub fn targets(&self, flag: Option<Vec<String>>) -> anyhow::Result<Vec<Target>> {
        let default = std::env::var("OUTRIGGER_DEFAULT_DEVICES")
            .ok()
            .filter(|list| !list.is_empty());
        let default = default.map(|list| list.split(',').map(String::from).collect());
        let Some(names) = flag.or(self.devices.clone()).or(default) else {
            let (able, lacking): (Vec<Target>, _) =
                Target::ALL.iter().partition(|&&one| can_generate(one));
            for target in lacking {
                eprintln!("note: {}, so the program gets none", self.lacks(target));
            }
            return Ok(able);
        };
        let mut targets = Vec::new();
        for name in names {
            let Some(family) = FAMILIES
                .iter()
                .find(|family| family.name.eq_ignore_ascii_case(name.trim()))
            else {
                let known: Vec<_> = FAMILIES.iter().map(|family| family.name).collect();
                bail!(
                    "there is no device {name:?} to compile for; choose among {}",
                    known.join(", ")
                );
            };
            targets.extend(family.target);
        }
        targets.sort();
        targets.dedup();
        if let Some(&target) = targets.iter().find(|&&one| !can_generate(one)) {
            bail!(
                "{}; leave that device out, or set OUTRIGGER_LLVM to a library that has all of LLVM's targets",
                self.lacks(target)
            );
        }
        Ok(targets)
    }

    fn lacks(&self, target: Target) -> String {
        format!(
            "{} cannot make `{target}` code",
            self.toolchain.llvm.display()
        )
    }
}

impl Metadata {
    /// All that the workspace and its members ask for.
    fn devices(&self) -> anyhow::Result<Option<Vec<String>>> {
        let lists: Vec<Vec<String>> =
            self.settings("devices", "a list such as [\"cpu\", \"cuda\"]")?;
        Ok((!lists.is_empty()).then(|| lists.concat()))
    }

    /// The values of a key in the workspace and its members.
    fn settings<T: DeserializeOwned>(&self, key: &str, expected: &str) -> anyhow::Result<Vec<T>> {
        let tables = self.packages.iter().map(|package| &package.metadata);
        let values = tables
            .chain([&self.metadata])
            .filter_map(|table| table.get("outrigger")?.get(key));
        let values: Result<_, _> = values.map(T::deserialize).collect();
        values
            .with_context(|| format!("`metadata.outrigger.{key}` in Cargo.toml must be {expected}"))
    }
}

fn metadata(manifest: Option<&Path>) -> anyhow::Result<Metadata> {
    let mut command = cargo();
    command.args(["metadata", "--no-deps", "--format-version=1"]);
    if let Some(manifest) = manifest {
        command.arg("--manifest-path").arg(manifest);
    }
    Ok(serde_json::from_str(&output(command)?)?)
}

pub fn output(mut command: Command) -> anyhow::Result<String> {
    let name = command.get_program().display().to_string();
    let output = command
        .stderr(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run `{name}`; install Rust from https://rustup.rs"))?;
    ensure!(output.status.success(), "`{name}` failed");
    Ok(String::from_utf8(output.stdout)?)
}
