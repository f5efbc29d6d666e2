//! The configuration: the shipped entries, then the user's own file, then one named by a flag.
//!
//! It runs commands, so it is never looked for in the current folder or beside an inspected file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use toml::{Table, Value};

use super::{functions, template};

const MAX_FILE: u64 = 1 << 20;
const DEVICE_PLACEHOLDERS: [&str; 4] = ["input", "variant", "arch", functions::PLACEHOLDER];

/// The device compilers, source compilers and tools that Outrigger knows.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    #[serde(default)]
    pub(crate) device_compilers: BTreeMap<String, DeviceCompiler>,
    #[serde(default)]
    pub(crate) source_compilers: BTreeMap<String, SourceCompiler>,
    #[serde(default)]
    tools: BTreeMap<String, Tool>,
}

/// Every key may be left out, because a later file may change just one. [`Settings::check`] asks for what is needed.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeviceCompiler {
    pub input: Words,
    pub triples: Words,
    pub variants: Words,
    pub steps: Steps,
    pub listing: Words,
    pub output: Option<String>,
    pub env: BTreeMap<String, String>,
    pub timeout: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceCompiler {
    pub extensions: Words,
    pub contains: String,
    pub steps: Steps,
    pub env: BTreeMap<String, String>,
    pub timeout: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Tool {
    paths: Words,
    install: String,
}

pub type Steps = Vec<Step>;

/// A program and its arguments.
#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a step is a list of words, such as [\"llc\", \"-O3\"], and `steps` is a list of steps"
)]
pub enum Step {
    Words(Vec<String>),
}

impl Step {
    pub fn words(&self) -> &[String] {
        let Self::Words(words) = self;
        words
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum Words {
    One(String),
    Many(Vec<String>),
}

impl Default for Words {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

impl std::ops::Deref for Words {
    type Target = [String];

    fn deref(&self) -> &[String] {
        match self {
            Self::One(word) => std::slice::from_ref(word),
            Self::Many(words) => words,
        }
    }
}

impl Settings {
    /// Reads the user's settings, and then `extra`.
    pub fn load(extra: Option<&Path>) -> Result<Self> {
        let mut table: Table = toml::from_str(include_str!("shipped.toml"))?;
        let mut settings = Value::Table(table.clone()).try_into()?;
        let own = user_file().filter(|file| file.exists());
        for file in own.as_deref().into_iter().chain(extra) {
            settings = add_file(&mut table, file)
                .with_context(|| format!("cannot use the settings in {}", file.display()))?;
        }
        Ok(settings)
    }

    /// Finds the program that a step names.
    pub(crate) fn find_tool(&self, name: &str) -> Result<PathBuf> {
        let tool = self.tools.get(name);
        let own_name = [name.to_owned()];
        let paths = tool
            .map(|tool| &*tool.paths)
            .filter(|paths| !paths.is_empty())
            .unwrap_or(&own_name);
        let folder_of = |program: &str| {
            let program = which::which(program)?.canonicalize()?;
            Ok(program.parent().unwrap_or(&program).into())
        };
        let found = paths
            .iter()
            .find_map(|path| which::which(template::fill(path, folder_of).ok()?).ok());
        match found {
            // Steps run in a folder of their own.
            Some(program) => Ok(std::path::absolute(program)?),
            None => bail!(
                "`{name}` was not found (tried {}). {}{}Put it on PATH, or set `paths` under [tools.{name}] in {}",
                paths.join(", "),
                tool.map_or("", |tool| &tool.install),
                if tool.is_some_and(|tool| !tool.install.is_empty()) {
                    " "
                } else {
                    ""
                },
                Self::home(),
            ),
        }
    }

    /// The first program of `steps` that is missing, with how to get it.
    pub(crate) fn check_tools(&self, steps: &Steps) -> Result<()> {
        steps
            .iter()
            .try_for_each(|step| self.find_tool(&step.words()[0]).map(drop))
    }

    /// Where users put their own entries, for messages.
    pub(crate) fn home() -> String {
        user_file().map_or("a file given with --config".to_owned(), |file| {
            file.display().to_string()
        })
    }

    fn check(&self) -> Result<()> {
        for (name, compiler) in &self.device_compilers {
            compiler
                .check()
                .with_context(|| format!("[device-compilers.{name}]"))?;
        }
        for (name, compiler) in &self.source_compilers {
            compiler
                .check()
                .with_context(|| format!("[source-compilers.{name}]"))?;
        }
        Ok(())
    }
}

impl DeviceCompiler {
    /// Whether it can be told which functions are wanted.
    pub fn can_narrow(&self) -> bool {
        let mut words = self.steps.iter().flat_map(Step::words);
        words.any(|word| template::uses(word, functions::PLACEHOLDER))
    }

    fn check(&self) -> Result<()> {
        ensure!(
            !self.input.is_empty(),
            "`input` must name the kind of code that it takes, such as \"ptx\""
        );
        let used = placeholders(&self.steps, &DEVICE_PLACEHOLDERS)?;
        let uses_variant = used.iter().any(|name| name == "variant");
        ensure!(
            !uses_variant || !self.variants.is_empty(),
            "a step uses {{variant}}, so list the `variants`"
        );
        ensure!(
            uses_variant || self.variants.is_empty(),
            "it has `variants`, but no step uses {{variant}}"
        );
        for pattern in self.listing.iter() {
            let (folder, name) = pattern.rsplit_once('/').unwrap_or(("", pattern));
            ensure!(
                !Path::new(pattern).has_root()
                    && !folder.contains('*')
                    && name.matches('*').count() <= 1,
                "`listing` must be a relative path with at most one `*`, in its last part, but it is \"{pattern}\""
            );
        }
        Ok(())
    }
}

impl SourceCompiler {
    fn check(&self) -> Result<()> {
        ensure!(
            !self.extensions.is_empty(),
            "`extensions` must list the files that it takes, such as [\"cu\"]"
        );
        let used = placeholders(&self.steps, &["input", "output", "arguments"])?;
        ensure!(
            used.iter().any(|name| name == "output"),
            "a step must write {{output}}"
        );
        let mut words = self.steps.iter().flat_map(Step::words);
        ensure!(
            words.all(|word| word == "{arguments}" || !word.contains("{arguments}")),
            "{{arguments}} stands for any number of words, so it must be a word of its own"
        );
        Ok(())
    }
}

/// The placeholders that `steps` use, all of which must be `known`.
fn placeholders(steps: &Steps, known: &[&str]) -> Result<Vec<String>> {
    ensure!(!steps.is_empty(), "`steps` must list at least one command");
    let mut used = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let number = index + 1;
        let (_, arguments) = step
            .words()
            .split_first()
            .with_context(|| format!("step {number} is empty"))?;
        for word in arguments {
            template::fill(word, |name| {
                ensure!(
                    known.contains(&name),
                    "step {number} uses {{{name}}}, but the placeholders are {{{}}}; write {{{{ and }}}} for braces",
                    known.join("}, {")
                );
                used.push(name.to_owned());
                Ok(Default::default())
            })?;
        }
    }
    Ok(used)
}

fn user_file() -> Option<PathBuf> {
    // A relative path would lead into the current folder.
    let variable = |name| {
        std::env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let usual = if cfg!(windows) {
        variable("APPDATA")
    } else {
        variable("HOME").map(|home| home.join(".config"))
    };
    Some(
        variable("XDG_CONFIG_HOME")
            .or(usual)?
            .join("outrigger")
            .join("compilers.toml"),
    )
}

/// Lays a file's entries over `table`, key by key.
fn add_file(table: &mut Table, file: &Path) -> Result<Settings> {
    let metadata = file.metadata()?;
    ensure!(
        metadata.is_file() && metadata.len() <= MAX_FILE,
        "it is not a regular file of at most 1 MiB"
    );
    let text = std::fs::read_to_string(file)
        .context("it cannot be read as UTF-8 text, which TOML must be")?;
    // Only the file's own text gives errors with lines.
    toml::from_str::<Settings>(&text)?;
    let file = std::path::absolute(file)?;
    let folder = file.parent().unwrap_or(&file);

    for (section, entries) in toml::from_str::<BTreeMap<String, BTreeMap<String, Table>>>(&text)? {
        for (name, mut entry) in entries {
            anchor_programs(&mut entry, folder);
            let old = table
                .get_mut(&section)
                .and_then(Value::as_table_mut)
                .context("the shipped settings lack a section")?;
            if let Value::Table(old) = old.entry(name).or_insert(Table::new().into()) {
                old.extend(entry);
            }
        }
    }
    let settings: Settings = Value::Table(table.clone()).try_into()?;
    settings.check()?;
    Ok(settings)
}

/// Makes the relative paths of an entry's programs count from the folder of the file that names them.
fn anchor_programs(entry: &mut Table, folder: &Path) {
    let programs = entry
        .iter_mut()
        .flat_map(|(key, value)| match (key.as_str(), value) {
            ("steps", Value::Array(steps)) => steps
                .iter_mut()
                .filter_map(|step| step.get_mut(0))
                .collect(),
            ("paths", Value::Array(paths)) => paths.iter_mut().collect(),
            ("paths", path) => vec![path],
            _ => Vec::new(),
        });
    for program in programs {
        if let Value::String(path) = program
            && path.contains(std::path::is_separator)
            && !path.starts_with('{')
        {
            *path = folder.join(&*path).display().to_string();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shipped_entries_are_valid_and_say_how_to_get_each_tool() {
        let settings: Settings = toml::from_str(include_str!("shipped.toml")).unwrap();
        settings.check().unwrap();
        let device = settings
            .device_compilers
            .values()
            .map(|compiler| &compiler.steps);
        for step in device
            .chain(
                settings
                    .source_compilers
                    .values()
                    .map(|compiler| &compiler.steps),
            )
            .flatten()
        {
            assert!(!settings.tools[&step.words()[0]].install.is_empty());
        }
    }
}
