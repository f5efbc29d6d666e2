//! Compiles the loops in a link's inputs, adds the results to it, and runs the real linker.

mod flavours;
mod response_files;
mod thinlto;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::Context;
use memmap2::Mmap;
use outrigger_compiler::{Error, Options, Output, Platform};

pub use self::flavours::{collect, output};
use super::diagnostic::{self, Diagnostic};
use super::{Settings, crash};
use crate::system::{self, after};

/// The variable that holds the user's own `-C linker`.
pub const DRIVER: &str = "OUTRIGGER_INTERNAL_LINKER";
/// The variable that holds rustc's `--target`.
pub const TARGET: &str = "OUTRIGGER_INTERNAL_TARGET";
/// LLVM recurses over long chains of instructions.
const STACK_BYTES: usize = 256 << 20;

pub fn link(settings: &Settings, given: &[OsString]) -> anyhow::Result<ExitCode> {
    let scratch = tempfile::tempdir_in(&settings.folder)?;
    let mut arguments = response_files::expand(given)?;

    if let Some(libraries) = &settings.whole_program
        && !arguments.contains(&"-shared".into())
    {
        return Ok(super::whole_program::link(settings, libraries, &arguments));
    }
    let is_runtime = |word: &OsString| {
        Path::new(word)
            .file_name()
            .is_some_and(|name| after(name, "liboutrigger_runtime-").is_some())
    };
    if arguments.iter().any(is_runtime) {
        let problems = add_device_code(settings, &mut arguments, scratch.path())
            .unwrap_or_else(|error| vec![Diagnostic::plain(format!("{error:#}"))]);
        diagnostic::send(&problems, &settings.workspace);
        if problems.iter().any(Diagnostic::is_error) {
            return Ok(ExitCode::FAILURE);
        }
    }
    let mut linker = flavours::command(settings, arguments, scratch.path())?;
    let status = linker
        .status()
        .with_context(|| format!("cannot run the linker `{}`", linker.get_program().display()))?;
    Ok(system::exit_code(status))
}

/// What this link is for.
fn target() -> anyhow::Result<(String, Platform)> {
    let triple = env::var(TARGET).context("only `cargo outrigger` can run this")?;
    super::platform(&triple).map(|platform| (triple, platform))
}

/// Gives what the user must be told.
fn add_device_code(
    settings: &Settings,
    arguments: &mut Vec<OsString>,
    scratch: &Path,
) -> anyhow::Result<Vec<Diagnostic>> {
    let inputs = inputs(arguments);
    let start = Instant::now();
    let output = compile(settings, &inputs, outrigger_compiler::compile)?;
    write_report(settings, &output, start.elapsed())?;

    let mut files = 0..;
    let mut write = |bytes: &[u8]| {
        let path = scratch.join(format!("{}.o", files.next().unwrap_or_default()));
        fs::write(&path, bytes).map(|()| OsString::from(path))
    };
    let position = |arguments: &[OsString], input: &Path| {
        arguments
            .iter()
            .position(|word| word == input)
            .expect("the input is an argument")
    };
    for object in &output.objects {
        arguments.insert(position(arguments, &inputs[0]), write(object)?);
    }
    for replacement in &output.replacements {
        let at = position(arguments, &inputs[replacement.input]);
        arguments.splice(
            at..at + usize::from(!replacement.from_archive),
            [write(&replacement.object)?],
        );
    }
    Ok(output
        .warnings
        .iter()
        .map(|(site, refusal)| Diagnostic::obstacle(site, refusal, settings.is_strict))
        .chain(super::export::save(settings, &output.exports)?)
        .collect())
}

/// The objects and libraries of a link.
pub fn inputs(arguments: &[OsString]) -> Vec<PathBuf> {
    let is_input = |word: &OsString| {
        after(word, "-").or(after(word, "/WHOLEARCHIVE:")).is_none()
            && Path::new(word)
                .extension()
                .is_some_and(|kind| kind == "o" || kind == "rlib")
    };
    arguments
        .iter()
        .filter(|word| is_input(word))
        .map(PathBuf::from)
        .collect()
}

pub fn compile<T: Send>(
    settings: &Settings,
    inputs: &[PathBuf],
    compiler: fn(&[&[u8]], &Options) -> Result<T, Error>,
) -> anyhow::Result<T> {
    let map = |path: &PathBuf| {
        // SAFETY: cargo's lock on the target folder keeps other builds from changing the file.
        fs::File::open(path)
            .and_then(|file| unsafe { Mmap::map(&file) })
            .with_context(|| format!("cannot read {}", path.display()))
    };
    let maps = inputs.iter().map(map).collect::<anyhow::Result<Vec<_>>>()?;
    let options = Options {
        platform: target()?.1,
        targets: settings.targets.clone(),
        amd_chips: settings.amd_chips.clone(),
        cpu_levels: settings.cpu_levels.clone(),
        is_strict: settings.is_strict,
        lld: settings.toolchain.lld(),
        lld_is_older: settings.toolchain.llvm_is_newer,
        cache: settings.folder.join("kernels"),
        compiler_identity: format!("{} {}", settings.tool, settings.toolchain.llvm.display()),
        dump: settings.dump.as_ref().map(|dump| dump.0.clone()),
        exports: settings.export.is_some(),
        workspace: settings.workspace.clone(),
    };
    outrigger_llvm::load(&settings.toolchain.llvm)?;
    crash::report_as_internal_error();
    let threads = rayon::ThreadPoolBuilder::new()
        .stack_size(STACK_BYTES)
        .build()?;
    let result = threads.install(|| {
        compiler(
            &maps.iter().map(|map| &map[..]).collect::<Vec<_>>(),
            &options,
        )
    });
    result.map_err(|error| match error {
        Error::Input(index, why) => anyhow::anyhow!(
            "cannot read {}: {why}; run `cargo clean` and build again",
            inputs[index].display()
        ),
        other => other.into(),
    })
}

/// Leaves a line on what the program's device code cost. Cargo would show a message again at each later build.
fn write_report(settings: &Settings, output: &Output, time: Duration) -> anyhow::Result<()> {
    let folder = settings.folder.join("reports");
    let name = env::var("CARGO_CRATE_NAME").unwrap_or("program".into());
    let (loops, compiled, seconds) = (output.loops, output.compiled, time.as_secs_f64());
    let busy = system::processor_time().as_secs_f64();
    let line = format!(
        "{loops} loops, {compiled} compiled, {seconds:.2} s, {busy:.2} s of processor time\n"
    );
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(folder.join(name + ".txt"), line))
        .with_context(|| format!("cannot write to {}", folder.display()))
}
