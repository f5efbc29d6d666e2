//! `outrigger disasm`: prints the device or host code of a file.

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use outrigger_bundle::{Binary, Buffer, Image, demangle};
use outrigger_explore::{Class, Code, Extent, Listing, Route, Settings};

use super::inspect::Selection;
use super::inspect::escape::for_terminal;

const MAX_LINES: usize = 20_000_000;

/// Print a file's device code, as it is or through a device compiler
#[derive(clap::Args)]
#[command(
    mut_arg("file", |file| file.required(false).required_unless_present("list_compilers")),
    mut_arg("kernel", |kernel| kernel.help("Only functions whose symbol or demangled name contains this text")),
    after_help = "Examples:
  outrigger disasm --kernel saxpy libkernels.so
  outrigger disasm --compiler ptxas --variant sm_86,sm_120 target/release/app
  outrigger disasm --compiler opencl-aot --variant avx512 sycl.s"
)]
pub struct Disasm {
    #[command(flatten)]
    selection: Option<Selection>,
    /// Only these images, by the numbers that `outrigger inspect` gives
    #[arg(long, value_delimiter = ',', value_name = "NUMBER")]
    image: Vec<usize>,
    /// Print the host's code instead
    #[arg(long, conflicts_with_all = ["image", "kind", "arch", "runs_on"])]
    host: bool,
    /// Pass the images that it takes through this device compiler
    #[arg(long, value_name = "NAME")]
    compiler: Option<String>,
    /// The compiler's variants, such as sm_86,sm_120 [default: the image's own, or else the first]
    #[arg(long, value_delimiter = ',', requires = "compiler")]
    variant: Vec<String>,
    /// Leave out these kinds of lines
    #[arg(long, value_delimiter = ',', value_name = "LINES")]
    hide: Vec<Noise>,
    /// Say which source line each run of instructions came from
    #[arg(long)]
    lines: bool,
    /// Read device compilers from this TOML file, besides your own settings
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// List the device compilers, and any tools that they lack
    #[arg(long, conflicts_with = "file")]
    list_compilers: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Noise {
    Directives,
    Debug,
    Comments,
}

/// An image with its number, or else the host.
type Part<'a> = Option<(usize, &'a Image)>;

impl Disasm {
    pub fn run(self) -> Result<ExitCode> {
        match self.print() {
            // A reader such as `head` has seen enough.
            Err(error) if is_broken_pipe(&error) => Ok(ExitCode::SUCCESS),
            result => result.map_err(|error| harmless(&error)),
        }
    }

    fn print(&self) -> Result<ExitCode> {
        let settings = Settings::load(self.config.as_deref())?;
        let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        let Some(selection) = self.selection.as_ref().filter(|_| !self.list_compilers) else {
            out.write_all(settings.describe().as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        };
        if let Some(name) = &self.compiler {
            settings.expect_compiler(name)?;
            self.variant
                .iter()
                .try_for_each(|variant| settings.expect_variant(name, variant))?;
        }
        let binary = selection.open()?;
        let mut problems = Vec::new();
        let mut complain = |problem: anyhow::Error| {
            let problem = harmless(&problem).to_string();
            // A missing tool is the same for every image.
            let cause = problem
                .split_once(": ")
                .map_or("", |(_, cause)| cause)
                .to_owned();
            if !problems.contains(&cause) || !cause.contains("was not found") {
                eprintln!("error: {problem}");
            }
            problems.push(cause);
        };
        binary
            .errors
            .iter()
            .for_each(|error| complain(anyhow!("{} {error}", selection.shown_file())));

        let extent = Extent {
            only: selection.kernel.clone(),
            max_lines: MAX_LINES,
        };
        let mut printed = false;
        for (part, route) in self.routes(&binary, selection, &settings)? {
            let title = title(&binary, part);
            let code = match part {
                Some((_, image)) => Code::of_image(image),
                None => Code::of_host(
                    binary
                        .host
                        .as_ref()
                        .context("the file has no host code; leave out --host")?,
                ),
            };
            let (route, code) = match route.and_then(|route| Ok((route, code?))) {
                Ok(found) => found,
                Err(error) => {
                    complain(error.context(title));
                    continue;
                }
            };
            let mut variants: Vec<_> = self
                .variant
                .iter()
                .map(|variant| Some(variant.as_str()))
                .collect();
            if variants.is_empty() {
                variants.push(route.usual_variant(&code));
            }
            for variant in variants {
                let title = route
                    .names()
                    .iter()
                    .fold(title.clone(), |title, name| match variant {
                        Some(variant) if self.compiler.as_deref() == Some(name) => {
                            format!("{title} -> {name} {variant}")
                        }
                        _ => format!("{title} -> {name}"),
                    });
                match route.list(&code, variant, &extent) {
                    Ok(listing) if listing.is_empty() && extent.only.is_some() => {}
                    Ok(listing) => {
                        writeln!(
                            out,
                            "{}// {}",
                            if printed { "\n" } else { "" },
                            for_terminal(&title)
                        )?;
                        printed = true;
                        self.write(&listing, &mut out)?;
                        listing
                            .notes
                            .iter()
                            .for_each(|note| eprintln!("note: {}", for_terminal(note)));
                        if listing.truncated {
                            complain(anyhow!(
                                "{title}: the listing stops at the limit of {MAX_LINES} lines; narrow it with --kernel"
                            ));
                        }
                    }
                    Err(error) => complain(error.context(title)),
                }
            }
        }
        if let (false, [], Some(text)) = (printed, &problems[..], &extent.only) {
            bail!("no function's name contains {text:?}; `outrigger inspect` lists the kernels");
        }
        Ok(if problems.is_empty() {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }

    /// The parts to print, each with its way to a listing.
    fn routes<'a, 's>(
        &self,
        binary: &'a Binary,
        selection: &Selection,
        settings: &'s Settings,
    ) -> Result<Vec<(Part<'a>, Result<Route<'s>>)>> {
        let route = |kind: &str, triple: Option<&str>| {
            Route::find(settings, kind, triple, self.compiler.as_deref())
        };
        if self.host {
            let host = binary
                .host
                .as_ref()
                .context("the file has no host code; leave out --host")?;
            return Ok(vec![(None, route(host.kind, None))]);
        }
        let count = binary.images.len();
        if count == 0 {
            ensure!(
                !binary.errors.is_empty(),
                "{} has no device code; --host prints the host's",
                selection.shown_file()
            );
            return Ok(Vec::new());
        }
        if let Some(number) = self
            .image
            .iter()
            .find(|number| !(1..=count).contains(number))
        {
            bail!("there is no image {number}; the file has 1 to {count}");
        }
        let is_wanted = |&(number, image): &(usize, &Image)| {
            selection.takes(image) && (self.image.is_empty() || self.image.contains(&number))
        };
        let mut images: Vec<_> = (1..).zip(&binary.images).filter(is_wanted).collect();
        ensure!(
            !images.is_empty(),
            "none of the file's {count} images passes the filters; `outrigger inspect` lists them"
        );
        if let Some(text) = &selection.kernel {
            // In a large library this saves thousands of runs of a tool. A name that no kernel has may be a helper's.
            let mut buffer = Buffer::default();
            let mut has_it = |image: &Image| {
                let kernels = image.kernels(&mut buffer).ok()??;
                let symbols = || kernels.iter().map(|kernel| kernel.name.as_str());
                Some(
                    symbols().any(|symbol| symbol.contains(text))
                        || demangle(symbols()).values().any(|name| name.contains(text)),
                )
            };
            let answers: Vec<_> = images.iter().map(|(_, image)| has_it(image)).collect();
            if answers.contains(&Some(true)) {
                images = images
                    .into_iter()
                    .zip(answers)
                    .filter(|(_, answer)| *answer != Some(false))
                    .map(|(image, _)| image)
                    .collect();
            }
        }
        let mut routes: Vec<_> = images
            .into_iter()
            .map(|(number, image)| {
                (
                    Some((number, image)),
                    route(&image.kind, image.triple.as_deref()),
                )
            })
            .collect();
        if self.compiler.is_some()
            && self.image.is_empty()
            && routes.iter().any(|(_, route)| route.is_ok())
        {
            routes.retain(|(_, route)| route.is_ok());
        }
        Ok(routes)
    }

    fn write(&self, listing: &Listing, out: &mut impl Write) -> io::Result<()> {
        let class = |noise: &Noise| match noise {
            Noise::Directives => Class::Directive,
            Noise::Debug => Class::Debug,
            Noise::Comments => Class::Comment,
        };
        let hidden: Vec<_> = self.hide.iter().map(class).collect();
        let (mut last_place, mut after_blank) = (None, true);
        for (text, place) in listing.lines(&hidden) {
            if std::mem::replace(&mut after_blank, text.is_empty())
                && text.is_empty()
                && !hidden.is_empty()
            {
                continue;
            }
            if let Some((file, line)) = place.filter(|_| self.lines && place != last_place) {
                writeln!(out, "// {}:{line}", for_terminal(file))?;
                last_place = place;
            }
            writeln!(out, "{}", keep_tabs(text))?;
        }
        out.flush()
    }
}

fn title(binary: &Binary, part: Part) -> String {
    let (name, kind, arch) = match (part, &binary.host) {
        (Some((number, image)), _) => (
            format!("image {number}"),
            image.kind.as_str(),
            image.arch.as_deref().or(image.triple.as_deref()),
        ),
        (None, host) => (
            "host".to_owned(),
            host.as_ref().map_or("", |host| host.kind),
            host.as_ref().and_then(|host| host.arch.as_deref()),
        ),
    };
    arch.map_or_else(
        || format!("{name} ({kind})"),
        |arch| format!("{name} ({kind} {arch})"),
    )
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn keep_tabs(line: &str) -> String {
    line.split('\t')
        .map(for_terminal)
        .collect::<Vec<_>>()
        .join("\t")
}

/// The same error without control codes, which a tool may quote from the file.
pub(super) fn harmless(error: &anyhow::Error) -> anyhow::Error {
    anyhow!(
        format!("{error:#}")
            .lines()
            .map(keep_tabs)
            .collect::<Vec<_>>()
            .join("\n")
    )
}

/// The second process of `disasm` and `explore`, in which a crash on corrupt code harms nothing.
pub fn work(folder: &Path) -> Result<ExitCode> {
    outrigger_explore::work(folder).map(|()| ExitCode::SUCCESS)
}
