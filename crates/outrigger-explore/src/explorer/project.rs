//! Builds a cargo project with `outrigger build`.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use super::diagnostics::{Diagnostic, Rustc};
use super::subject::{Built, read_binary};
use super::watch;
use crate::process::{self, Scratch};

const BUILD_LIMIT: Duration = Duration::from_secs(4 * 3600);

pub struct Project {
    pub folder: PathBuf,
    pub workspace: PathBuf,
    arguments: Vec<OsString>,
    /// The folders of path dependencies outside the workspace.
    outside: Mutex<BTreeSet<PathBuf>>,
}

/// The lines of `--message-format=json` that matter here.
#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerMessage {
        message: Rustc,
    },
    CompilerArtifact {
        package_id: String,
        manifest_path: PathBuf,
        target: Target,
        executable: Option<PathBuf>,
    },
}

#[derive(Deserialize)]
struct Target {
    name: String,
    src_path: PathBuf,
}

impl Project {
    pub fn around(folder: &Path, arguments: Vec<OsString>) -> Result<Self> {
        let mut locate = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        locate
            .args(["locate-project", "--workspace", "--message-format=plain"])
            .current_dir(folder);
        let located =
            process::run(&mut locate, Duration::from_secs(600)).context("a project needs cargo")?;
        if located.failure.is_some() {
            bail!(
                "{} is not a cargo project; name a project, a binary or a source file\n{}",
                folder.display(),
                located.complaints()
            );
        }
        let manifest = PathBuf::from(String::from_utf8_lossy(&located.stdout()?).trim_end());
        let workspace = manifest
            .parent()
            .context("cargo named no workspace")?
            .to_owned();
        Ok(Self {
            folder: folder.to_owned(),
            workspace,
            arguments,
            outside: Mutex::default(),
        })
    }

    pub fn watched(&self) -> Vec<PathBuf> {
        let outside = self.outside.lock().unwrap_or_else(PoisonError::into_inner);
        outside
            .iter()
            .chain([&self.workspace])
            .flat_map(|folder| watch::package(folder))
            .collect()
    }

    pub fn build(&self, diagnostics: &mut Vec<Diagnostic>) -> Result<Built> {
        // Each build has its own, since the page goes on reading the last good one's.
        let dump = Scratch::new()?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(["build", "--message-format=json", "--dump"])
            .arg(dump.path())
            .args(&self.arguments);
        let finished = process::run(
            command
                .current_dir(&self.folder)
                .env("CARGO_TERM_COLOR", "never"),
            BUILD_LIMIT,
        )?;

        let mut programs = Vec::new();
        for line in finished.stdout()?.split(|&byte| byte == b'\n') {
            match serde_json::from_slice(line) {
                Ok(Message::CompilerMessage { message }) => {
                    diagnostics.extend(message.into_diagnostic(&self.workspace))
                }
                Ok(Message::CompilerArtifact {
                    package_id,
                    mut manifest_path,
                    target,
                    executable,
                }) => {
                    if package_id.starts_with("path+")
                        && manifest_path.pop()
                        && !manifest_path.starts_with(&self.workspace)
                    {
                        self.outside
                            .lock()
                            .unwrap_or_else(PoisonError::into_inner)
                            .insert(manifest_path);
                    }
                    programs.extend(executable.map(|executable| (target, executable)));
                }
                // Other messages, and whatever a macro prints.
                Err(_) => {}
            }
        }
        if let Some(failure) = &finished.failure {
            bail!("the build {failure}\n{}", finished.complaints());
        }
        match &programs[..] {
            [(target, executable)] => Ok(Built {
                binary: read_binary(executable)?,
                executable: Some(executable.clone()),
                dump: Some(dump),
                main_source: Some(target.src_path.clone()),
                main_crate: Some(target.name.replace('-', "_")),
            }),
            [] => bail!(
                "the build made no executable; name one, as in `outrigger explore -- --example NAME` or `-- --test NAME`"
            ),
            _ => {
                let names: Vec<_> = programs
                    .iter()
                    .map(|(target, _)| target.name.as_str())
                    .collect();
                bail!(
                    "the build made several executables ({}); name one, as in `outrigger explore -- --bin {}`",
                    names.join(", "),
                    names[0]
                )
            }
        }
    }
}
