//! Runs one entry's commands, and says which of them went wrong in its own words.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};

use super::settings::{DeviceCompiler, Settings, SourceCompiler, Steps};
use super::{functions, template};
use crate::code::Code;
use crate::process::{self, Finished, Scratch};

const DEFAULT_TIMEOUT: u32 = 300;

/// Passes `code` through a device compiler. Without `wanted` functions, a word that would list them is left out.
pub fn compile_device(
    settings: &Settings,
    compiler: &DeviceCompiler,
    variant: Option<&str>,
    wanted: Option<&[usize]>,
    code: &Code,
) -> Result<Code> {
    let scratch = Scratch::new()?;
    let input = format!("input.{}", code.extension);
    std::fs::write(scratch.path().join(&input), &code.bytes)?;
    let value = |name: &str| match name {
        "input" => Ok(input.as_str().into()),
        "variant" => Ok(variant.unwrap_or_default().into()),
        functions::PLACEHOLDER => {
            let indices = wanted.into_iter().flatten().map(usize::to_string);
            Ok(Vec::from_iter(indices).join(",").into())
        }
        _ => {
            // The architecture comes from the inspected file.
            let arch = code.processor().unwrap_or_default();
            ensure!(
                arch.is_empty() || template::is_name(arch),
                "{arch:?} is not the name of an architecture"
            );
            Ok(arch.into())
        }
    };
    let run = Run {
        settings,
        steps: &compiler.steps,
        env: &compiler.env,
        timeout: compiler.timeout,
        scratch: scratch.path(),
    };
    let log = run.all(scratch.path(), &[], value)?;

    let files = matching_files(scratch.path(), &compiler.listing);
    let mut bytes = Vec::new();
    if let (Some(last), true) = (log.last(), compiler.listing.is_empty()) {
        bytes = last.finished.stdout()?;
    }
    for (path, function) in &files {
        if let (Some(function), None) = (function, &compiler.output) {
            bytes.extend(format!("\n{function}:\n").bytes());
        }
        bytes.extend(process::read_output(path)?);
    }
    if bytes.trim_ascii().is_empty() {
        let wanted = if compiler.listing.is_empty() {
            "standard output".to_owned()
        } else {
            compiler.listing.join(" or ")
        };
        return Err(run.blame(&log, &format!("wrote nothing to {wanted}")));
    }
    match &compiler.output {
        Some(_) => ensure!(
            files.len() <= 1,
            "{} files match `listing`, but an entry with an `output` gives one",
            files.len()
        ),
        None => ensure!(
            !bytes.contains(&0),
            "its listing is not text; set `output` to the kind of code that it writes"
        ),
    }
    let kind = compiler
        .output
        .clone()
        .unwrap_or_else(|| crate::reader::TEXT.to_owned());
    let extension = files
        .first()
        .and_then(|(path, _)| path.extension()?.to_str())
        .unwrap_or("bin")
        .to_owned();
    Ok(Code {
        kind,
        arch: variant.map(str::to_owned).or(code.arch.clone()),
        extension,
        bytes,
    })
}

/// Compiles a source file, and gives the binary and what the compiler printed. It runs in the current folder, from
/// which the user's `arguments` count their paths.
pub fn compile_source(
    settings: &Settings,
    compiler: &SourceCompiler,
    source: &Path,
    arguments: &[OsString],
) -> Result<(Vec<u8>, String)> {
    let scratch = Scratch::new()?;
    let output = scratch.path().join("output.o");
    let run = Run {
        settings,
        steps: &compiler.steps,
        env: &compiler.env,
        timeout: compiler.timeout,
        scratch: scratch.path(),
    };
    let log = run.all(&std::env::current_dir()?, arguments, |name| {
        Ok(if name == "input" { source } else { &output }.into())
    })?;
    if !has_contents(&output) {
        return Err(run.blame(&log, "wrote nothing to {output}"));
    }
    let words: Vec<_> = log.iter().map(|step| step.finished.words()).collect();
    Ok((process::read_output(&output)?, words.join("\n")))
}

struct Run<'a> {
    settings: &'a Settings,
    steps: &'a Steps,
    env: &'a BTreeMap<String, String>,
    timeout: Option<u32>,
    scratch: &'a Path,
}

struct Ran {
    command: String,
    finished: Finished,
    wrote_a_file: bool,
}

impl Run<'_> {
    fn all(
        &self,
        folder: &Path,
        extra: &[OsString],
        value: impl Fn(&str) -> Result<OsString>,
    ) -> Result<Vec<Ran>> {
        let limit = Duration::from_secs(self.timeout.unwrap_or(DEFAULT_TIMEOUT).into());
        let mut log = Vec::new();
        for step in self.steps {
            let (program, words) = step.words().split_first().context("a step is empty")?;
            let mut command = Command::new(self.settings.find_tool(program)?);
            for word in words {
                match word.as_str() {
                    "{arguments}" => command.args(extra),
                    _ if template::uses(word, functions::PLACEHOLDER)
                        && value(functions::PLACEHOLDER)?.is_empty() =>
                    {
                        continue;
                    }
                    _ => command.arg(template::fill(word, &value)?),
                };
            }
            let before = stamps(self.scratch);
            let finished = process::run(command.current_dir(folder).envs(self.env), limit)?;
            let failure = finished.failure.as_ref().map(|failure| match failure {
                process::Failure::Timeout(_) => {
                    format!("{failure}; the entry's `timeout` sets that limit")
                }
                _ => failure.to_string(),
            });
            let command = command.get_args().fold(program.clone(), |line, word| {
                format!("{line} {}", word.display())
            });
            log.push(Ran {
                command,
                finished,
                wrote_a_file: stamps(self.scratch) != before,
            });
            if let Some(failure) = failure {
                bail!(self.blame(&log, &failure));
            }
        }
        Ok(log)
    }

    /// Reports the last step, and the earlier ones that may have left it without input.
    fn blame(&self, log: &[Ran], problem: &str) -> Error {
        let mut report = String::new();
        for (index, step) in log.iter().enumerate().rev() {
            let problem = match index + 1 == log.len() {
                true => problem,
                false if step.wrote_a_file => continue,
                false => "wrote no file",
            };
            let words = step.finished.words();
            let words = if words.is_empty() {
                "(it printed nothing)"
            } else {
                &words
            };
            let _ = writeln!(
                report,
                "step {} of {} {problem}\n$ {}\n{words}",
                index + 1,
                self.steps.len(),
                step.command
            );
        }
        anyhow!("{}", report.trim_end())
    }
}

fn stamps(folder: &Path) -> Vec<(PathBuf, u64, Option<SystemTime>)> {
    let files = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let files = files.filter_map(|file| {
        Some((
            file.metadata()
                .ok()
                .filter(|it| it.is_file() && it.len() > 0)?,
            file.into_path(),
        ))
    });
    files
        .map(|(metadata, path)| (path, metadata.len(), metadata.modified().ok()))
        .collect()
}

fn has_contents(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.len() > 0)
}

/// The files that `patterns` name, each with the text that its `*` stood for.
fn matching_files(scratch: &Path, patterns: &[String]) -> Vec<(PathBuf, Option<String>)> {
    let mut files = Vec::new();
    for pattern in patterns {
        let (folder, name) = pattern.rsplit_once('/').unwrap_or((".", pattern));
        let Some((prefix, suffix)) = name.split_once('*') else {
            files.push((scratch.join(pattern), None));
            continue;
        };
        for file in walkdir::WalkDir::new(scratch.join(folder))
            .min_depth(1)
            .max_depth(1)
            .sort_by_file_name()
            .into_iter()
            .flatten()
        {
            let name = file.file_name().to_string_lossy();
            if let Some(star) = name
                .strip_prefix(prefix)
                .and_then(|rest| rest.strip_suffix(suffix))
            {
                files.push((file.path().to_owned(), Some(star.to_owned())));
            }
        }
    }
    files.retain(|(path, _)| has_contents(path));
    files
}
