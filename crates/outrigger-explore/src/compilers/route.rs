//! Chains device compilers by kind, from an image to something that can be read.

use std::collections::{BTreeSet, VecDeque};
use std::fmt::Write;

use anyhow::{Context, Result, ensure};

use super::frames::Frames;
use super::settings::{DeviceCompiler, Settings};
use super::{functions, steps};
use crate::code::Code;
use crate::listing::{Extent, Listing};
use crate::reader;

type Entry<'s> = (&'s String, &'s DeviceCompiler);

/// The device compilers that one kind of code goes through, in order. There may be none.
pub struct Route<'s> {
    settings: &'s Settings,
    entries: Vec<Entry<'s>>,
    /// The entry that was asked for, and that takes the variant.
    chosen: Option<Entry<'s>>,
}

impl<'s> Route<'s> {
    /// The shortest way to a listing of `kind`, by way of `compiler` if one is named.
    pub fn find(
        settings: &'s Settings,
        kind: &str,
        triple: Option<&str>,
        compiler: Option<&str>,
    ) -> Result<Self> {
        let mut route = Self {
            settings,
            entries: Vec::new(),
            chosen: None,
        };
        if let Some(name) = compiler {
            settings.expect_compiler(name)?;
            route.entries = search(settings, kind, triple, |(entry, _)| entry == name).with_context(|| {
                let others = Self::choices(settings, kind, triple);
                let others = if others.is_empty() { "none".to_owned() } else { others.join(", ") };
                let input = settings.device_compilers[name].input.join(", ");
                format!("{name} (input = \"{input}\") does not take this {kind}, even by way of other device compilers; these do: {others}")
            })?;
            route.chosen = route.entries.last().copied();
        }
        let kind = route.chosen.map_or(kind, output);
        if !reader::reads(kind) {
            let rest = search(settings, kind, triple, |entry| reader::reads(output(entry))).with_context(|| {
                format!("nothing here reads {kind}; add a device compiler with input = \"{kind}\" to {}", Settings::home())
            })?;
            route.entries.extend(rest);
        }
        Ok(route)
    }

    /// The device compilers that code of `kind` can reach.
    pub(crate) fn choices(
        settings: &'s Settings,
        kind: &str,
        triple: Option<&str>,
    ) -> Vec<&'s str> {
        let names = settings.device_compilers.keys();
        names
            .filter(|&name| search(settings, kind, triple, |(entry, _)| entry == name).is_some())
            .map(String::as_str)
            .collect()
    }

    /// The names of its entries.
    pub fn names(&self) -> Vec<&'s str> {
        self.entries.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// The variants of the compiler that was asked for.
    pub fn variants(&self) -> &'s [String] {
        self.chosen.map_or(&[], |(_, compiler)| &compiler.variants)
    }

    /// The variant that `code` gets when none is named.
    pub fn usual_variant(&self, code: &Code) -> Option<&'s str> {
        usual_variant(self.variants(), code)
    }

    /// Fails with the first tool that is missing, and how to get it.
    pub fn check_tools(&self) -> Result<()> {
        self.entries
            .iter()
            .try_for_each(|(_, compiler)| self.settings.check_tools(&compiler.steps))
    }

    /// Runs the compilers and reads the result.
    pub fn list(&self, code: &Code, variant: Option<&str>, extent: &Extent) -> Result<Listing> {
        if let Some(variant) = variant {
            let (name, _) = self.chosen.context("a variant needs a device compiler")?;
            self.settings.expect_variant(name, variant)?;
        }
        self.check_tools()?;
        let lists_sass = self.entries.iter().any(|&entry| output(entry) == "cubin")
            && self
                .entries
                .last()
                .is_some_and(|&last| output(last) == reader::TEXT);
        let (frames, mut compiled) = lists_sass.then(|| Frames::number(code)).flatten().unzip();
        for &(name, compiler) in &self.entries {
            let input = compiled.as_ref().unwrap_or(code);
            let asked = variant.filter(|_| self.chosen.is_some_and(|(chosen, _)| chosen == name));
            let variant = asked.or_else(|| usual_variant(&compiler.variants, input));
            let wanted = match extent.only.as_deref().filter(|_| compiler.can_narrow()) {
                Some(text) => functions::matching(input, text)?,
                None => None,
            };
            if wanted.as_ref().is_some_and(Vec::is_empty) {
                return Ok(Listing::default());
            }
            let result =
                steps::compile_device(self.settings, compiler, variant, wanted.as_deref(), input);
            compiled = Some(result.with_context(|| format!("device compiler {name}"))?);
        }
        if let Some((frames, listing)) = frames.zip(compiled.as_mut()) {
            frames.restore(listing);
        }
        reader::read(compiled.as_ref().unwrap_or(code), extent)
    }
}

impl Settings {
    /// Fails unless there is a device compiler of that name.
    pub fn expect_compiler(&self, name: &str) -> Result<()> {
        let names: Vec<_> = self.device_compilers.keys().map(String::as_str).collect();
        ensure!(
            names.contains(&name),
            "there is no device compiler called {name}; there are {}",
            names.join(", ")
        );
        Ok(())
    }

    /// Fails unless the device compiler lists that variant. Some tools would ignore one that they do not know.
    pub fn expect_variant(&self, name: &str, variant: &str) -> Result<()> {
        let variants = self
            .device_compilers
            .get(name)
            .map_or(&[][..], |compiler| &compiler.variants);
        ensure!(
            !variants.is_empty(),
            "{name} has no variants, so leave {variant} out"
        );
        ensure!(
            variants.iter().any(|known| known == variant),
            "{name} has no variant {variant}; it has {}. To add one, set `variants` under [device-compilers.{name}] in {}",
            variants.join(", "),
            Self::home()
        );
        Ok(())
    }

    /// Each device compiler with its kinds, its variants and any tool that it lacks.
    pub fn describe(&self) -> String {
        let mut text = String::new();
        for entry @ (name, compiler) in &self.device_compilers {
            let _ = writeln!(
                text,
                "{name}: {} -> {}",
                compiler.input.join(", "),
                output(entry)
            );
            for (title, words) in [
                ("triples", &compiler.triples),
                ("variants", &compiler.variants),
            ] {
                if !words.is_empty() {
                    let _ = writeln!(text, "    {title}: {}", words.join(", "));
                }
            }
            if let Err(missing) = self.check_tools(&compiler.steps) {
                let _ = writeln!(text, "    {missing}");
            }
        }
        text + &format!("\nAdd your own in {}\n", Self::home())
    }
}

fn output<'s>((_, compiler): Entry<'s>) -> &'s str {
    compiler.output.as_deref().unwrap_or(reader::TEXT)
}

fn usual_variant<'s>(variants: &'s [String], code: &Code) -> Option<&'s str> {
    variants
        .iter()
        .find(|variant| Some(variant.as_str()) == code.processor())
        .or(variants.first())
        .map(String::as_str)
}

/// The shortest chain from `kind` that ends in a `goal`. Among equals, entries whose tools are installed come first.
fn search<'s>(
    settings: &'s Settings,
    kind: &str,
    triple: Option<&str>,
    goal: impl Fn(Entry<'s>) -> bool,
) -> Option<Vec<Entry<'s>>> {
    let suits = |compiler: &DeviceCompiler| {
        compiler.triples.is_empty()
            || compiler
                .triples
                .iter()
                .any(|start| triple.is_some_and(|triple| triple.starts_with(start)))
    };
    let mut seen = BTreeSet::from([kind]);
    let mut queue = VecDeque::from([(kind, Vec::new())]);
    while let Some((kind, chain)) = queue.pop_front() {
        let takes = |(_, compiler): &Entry| {
            compiler
                .input
                .iter()
                .any(|input| input.eq_ignore_ascii_case(kind))
                && suits(compiler)
        };
        let mut entries: Vec<_> = settings.device_compilers.iter().filter(takes).collect();
        entries.sort_by_cached_key(|(_, compiler)| settings.check_tools(&compiler.steps).is_err());
        for entry in entries {
            let chain = [&chain[..], &[entry]].concat();
            if goal(entry) {
                return Some(chain);
            }
            if seen.insert(output(entry)) {
                queue.push_back((output(entry), chain));
            }
        }
    }
    None
}
