//! Compiles the loops of a program.
//!
//! They are found and extracted on one thread, since they share the program's bitcode. Each then goes through the passes
//! and the back ends on its own, or comes from the cache.

mod cache;
mod container;
mod describe;
#[cfg(test)]
mod file_tests;
mod lower;
mod transfers;

use outrigger_abi::Form;
use outrigger_abi::manifest::Target;
use outrigger_llvm::Context;
use rayon::prelude::*;

use self::cache::Cache;
use self::lower::Lowered;
use self::transfers::Keeping;
use crate::export::{self, Exported};
use crate::extract::{self, Catalogue, Extracted, Support};
use crate::llvm_faults;
use crate::options::Options;
use crate::passes::panics::Messages;
use crate::passes::self_test;
use crate::program::{Program, Replacement};
use crate::report::{Error, Position, Refusal, guarded};

/// What to change in a link.
pub struct Output {
    /// Native objects to add.
    pub objects: Vec<Vec<u8>>,
    /// Modules to link in place of the program's own.
    pub replacements: Vec<Replacement>,
    /// The user's loops that a GPU may be unable to finish, each with its site.
    pub warnings: Vec<(Position, Refusal)>,
    /// The exported functions, if they were asked for.
    pub exports: Vec<Exported>,
    /// How many loops there are.
    pub loops: usize,
    /// How many of them were not in the cache.
    pub compiled: usize,
}

/// Compiles the loops of a program. The inputs are the link's objects and archives, and LLVM must be loaded.
pub fn compile(inputs: &[&[u8]], options: &Options) -> Result<Output, Error> {
    llvm_faults::switch_off();
    let context = Context::new();
    let program = Program::open(&context, inputs, options.platform)?;
    let mut found = guarded("the program".into(), || {
        program.find_loops(&options.workspace)
    })?;
    found.retain(|one| {
        matches!(one.form, Form::Portable | Form::Kept)
            || options
                .targets
                .iter()
                .any(|&target| one.form.is_for(target))
    });
    let (mut sources, mut messages) = (Vec::new(), Messages::Read);
    if !found.is_empty() {
        let support = Support::find(&program)?;
        let mut types = Catalogue::new(&program)?;
        let declared = extract::declarations(&program, &mut types)?;
        messages = guarded("the program".into(), || {
            self_test::messages(&program, &support)
        })?;
        for one in &found {
            let extract =
                || extract::extract(&program, &support, &mut types, &declared, one, options);
            sources.push(guarded(format!("the loop at {}", one.site), extract)?);
        }
    }

    let (cache, sites) = (
        Cache::open(options)?,
        found.iter().map(|one| &one.site).collect::<Vec<_>>(),
    );
    let keeping = match found.iter().any(|one| one.form == Form::Kept) {
        true => Keeping::Values,
        false => Keeping::Nothing,
    };
    let lower = |(source, site): (&Extracted, &&Position)| {
        let lower = || lower::lower(source, site, messages, keeping, options);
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

    let has_gpu = options.targets.iter().any(|&target| target != Target::Cpu);
    let (mut warnings, mut entries) = (Vec::<(Position, Refusal)>::new(), Vec::new());
    for ((source, lowered), site) in sources.iter().zip(lowered).zip(sites) {
        // Each closure that a form for the processor runs is in a loop for GPUs too.
        let is_told = has_gpu
            && matches!(source.form, Form::Portable | Form::Gpu)
            && (source.has_own_code || site.is_own());
        let warning = lowered.warning().filter(|_| is_told);
        // A reduction is several loops.
        let is_new = |new: &&Refusal| {
            !warnings
                .iter()
                .any(|old| old.0 == *site && old.1.cause == new.cause)
        };
        warnings.extend(
            warning
                .filter(is_new)
                .map(|refusal| (site.clone(), refusal.clone())),
        );
        entries.push(container::Entry {
            site,
            job: &source.job,
            is_internal: matches!(source.form, Form::Kept | Form::Shortcut),
            has_warned: warning.is_some(),
            plan: &source.layouts.plan,
            lowered,
        });
    }
    let loops = entries.len();
    let linked = container::link(&program, options, entries)?;
    let replacements = program.expose(&linked.exposed, options)?;
    Ok(Output {
        objects: linked.objects,
        replacements,
        warnings,
        exports: if options.exports {
            export::compile(&program, options)?
        } else {
            Vec::new()
        },
        loops,
        compiled: cache.misses(),
    })
}
