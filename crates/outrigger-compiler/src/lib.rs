//! Outrigger's offload pass and back ends. Internal to Outrigger.
//!
//! [`compile`] takes the inputs of a link and returns objects to add to it. The loops are found and extracted on one
//! thread, since they share the program's bitcode. Each then goes through `pipeline.rs` on its own, or comes from the
//! cache.

mod analysis;
mod backend;
mod bind;
mod cache;
mod container;
mod dump;
mod edit;
mod export;
mod extract;
#[cfg(test)]
mod file_tests;
mod llvm_faults;
mod markers;
mod names;
mod passes;
mod pipeline;
mod program;
mod refusal;
#[cfg(test)]
mod testing;
mod whole;

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use outrigger_abi::manifest::Target;
use outrigger_llvm::Context;
use rayon::prelude::*;

pub use backend::cpu_levels;
pub use export::Exported;
pub use program::Replacement;
pub use refusal::{Place, Refusal, Step};
pub use whole::compile as compile_whole;

use crate::cache::Cache;
use crate::extract::{Catalogue, Source, Support};
use crate::pipeline::Lowered;
use crate::program::Program;

/// What to build, and where.
#[derive(Default)]
pub struct Options {
    /// The kinds of device code.
    pub targets: Vec<Target>,
    /// The processors that [`Target::Hip`] has code for.
    pub amd_chips: Vec<String>,
    /// Those of the [`cpu_levels`] that [`Target::Cpu`] has code for, if not all.
    pub cpu_levels: Option<Vec<String>>,
    /// The toolchain's lld, which makes AMD's code objects.
    pub lld: PathBuf,
    /// Whether that lld cannot read the bitcode that the loaded LLVM writes.
    pub lld_is_older: bool,
    /// A folder for compiled kernels.
    pub cache: PathBuf,
    /// Tells one build of this compiler from another, so that they share no cache entries.
    pub compiler_identity: String,
    /// A folder for the IR after each pass.
    pub dump: Option<PathBuf>,
    /// Whether to compile the exported functions too.
    pub exports: bool,
    /// The root of the user's own sources. Places inside it are shown relative to it.
    pub workspace: PathBuf,
}

/// What to change in a link.
pub struct Output {
    /// Native objects to add.
    pub objects: Vec<Vec<u8>>,
    /// Modules to link in place of the program's own.
    pub replacements: Vec<Replacement>,
    /// The user's loops that no device can run, each with its site. The link should fail if there are any.
    pub refused: Vec<(Place, Refusal)>,
    /// The exported functions, if they were asked for.
    pub exports: Vec<Exported>,
    /// How many loops there are.
    pub loops: usize,
    /// How many of them were not in the cache.
    pub compiled: usize,
}

/// A failure that is not about one loop's code.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error("input {0} of the link cannot be read: {1}")]
    Input(usize, String),
    #[error("this program's `outrigger` crate is not the version that this tool supports ({}); update both to one release", env!("CARGO_PKG_VERSION"))]
    Version,
    #[error("cannot write to {0}: {1}")]
    Write(PathBuf, std::io::Error),
    #[error(
        "cannot run {0}, which links AMD's code: {1}; reinstall the toolchain, or leave `hip` out with `--devices`"
    )]
    Linker(PathBuf, std::io::Error),
    #[error("internal error in Outrigger while compiling {}: {reason}\nThis is a fault of Outrigger's, not of your code. Please report it, with the output of `--dump`.", .subject)]
    Internal { subject: String, reason: String },
}

impl Error {
    /// A fault of ours in whatever this thread is compiling.
    pub fn internal(reason: impl ToString) -> Self {
        Error::Internal {
            subject: SUBJECT.with_borrow(String::clone),
            reason: reason.to_string(),
        }
    }
}

impl From<outrigger_llvm::Error> for Error {
    fn from(error: outrigger_llvm::Error) -> Self {
        Error::internal(error)
    }
}

thread_local! {
    /// What this thread is compiling, for the report of a fault.
    static SUBJECT: RefCell<String> = RefCell::new("the program".into());
}

/// Compiles the loops of a program. The inputs are the link's objects and archives, and LLVM must be loaded.
pub fn compile(inputs: &[&[u8]], options: &Options) -> Result<Output, Error> {
    llvm_faults::switch_off();
    let context = Context::new();
    let program = Program::open(&context, inputs)?;
    let found = guarded("the program".into(), || {
        program.find_loops(&options.workspace)
    })?;
    let support = if found.is_empty() {
        Support::default()
    } else {
        Support::find(&program)?
    };
    let (mut sources, mut types) = (Vec::new(), Catalogue::new(&program));
    for one in &found {
        let extract = || extract::extract(&program, &support, &mut types, one, options);
        sources.push(guarded(format!("the loop at {}", one.site), extract)?);
    }

    let (cache, sites) = (
        Cache::open(options)?,
        found.iter().map(|one| &one.site).collect::<Vec<_>>(),
    );
    let lower = |(source, site): (&Source, &&Place)| {
        let lower = || pipeline::lower(source, site, options);
        guarded(
            format!("the kernel `{}` of the loop at {site}", source.name),
            || cache.get_or(&source.name, lower),
        )
    };
    let lowered: Vec<Lowered> = sources
        .par_iter()
        .zip(&sites)
        .with_max_len(1)
        .map(lower)
        .collect::<Result<_, _>>()?;

    let mut refused = Vec::new();
    for ((source, lowered), &site) in sources.iter().zip(&lowered).zip(&sites) {
        if let Some(refusal) = lowered
            .refusal()
            .filter(|_| source.has_own_code || site.is_own())
        {
            refused.push((site.clone(), refusal.clone()));
        }
    }
    let loops = lowered.len();
    let linked = container::link(
        program.example_module()?,
        &options.targets,
        sites.into_iter().zip(lowered),
    )?;
    let replacements = program.expose(&linked.statics, options)?;
    Ok(Output {
        objects: linked.objects,
        replacements,
        refused,
        exports: if options.exports {
            export::compile(&program, options)?
        } else {
            Vec::new()
        },
        loops,
        compiled: cache.misses(),
    })
}

/// Reports a panic as a fault of ours in compiling `subject`.
fn guarded<T>(subject: String, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    let outer = SUBJECT.replace(subject);
    let result = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let text = payload
            .downcast_ref::<&str>()
            .copied()
            .or(payload.downcast_ref::<String>().map(String::as_str));
        Err(Error::internal(text.unwrap_or("a panic")))
    });
    SUBJECT.set(outer);
    result
}
