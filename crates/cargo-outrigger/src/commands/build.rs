//! `cargo outrigger build`, `run`, `test`, `bench` and `install`: cargo, with [wrappers](crate::wrappers) around the
//! tools that it runs.

mod arguments;
pub mod project;
pub mod toolchain;
#[cfg(target_os = "linux")]
mod whole_program;
mod wrap;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::SystemTime;

use clap::Subcommand;
use clap::builder::PossibleValuesParser;
use outrigger_abi::amd;
use outrigger_compiler::{Processor, cpu_levels};

use self::arguments::CargoArguments;
use self::project::Project;
pub use self::wrap::Wrap;
use crate::wrappers::{self, Settings};

#[derive(Subcommand)]
pub enum Cargo {
    /// Builds a package with device code. Takes all arguments of `cargo build`.
    #[command(after_help = "Example:\n  cargo outrigger build --release --devices cpu,cuda")]
    Build(Flags),
    /// Runs a program with device code. Takes all arguments of `cargo run`.
    #[command(
        after_help = "Example:\n  cargo outrigger run --release --example photo -- noisy.jpg"
    )]
    Run(Flags),
    /// Runs tests with device code. Takes all arguments of `cargo test`.
    #[command(after_help = "Example:\n  OUTRIGGER_DEVICE=sim cargo outrigger test")]
    Test(Flags),
    /// Runs benchmarks with device code. Takes all arguments of `cargo bench`.
    #[command(after_help = "Example:\n  cargo outrigger bench -- blur")]
    Bench(Flags),
    /// Installs a program with device code. Takes all arguments of `cargo install`.
    #[command(after_help = "Example:\n  cargo outrigger install --path .")]
    Install(Flags),
}

#[derive(clap::Args)]
pub struct Flags {
    /// The devices to compile for [default: `devices` in Cargo.toml's `metadata.outrigger`, or else
    /// OUTRIGGER_DEFAULT_DEVICES, or else all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    devices: Option<Vec<String>>,
    /// The chips that `hip` gets code for, such as gfx90a or gfx10-3-generic
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_values = amd::DEFAULT_CHIPS)]
    #[arg(value_parser = PossibleValuesParser::new(amd::processors()), hide_possible_values = true)]
    amd_chips: Vec<String>,
    /// The instruction sets that `cpu` gets code for [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new([Processor::X86_64, Processor::Aarch64].into_iter().flat_map(cpu_levels)))]
    cpu_levels: Option<Vec<String>>,
    /// Writes each loop's IR after each pass into this folder
    #[arg(long, value_name = "DIR")]
    dump: Option<PathBuf>,
    /// Writes the PTX and the C header of each `outrigger::export!` into this folder
    #[arg(long, value_name = "DIR")]
    export: Option<PathBuf>,
    /// For `build` and `run`: compiles `main` itself for GPUs. `build` prints the path of the image
    #[arg(long, conflicts_with = "export")]
    whole_program: bool,
}

impl Flags {
    fn settings(self, verb: &str, arguments: &mut CargoArguments) -> anyhow::Result<Settings> {
        let project = Project::find(verb, arguments)?;
        let stamp = |folder| std::path::absolute(folder).map(|folder| (folder, SystemTime::now()));
        if let Some(wanted) = &self.cpu_levels {
            for triple in &project.triples {
                let levels = Vec::from_iter(cpu_levels(wrappers::platform(triple)?.processor));
                anyhow::ensure!(
                    wanted.iter().any(|level| levels.contains(&level.as_str())),
                    "`--cpu-levels` names no instruction set of `{triple}`; choose among {}",
                    levels.join(", ")
                );
            }
        }
        Ok(Settings {
            targets: project.targets(self.devices)?,
            triples: project.triples,
            amd_chips: self.amd_chips,
            cpu_levels: self.cpu_levels,
            is_strict: project.is_strict,
            dump: self.dump.map(stamp).transpose()?,
            export: self.export.map(stamp).transpose()?,
            whole_program: None,
            tool: wrappers::identity()?,
            folder: project.folder,
            intermediates: project.intermediates,
            workspace: project.workspace,
            toolchain: project.toolchain,
        })
    }
}

/// If the command is one of cargo's, leaves our own flags in `arguments` and gives all others.
pub fn take_cargo_arguments(arguments: &mut Vec<OsString>) -> CargoArguments {
    let is_cargo = arguments
        .get(1)
        .and_then(|name| name.to_str())
        .is_some_and(Cargo::has_subcommand);
    let mut for_cargo = CargoArguments(if is_cargo {
        arguments.split_off(2)
    } else {
        Vec::new()
    });
    let own = <Flags as clap::Args>::augment_args(clap::Command::new(""));
    for flag in own.get_arguments() {
        let name = format!("--{}", flag.get_long().expect("each flag has a long name"));
        arguments.extend(for_cargo.take(&name, flag.get_action().takes_values()));
    }
    arguments.extend(
        ["-h", "--help"]
            .into_iter()
            .flat_map(|name| for_cargo.take(name, false)),
    );
    for_cargo
}

impl Cargo {
    pub fn run(self, mut arguments: CargoArguments) -> anyhow::Result<ExitCode> {
        let (verb, flags) = match self {
            Cargo::Build(flags) => ("build", flags),
            Cargo::Run(flags) => ("run", flags),
            Cargo::Test(flags) => ("test", flags),
            Cargo::Bench(flags) => ("bench", flags),
            Cargo::Install(flags) => ("install", flags),
        };
        if flags.whole_program {
            return cfg_select! {
                target_os = "linux" => whole_program::run(verb, flags, arguments),
                _ => Err(anyhow::anyhow!(super::linux_only::WHOLE_PROGRAMS)),
            };
        }
        let settings = flags.settings(verb, &mut arguments)?;
        hand_over(&settings, wrapped_cargo(verb, &settings)?.args(arguments.0))
    }
}

fn wrapped_cargo(verb: &str, settings: &Settings) -> anyhow::Result<Command> {
    let mut cargo = project::cargo();
    cargo.args([verb, "--target-dir"]).arg(&settings.folder);
    for triple in &settings.triples {
        cargo.args(["--target", triple]);
    }
    wrappers::install(settings, &mut cargo)?;
    Ok(cargo)
}

/// Becomes the build's command, unless there is work to do after it.
fn hand_over(settings: &Settings, build: &mut Command) -> anyhow::Result<ExitCode> {
    if settings.export.is_some() {
        return wrappers::export::run(settings, build);
    }
    crate::system::replace_process(build)
}
