//! What the explorer was opened on, and how it becomes a binary.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use outrigger_bundle::{Binary, Search};

use super::diagnostics::{self, Diagnostic};
use super::project::Project;
use super::{Options, sources, watch};
use crate::compilers::{Settings, compile_source};
use crate::process::Scratch;

const MAX_BINARY: u64 = 8 << 30;

pub enum Subject {
    Binary(PathBuf),
    Source {
        file: PathBuf,
        compiler: String,
        arguments: Vec<OsString>,
    },
    Project(Project),
}

pub struct Built {
    pub binary: Binary,
    /// Its file, if that lasts.
    pub executable: Option<PathBuf>,
    /// The folder of what the compiler dumped for each loop.
    pub dump: Option<Scratch>,
    /// The source file that is best shown first.
    pub main_source: Option<PathBuf>,
    /// The crate of a project's executable.
    pub main_crate: Option<String>,
}

impl Subject {
    pub fn of(options: &Options, settings: &Settings) -> Result<Self> {
        let shown = options.path.display();
        let path = options
            .path
            .canonicalize()
            .with_context(|| format!("cannot open {shown}"))?;
        let arguments = options.arguments.clone();
        if path.is_dir()
            || path.ends_with("Cargo.toml")
            || path.extension().is_some_and(|extension| extension == "rs")
        {
            ensure!(
                options.compiler.is_none(),
                "--compiler is for a source file, but cargo builds {shown}"
            );
            let folder = if path.is_dir() { &path } else { parent(&path) };
            return Ok(Self::Project(Project::around(folder, arguments)?));
        }
        ensure!(
            path.is_file(),
            "{shown} is not a regular file; save its contents to one first"
        );
        if let Some(compiler) = source_compiler(&path, options.compiler.as_deref(), settings)? {
            return Ok(Self::Source {
                file: path,
                compiler,
                arguments,
            });
        }
        ensure!(
            arguments.is_empty(),
            "{shown} is not compiled, so it takes no arguments after --"
        );
        let binary = Binary::open(&path, Search::Sections)
            .with_context(|| format!("cannot read {shown}"))?;
        if let (None, [], Some(error)) = (&binary.host, &binary.images[..], binary.errors.first()) {
            bail!("{shown} {error}");
        }
        Ok(Self::Binary(path))
    }

    pub fn title(&self) -> String {
        let path = match self {
            Self::Binary(file) | Self::Source { file, .. } => file,
            Self::Project(project) => &project.folder,
        };
        path.file_name()
            .unwrap_or(path.as_os_str())
            .display()
            .to_string()
    }

    /// Where its sources are, unless the user says otherwise.
    pub fn folder(&self) -> &Path {
        match self {
            Self::Binary(file) | Self::Source { file, .. } => parent(file),
            Self::Project(project) => &project.workspace,
        }
    }

    pub fn source_file(&self) -> Option<&Path> {
        match self {
            Self::Source { file, .. } => Some(file),
            _ => None,
        }
    }

    pub fn watched(&self) -> Vec<PathBuf> {
        match self {
            Self::Binary(file) => vec![file.clone()],
            Self::Source { file, .. } => {
                [vec![file.clone()], watch::neighbours(parent(file))].concat()
            }
            Self::Project(project) => project.watched(),
        }
    }

    pub fn build(&self, settings: &Settings, diagnostics: &mut Vec<Diagnostic>) -> Result<Built> {
        let binary = match self {
            Self::Binary(file) => read_binary(file)?,
            Self::Project(project) => return project.build(diagnostics),
            Self::Source {
                file,
                compiler,
                arguments,
            } => {
                let result = compile_source(
                    settings,
                    &settings.source_compilers[compiler],
                    file,
                    arguments,
                );
                *diagnostics = diagnostics::parse_text(
                    &result
                        .as_ref()
                        .map_or_else(ToString::to_string, |(_, words)| words.clone()),
                );
                let (bytes, _) = result.with_context(|| {
                    format!("source compiler {compiler} (give it more arguments after --)")
                })?;
                Binary::from_bytes(bytes, Search::Sections)
            }
        };
        Ok(Built {
            binary,
            executable: match self {
                Self::Binary(file) => Some(file.clone()),
                _ => None,
            },
            dump: None,
            main_source: None,
            main_crate: None,
        })
    }
}

/// The file is copied, not mapped, because the next build rewrites it.
pub fn read_binary(file: &Path) -> Result<Binary> {
    let read = || {
        let metadata = file.metadata()?;
        ensure!(
            metadata.is_file() && metadata.len() <= MAX_BINARY,
            "it is not a regular file of at most {} GiB",
            MAX_BINARY >> 30
        );
        Ok(Binary::from_bytes(std::fs::read(file)?, Search::Sections))
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}

fn parent(file: &Path) -> &Path {
    file.parent().unwrap_or(file)
}

/// The entry that compiles `file`, or `None` if it is no source file.
fn source_compiler(
    file: &Path,
    asked: Option<&str>,
    settings: &Settings,
) -> Result<Option<String>> {
    let entries = &settings.source_compilers;
    let names = entries
        .keys()
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(", ");
    let extension = file.extension().unwrap_or_default();
    let mut candidates: Vec<_> = match asked {
        Some(name) => vec![entries.get_key_value(name).with_context(|| {
            format!("there is no source compiler called {name}; there are {names}")
        })?],
        None => entries
            .iter()
            .filter(|(_, entry)| {
                entry
                    .extensions
                    .iter()
                    .any(|known| extension.eq_ignore_ascii_case(known))
            })
            .collect(),
    };
    if candidates.is_empty() && !sources::is_source(file) {
        return Ok(None);
    }
    if asked.is_none() {
        let text =
            std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        let text = String::from_utf8_lossy(&text);
        candidates.retain(|(_, entry)| text.contains(&entry.contains));
    }
    let mut installed = candidates
        .iter()
        .filter(|(_, entry)| settings.check_tools(&entry.steps).is_ok())
        .map(|(name, _)| *name);
    match (installed.next(), installed.next(), candidates.first()) {
        (Some(name), None, _) => Ok(Some(name.clone())),
        (Some(first), Some(second), _) => bail!(
            "both {first} and {second} compile {}; choose with --compiler",
            file.display()
        ),
        (None, _, Some((name, entry))) => settings
            .check_tools(&entry.steps)
            .map(|()| None)
            .with_context(|| format!("source compiler {name}")),
        (None, _, None) => bail!(
            "no source compiler suits {}; choose one of {names} with --compiler, or add one to {}",
            file.display(),
            Settings::home()
        ),
    }
}
