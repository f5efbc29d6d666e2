//! Writes listings to standard output, and what went wrong with others to standard error.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use outrigger_explore::{Class, Code, Extent, Listing, Route};

use super::{Disasm, Noise};
use crate::commands::escape::{for_terminal, harmless, keep_tabs};
use crate::commands::selection::Selection;

const MAX_LINES: usize = 20_000_000;

pub struct Printer<'a> {
    flags: &'a Disasm,
    extent: Extent,
    out: BufWriter<StdoutLock<'static>>,
    has_printed: bool,
    /// Each problem so far, without the part that it concerns.
    causes: Vec<String>,
}

impl<'a> Printer<'a> {
    pub fn new(flags: &'a Disasm, selection: &Selection) -> Self {
        Printer {
            flags,
            extent: Extent {
                only: selection.kernel.clone(),
                max_lines: MAX_LINES,
            },
            out: BufWriter::with_capacity(1 << 16, io::stdout().lock()),
            has_printed: false,
            causes: Vec::new(),
        }
    }

    /// Prints one part, in each variant that was asked for.
    pub fn print(&mut self, title: &str, route: &Route, code: &Code) -> io::Result<()> {
        let flags = self.flags;
        let mut variants = Vec::from_iter(flags.variant.iter().map(|one| Some(one.as_str())));
        if variants.is_empty() {
            variants.push(route.usual_variant(code));
        }
        for variant in variants {
            let mut title = title.to_owned();
            for name in route.names() {
                title = match variant.filter(|_| flags.compiler.as_deref() == Some(name)) {
                    Some(variant) => format!("{title} -> {name} {variant}"),
                    None => format!("{title} -> {name}"),
                };
            }
            match route.list(code, variant, &self.extent) {
                Ok(listing) if listing.is_empty() && self.extent.only.is_some() => {}
                Ok(listing) => self.print_listing(&title, &listing)?,
                Err(error) => self.complain(error.context(title)),
            }
        }
        Ok(())
    }

    pub fn complain(&mut self, problem: anyhow::Error) {
        let problem = harmless(&problem).to_string();
        let cause = problem.split_once(": ").map_or("", |(_, cause)| cause);
        // A missing tool is the same for every image.
        if !cause.contains("was not found") || !self.causes.iter().any(|known| known == cause) {
            eprintln!("error: {problem}");
        }
        self.causes.push(cause.into());
    }

    pub fn finish(self) -> Result<ExitCode> {
        match self.extent.only {
            _ if !self.causes.is_empty() => Ok(ExitCode::FAILURE),
            Some(text) if !self.has_printed => {
                bail!("no function's name contains {text:?}; `outrigger inspect` lists the kernels")
            }
            _ => Ok(ExitCode::SUCCESS),
        }
    }

    fn print_listing(&mut self, title: &str, listing: &Listing) -> io::Result<()> {
        if std::mem::replace(&mut self.has_printed, true) {
            writeln!(self.out)?;
        }
        writeln!(self.out, "// {}", for_terminal(title))?;
        self.print_lines(listing)?;
        for note in &listing.notes {
            eprintln!("note: {}", for_terminal(note));
        }
        if listing.truncated {
            self.complain(anyhow!(
                "{title}: the listing stops at the limit of {MAX_LINES} lines; narrow it with --kernel"
            ));
        }
        Ok(())
    }

    fn print_lines(&mut self, listing: &Listing) -> io::Result<()> {
        let class = |noise: &Noise| match noise {
            Noise::Directives => Class::Directive,
            Noise::Debug => Class::Debug,
            Noise::Comments => Class::Comment,
        };
        let hidden: Vec<_> = self.flags.hide.iter().map(class).collect();
        let places = self.flags.lines.then(|| listing.places());
        let (mut last_place, mut after_blank) = (None, true);
        for (text, origin) in listing.lines(&hidden) {
            if std::mem::replace(&mut after_blank, text.is_empty())
                && text.is_empty()
                && !hidden.is_empty()
            {
                continue;
            }
            let place = places
                .as_ref()
                .map(|all| &all[origin])
                .filter(|place| !place.is_empty());
            if let Some(words) = place.filter(|_| place != last_place) {
                writeln!(self.out, "// {}", for_terminal(words))?;
                last_place = place;
            }
            writeln!(self.out, "{}", keep_tabs(text))?;
        }
        self.out.flush()
    }
}
