//! The linker's work for `--whole-program`: the image for the loader takes the place of the executable.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use super::diagnostic::{self, Diagnostic};
use super::{Settings, linker};

/// `libraries` are those of the device crate.
pub fn link(settings: &Settings, libraries: &[PathBuf], arguments: &[OsString]) -> ExitCode {
    let problem = match write_image(settings, libraries, arguments) {
        Ok(None) => return ExitCode::SUCCESS,
        Ok(Some(refusal)) => refusal,
        Err(error) => Diagnostic::plain(format!("{error:#}")),
    };
    diagnostic::send(&[problem], &settings.workspace);
    ExitCode::FAILURE
}

/// Gives the reason, if no GPU can run the program.
fn write_image(
    settings: &Settings,
    libraries: &[PathBuf],
    arguments: &[OsString],
) -> anyhow::Result<Option<Diagnostic>> {
    let output = linker::output(arguments)?;
    let inputs = [&linker::inputs(arguments), libraries].concat();
    match linker::compile(settings, &inputs, outrigger_compiler::compile_whole)? {
        Ok(image) => std::fs::write(output, image)
            .with_context(|| format!("cannot write {}", output.display()))?,
        Err(refusal) => {
            let diagnostic = Diagnostic::plain(format!("this program {}", refusal.cause));
            return Ok(Some(diagnostic.with_help(&refusal.help)));
        }
    }
    Ok(None)
}
