//! Compiles the loops in a link's inputs, adds the results to it, and runs the real linker.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::Context;
use memmap2::Mmap;
use outrigger_compiler::{Error, Options, Output};

use super::diagnostic::{self, Diagnostic};
use super::{Settings, crash, optimiser, thinlto};

/// The variable that holds the user's own `-C linker`.
pub const DRIVER: &str = "OUTRIGGER_INTERNAL_LINKER";
/// LLVM recurses over long chains of instructions.
const STACK_BYTES: usize = 256 << 20;

pub fn link(settings: &Settings, given: &[OsString]) -> anyhow::Result<ExitCode> {
    let scratch = tempfile::tempdir_in(&settings.folder)?;
    let response_file = match given {
        [only] => only.as_bytes().strip_prefix(b"@").map(OsStr::from_bytes),
        _ => None,
    };
    let mut arguments = response_file.map_or(Ok(given.into()), read_response_file)?;

    if let Some(libraries) = &settings.whole_program
        && !arguments.contains(&"-shared".into())
    {
        return Ok(super::whole_program::link(settings, libraries, &arguments));
    }
    let is_runtime = |word: &OsString| {
        Path::new(word)
            .file_name()
            .is_some_and(|name| name.as_bytes().starts_with(b"liboutrigger_runtime-"))
    };
    if arguments.iter().any(is_runtime) {
        let problems = add_device_code(settings, &mut arguments, scratch.path())
            .unwrap_or_else(|error| vec![Diagnostic::plain(format!("{error:#}"))]);
        diagnostic::send(&problems, &settings.workspace);
        if problems.iter().any(Diagnostic::is_error) {
            return Ok(ExitCode::FAILURE);
        }
    }
    if settings.dump.is_some() {
        // Whoever reads a dump wants the host's source lines too, which a release profile would strip.
        arguments.retain(|word| word != "-Wl,--strip-debug" && word != "-Wl,--strip-all");
    }
    use_bundled_lld(settings, &mut arguments);
    if response_file.is_some() {
        arguments = vec![write_response_file(&arguments, scratch.path())?];
    }
    let driver = env::var_os(DRIVER).unwrap_or("cc".into());
    let status = Command::new(&driver)
        .args(arguments)
        .status()
        .with_context(|| format!("cannot run the linker `{}`", driver.display()))?;
    Ok(super::exit_code(status))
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
        !word.as_bytes().starts_with(b"-")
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
        targets: settings.targets.clone(),
        amd_chips: settings.amd_chips.clone(),
        cpu_levels: settings.cpu_levels.clone(),
        is_strict: settings.is_strict,
        lld: settings.toolchain.tools().join("rust-lld"),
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
    let mut busy = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call only writes `busy`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut busy) };
    let busy = busy.tv_sec as f64 + busy.tv_nsec as f64 / 1e9;
    let line = format!(
        "{loops} loops, {compiled} compiled, {seconds:.2} s, {busy:.2} s of processor time\n"
    );
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(folder.join(name + ".txt"), line))
        .with_context(|| format!("cannot write to {}", folder.display()))
}

/// Only the toolchain's own lld is sure to read its bitcode. Its cache keeps the machine code of unchanged modules.
fn use_bundled_lld(settings: &Settings, arguments: &mut Vec<OsString>) {
    let flag = |start: &str, path: PathBuf| OsString::from_iter([start.as_ref(), path.as_os_str()]);
    arguments.retain(|word| {
        !word.as_bytes().starts_with(b"-fuse-ld=") && !word.as_bytes().starts_with(b"--ld-path=")
    });
    let tools = settings.toolchain.tools().join("gcc-ld");
    arguments.splice(..0, [flag("-B", tools), "-fuse-ld=lld".into()]);
    let cache = settings.folder.join("thinlto");
    thinlto::drop_damaged_entries(&cache);
    arguments.extend([
        "-Xlinker".into(),
        flag("--thinlto-cache-dir=", cache),
        format!("-Wl,-mllvm,{}", optimiser::ALWAYS).into(),
    ]);
}

/// rustc writes one argument on each line, with a backslash before each space and backslash.
fn read_response_file(path: &OsStr) -> std::io::Result<Vec<OsString>> {
    let unescape = |line: &[u8]| {
        let mut bytes = line.iter().copied();
        OsString::from_vec(
            std::iter::from_fn(|| {
                bytes.next().and_then(|byte| {
                    if byte == b'\\' {
                        bytes.next()
                    } else {
                        Some(byte)
                    }
                })
            })
            .collect(),
        )
    };
    Ok(fs::read(path)?
        .split(|&byte| byte == b'\n')
        .filter(|line| !line.is_empty())
        .map(unescape)
        .collect())
}

fn write_response_file(arguments: &[OsString], scratch: &Path) -> std::io::Result<OsString> {
    let escaped = arguments.iter().flat_map(|word| {
        word.as_bytes()
            .iter()
            .flat_map(|&byte| [b'\\', byte])
            .chain([b'\n'])
    });
    let path = scratch.join("arguments");
    fs::write(&path, escaped.collect::<Vec<_>>())?;
    Ok(OsString::from_iter(["@".as_ref(), path.as_os_str()]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_file_keeps_spaces_quotes_and_backslashes() {
        let (folder, words) = (
            tempfile::tempdir().unwrap(),
            ["a b.o", "it's\\\"here\""].map(OsString::from),
        );
        let argument = write_response_file(&words, folder.path()).unwrap();
        assert_eq!(
            read_response_file(OsStr::from_bytes(&argument.as_bytes()[1..])).unwrap(),
            words
        );
    }
}
