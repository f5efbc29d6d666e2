//! The real link, in the words of each system's linker.
//!
//! Only the toolchain's own lld is sure to read its bitcode, so it makes each link, by way of a C compiler where rustc
//! would use one. Its cache keeps the machine code of unchanged modules.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use anyhow::Context;
use outrigger_compiler::System;

use super::{DRIVER, response_files, thinlto};
use crate::system::{self, after};
use crate::wrappers::{COLLECTOR, Settings, optimiser};

/// The command that links what rustc has asked for. It may need files in `scratch`.
pub fn command(
    settings: &Settings,
    mut arguments: Vec<OsString>,
    scratch: &Path,
) -> anyhow::Result<Command> {
    let (target, platform) = super::target()?;
    let cache = settings.folder.join("thinlto");
    thinlto::drop_damaged_entries(&cache);
    let driver = |default: &str| Command::new(env::var_os(DRIVER).unwrap_or(default.into()));
    let mut command = match platform.system {
        System::Linux => {
            for_gnu(settings, &mut arguments, &cache);
            driver("cc")
        }
        System::MinGw => {
            for_gnu(settings, &mut arguments, &cache);
            // A gcc that was configured with its linker's path, as Debian's is, ignores `-fuse-ld`.
            let folder = settings.wrapper(COLLECTOR).with_file_name("");
            arguments.insert(0, flag("-B", &folder));
            driver(&target.replace("-pc-windows-gnu", "-w64-mingw32-gcc"))
        }
        System::MacOs => {
            for_apple(settings, &mut arguments, &cache)?;
            driver("cc")
        }
        System::Msvc => {
            for_microsoft(&mut arguments, &cache);
            let mut lld = Command::new(settings.toolchain.lld());
            lld.args(["-flavor", "link", "--rsp-quoting=posix"]);
            lld
        }
    };
    command.args(response_files::shorten(arguments, scratch)?);
    Ok(command)
}

/// Links for gcc, in place of its own step that would choose a linker.
pub fn collect(settings: &Settings, arguments: &[OsString]) -> anyhow::Result<ExitCode> {
    let for_linker = arguments.iter().filter(|word| *word != "-fuse-ld=lld");
    let mut lld = Command::new(settings.toolchain.lld());
    system::replace_process(lld.args(["-flavor", "gnu"]).args(for_linker))
}

/// The file that a link by a C compiler makes.
pub fn output(arguments: &[OsString]) -> anyhow::Result<&Path> {
    let output = arguments.iter().skip_while(|word| *word != "-o").nth(1);
    output
        .map(Path::new)
        .context("rustc has named no file to link to")
}

fn through_compiler(settings: &Settings, arguments: &mut Vec<OsString>) {
    arguments.retain(|word| {
        after(word, "-fuse-ld=")
            .or(after(word, "--ld-path="))
            .is_none()
    });
    if settings.dump.is_some() {
        // Whoever reads a dump wants the host's source lines too, which a release profile would strip.
        arguments.retain(|word| word != "-Wl,--strip-debug" && word != "-Wl,--strip-all");
    }
    let tools = settings.toolchain.tools().join("gcc-ld");
    arguments.splice(..0, [flag("-B", &tools), "-fuse-ld=lld".into()]);
    arguments.push(format!("-Wl,-mllvm,{}", optimiser::ALWAYS).into());
}

fn for_gnu(settings: &Settings, arguments: &mut Vec<OsString>, cache: &Path) {
    through_compiler(settings, arguments);
    arguments.extend(["-Xlinker".into(), flag("--thinlto-cache-dir=", cache)]);
}

fn for_apple(
    settings: &Settings,
    arguments: &mut Vec<OsString>,
    cache: &Path,
) -> anyhow::Result<()> {
    through_compiler(settings, arguments);
    // rustc gives the level and the processor as it would to a plugin of GNU's linker.
    for word in &mut *arguments {
        if let Some(text) = word
            .to_str()
            .filter(|text| text.starts_with("-Wl,-plugin-opt="))
        {
            *word = (text
                .replace("-plugin-opt=O", "--lto-O")
                .replace("-plugin-opt=mcpu=", "-mcpu,"))
            .into();
        }
    }
    // Debug info stays in the objects, to which the executable only points.
    let objects = settings
        .folder
        .join("objects")
        .join(output(arguments)?.file_name().unwrap_or_default());
    // They are hard links to the cache's entries, which lld would overwrite while it reads them.
    match fs::remove_dir_all(&objects) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            return Err(error).with_context(|| format!("cannot remove {}", objects.display()));
        }
        _ => {}
    }
    let words = [
        OsStr::new("-cache_path_lto"),
        cache.as_ref(),
        "-object_path_lto".as_ref(),
        objects.as_ref(),
    ];
    arguments.extend(
        words
            .into_iter()
            .flat_map(|word| ["-Xlinker".into(), word.into()]),
    );
    Ok(())
}

fn for_microsoft(arguments: &mut Vec<OsString>, cache: &Path) {
    if arguments.first().is_some_and(|word| word == "-flavor") {
        arguments.drain(..2);
    }
    arguments.extend([
        flag("/lldltocache:", cache),
        format!("/mllvm:{}", optimiser::ALWAYS).into(),
        // A launch tells a trait object's type by the address of its vtable, so equal ones must not be folded.
        "/opt:noicf".into(),
    ]);
}

fn flag(start: &str, path: &Path) -> OsString {
    OsString::from_iter([start.as_ref(), path.as_os_str()])
}
