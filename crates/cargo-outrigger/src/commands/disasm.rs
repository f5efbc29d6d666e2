//! `outrigger disasm`: prints the device or host code of a file.

mod parts;
mod printer;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, anyhow};
use outrigger_explore::Settings;

use self::printer::Printer;
use super::escape::harmless;
use super::selection::Selection;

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
        let Some(selection) = self.selection.as_ref().filter(|_| !self.list_compilers) else {
            io::stdout().write_all(settings.describe().as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        };
        if let Some(name) = &self.compiler {
            settings.expect_compiler(name)?;
            self.variant
                .iter()
                .try_for_each(|variant| settings.expect_variant(name, variant))?;
        }
        let (binary, mut printer) = (selection.open()?, Printer::new(self, selection));
        for error in &binary.errors {
            printer.complain(anyhow!("{} {error}", selection.shown_file()));
        }
        for (part, route) in parts::choose(self, selection, &binary, &settings)? {
            match route.and_then(|route| Ok((route, part.code()?))) {
                Ok((route, code)) => printer.print(&part.title(), &route, &code)?,
                Err(error) => printer.complain(error.context(part.title())),
            }
        }
        printer.finish()
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// The second process of `disasm` and `explore`, in which a crash on corrupt code harms nothing.
pub fn work(folder: &Path) -> Result<ExitCode> {
    outrigger_explore::work(folder).map(|()| ExitCode::SUCCESS)
}
