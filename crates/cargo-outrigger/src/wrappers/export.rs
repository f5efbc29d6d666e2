//! Writes the files of exported kernels, for `--export`.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, ensure};
use outrigger_compiler::Exported;

use super::Settings;
use super::diagnostic::Diagnostic;

/// The file whose presence says that some link of this build has exported a kernel.
fn receipt(settings: &Settings, time: SystemTime) -> PathBuf {
    let nanoseconds = time
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_nanos();
    settings.folder.join(format!("exported-{nanoseconds}"))
}

/// Runs a build, and fails if that exported nothing.
pub fn run(settings: &Settings, build: &mut Command) -> anyhow::Result<ExitCode> {
    let status = build
        .status()
        .with_context(|| format!("cannot run `{}`", build.get_program().display()))?;
    let has_exported = settings
        .export
        .iter()
        .all(|(_, time)| fs::remove_file(receipt(settings, *time)).is_ok());
    ensure!(
        has_exported || !status.success(),
        "nothing was exported; use `outrigger::export!` in an executable, or in a library with `crate-type = [\"cdylib\"]`"
    );
    Ok(crate::system::exit_code(status))
}

/// Gives the exports that were refused.
pub(super) fn save(settings: &Settings, exports: &[Exported]) -> anyhow::Result<Vec<Diagnostic>> {
    let mut refused = Vec::new();
    for Exported { name, site, files } in exports {
        match (files, &settings.export) {
            (Ok((ptx, header)), Some((folder, time))) => fs::create_dir_all(folder)
                .and_then(|()| fs::write(folder.join(format!("{name}.ptx")), ptx))
                .and_then(|()| fs::write(folder.join(format!("{name}.h")), header))
                .and_then(|()| fs::write(receipt(settings, *time), ""))
                .with_context(|| {
                    format!("cannot write the kernel `{name}` to {}", folder.display())
                })?,
            (Err(refusal), _) => refused.push(Diagnostic::export_refusal(name, site, refusal)),
            (Ok(_), None) => {}
        }
    }
    Ok(refused)
}
