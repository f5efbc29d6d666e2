//! Takes one loop out of the program, as a module and a capture plan that stand alone.

mod captures;
mod fast_paths;
mod importer;
mod instrumentation;
mod support;
mod types;

use outrigger_abi::Form;
use outrigger_llvm::{Kind, Linkage};
use serde::Serialize;

pub use self::captures::{Capture, Layouts};
use self::captures::{Planner, Static};
pub use self::importer::Importer;
pub use self::support::Support;
pub use self::types::{Catalogue, Field, Tag, Type};
use crate::ir::names;
use crate::options::Options;
use crate::program::{Found, Program};
use crate::report::{Error, Position, Refusal};

/// All that the pipeline knows of a loop.
#[derive(Serialize)]
pub struct Extracted {
    /// The function around the loop, and a hash of everything else here.
    pub name: String,
    pub bitcode: Vec<u8>,
    /// The heap and the RPC client for GPUs, if the loop may need them.
    pub library: Option<Vec<u8>>,
    pub axes: usize,
    pub fast_math: bool,
    pub form: Form,
    pub layouts: Result<Layouts, Refusal>,
    /// See [`Kernel::prefers_host`](outrigger_abi::manifest::Kernel::prefers_host).
    pub prefers_host: bool,
    /// Whether any of its code is the user's own.
    pub has_own_code: bool,
}

pub fn extract<'c>(
    program: &Program<'c>,
    support: &Support<'c>,
    types: &mut Catalogue<'_, 'c>,
    found: &Found<'c>,
    options: &Options,
) -> Result<Extracted, Error> {
    let keyed = found.key.type_parameters();
    let job = keyed
        .first()
        .and_then(|keyed| keyed.type_parameters().first().copied());
    let job = job.ok_or_else(|| Error::internal("the loop has no debug info"))?;

    let module = program.context().module("kernel");
    module.copy_target(program.module_of(found.entry));
    let mut importer = Importer::new(program, support, &module, found.fast_math).for_loop();
    for (function, name) in [(found.entry, names::ITEM), (found.key, names::KEY)] {
        let copy = importer.import(function)?;
        copy.set_name(name);
        copy.set_linkage(Linkage::External);
    }
    importer.complete()?;
    let prefers_host = fast_paths::prefers_host(found, &importer.originals(), &module);
    let constants = importer.constant_statics();
    let mut statics = importer.finish()?;
    statics.retain(|global| global.kind() == Kind::Variable);
    let described = statics.iter().filter_map(|global| global.debug_type());
    described.chain([job]).try_for_each(|ty| types.add(ty))?;
    let job = types.get(job);
    let statics = statics.into_iter().chain(constants).map(|global| Static {
        symbol: global.name(),
        is_constant: global.is_read_only(),
        ty: global.debug_type().map(|ty| types.get(ty)),
        size: module.size_of(global.contents_type()),
        align: global.alignment().into(),
    });

    let own = |function: outrigger_llvm::Value| {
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
        bitcode: module.to_bitcode(),
        library: module
            .functions()
            .into_iter()
            .any(names::needs_library)
            .then(|| support.library(program))
            .transpose()?,
        axes: found.axes,
        fast_math: found.fast_math,
        form: found.form,
        layouts: Planner::plan(job, statics),
        prefers_host,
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

/// The name of the function that the loop's closure is written in, as far as every target allows it in a symbol.
fn stem(job: Type) -> String {
    let mut names = captures::bodies(job)
        .into_iter()
        .flat_map(|(_, body)| body.namespaces());
    let name = names.rfind(|name| name.starts_with(|first: char| first.is_ascii_alphabetic()));
    name.map_or("kernel".into(), |name| {
        name.chars()
            .filter(|&c| c.is_ascii_alphanumeric() || c == '_')
            .take(40)
            .collect()
    })
}
