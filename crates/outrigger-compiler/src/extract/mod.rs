//! Takes one loop out of the program, as a module and a capture plan that stand alone.

mod callees;
mod captures;
mod fast_paths;
mod importer;
mod instrumentation;
mod plan;
mod support;
mod types;

use outrigger_abi::Form;
use outrigger_llvm::{Linkage, Value};
use serde::Serialize;

pub use self::callees::Callee;
pub use self::captures::{Capture, Declared, Layouts};
pub use self::importer::Importer;
pub use self::support::Support;
pub use self::types::{Catalogue, Field, Tag, Type};
use crate::ir::names::{self, Known};
use crate::options::Options;
use crate::program::{Found, Program};
use crate::report::{Error, Position};

/// All that the pipeline knows of a loop.
#[derive(Serialize)]
pub struct Extracted {
    /// The function around the loop, and a hash of everything else here.
    pub name: String,
    /// The name of the job's type.
    pub job: String,
    pub bitcode: Vec<u8>,
    /// The program's. The bitcode has a [portable](Program::new_module) one.
    pub triple: String,
    /// The heap and the RPC client for GPUs, if the loop may need them.
    pub library: Option<Vec<u8>>,
    pub axes: usize,
    pub fast_math: bool,
    pub form: Form,
    pub layouts: Layouts,
    /// Whether the host's closure is faster, since crates find the processor's features there.
    pub has_fast_path: bool,
    /// See [`Kernel::is_like_host`](outrigger_abi::manifest::Kernel::is_like_host).
    pub is_like_host: bool,
    /// See [`Kernel::has_own_math`](outrigger_abi::manifest::Kernel::has_own_math).
    pub has_own_math: bool,
    /// See [`Kernel::has_chains`](outrigger_abi::manifest::Kernel::has_chains).
    pub has_chains: bool,
    /// See [`Kernel::preparations`](outrigger_abi::manifest::Kernel::preparations).
    pub preparations: Vec<String>,
    /// Whether the program is built for more than the baseline processor.
    pub has_cpu_flags: bool,
    /// Whether any of its code is the user's own.
    pub has_own_code: bool,
}

pub fn extract<'c>(
    program: &Program<'c>,
    support: &Support<'c>,
    types: &mut Catalogue<'_, 'c>,
    declared: &[Declared],
    found: &Found<'c>,
    options: &Options,
) -> Result<Extracted, Error> {
    let keyed = found.key.type_parameters();
    let job = keyed
        .first()
        .and_then(|keyed| keyed.type_parameters().first().copied());
    let job = job.ok_or_else(|| Error::internal("the loop has no debug info"))?;

    let job_name = job.name();

    let module = program.new_module("kernel")?;
    let mut importer = Importer::new(program, support, &module, found.fast_math).for_loop();
    for (function, name) in [(found.entry, names::ITEM), (found.key, names::KEY)] {
        let copy = importer.import(function)?;
        copy.set_name(name);
        copy.set_linkage(Linkage::External);
    }
    let layouts = plan::plan(job, &mut importer, types, declared)?;
    let has_fast_path = fast_paths::prefers_host(found, &importer.originals(), &module);
    let has_own_math = fast_paths::has_own_math(&module);
    importer.finish()?;
    let job = types.get(job);
    let preparations = module.functions().into_iter();
    let preparations =
        preparations.filter(|&function| Known::of(function) == Some(Known::Preparation));

    let own = |function: Value| {
        let frames = function
            .start_location()
            .map(|location| location.frames())
            .unwrap_or_default();
        frames.iter().any(|frame| {
            Position::of(frame, &options.workspace).is_own() && !names::is_plumbing(&frame.symbol)
        })
    };
    let mut source = Extracted {
        name: String::new(),
        job: job_name,
        bitcode: module.to_bitcode(),
        triple: program.module_of(found.entry).triple(),
        library: module
            .functions()
            .into_iter()
            .any(names::needs_library)
            .then(|| support.library(program))
            .transpose()?,
        axes: found.axes,
        fast_math: found.fast_math,
        form: found.form,
        layouts,
        has_fast_path,
        has_own_math,
        has_chains: (module.functions().into_iter()).any(|one| names::is_chain_launch(&one.name())),
        is_like_host: !fast_paths::asks_for_device(&module),
        preparations: preparations.map(Value::name).collect(),
        has_cpu_flags: program.has_cpu_flags()?,
        has_own_code: module.functions().into_iter().any(own),
    };
    let identity = (
        &source,
        &options.targets,
        &options.amd_chips,
        &options.cpu_levels,
        &options.compiler_identity,
        &options.workspace,
    );
    let hash =
        xxhash_rust::xxh3::xxh3_64(&postcard::to_stdvec(&identity).map_err(Error::internal)?);
    source.name = format!("{}_{hash:016x}", stem(job));
    Ok(source)
}

/// What the program's crates and we ourselves state of raw pointers.
pub fn declarations<'c>(
    program: &Program<'c>,
    types: &mut Catalogue<'_, 'c>,
) -> Result<Vec<Declared>, Error> {
    let mut all = Declared::built_in();
    for found in program.find_extents()? {
        types.add(found.ty)?;
        all.push(Declared {
            path: types.get(found.ty).path(),
            pointer: found.pointer,
            axes: found.axes,
        });
    }
    Ok(all)
}

/// The name of the function that the loop's closure is written in, as far as every target allows it in a symbol.
fn stem(job: Type) -> String {
    let bodies = captures::bodies(job).into_iter();
    let mut names = bodies.flat_map(|body| body.namespaces());
    let name = names.rfind(|name| name.starts_with(|first: char| first.is_ascii_alphabetic()));
    name.map_or("kernel".into(), |name| {
        name.chars()
            .filter(|&c| c.is_ascii_alphanumeric() || c == '_')
            .take(40)
            .collect()
    })
}
