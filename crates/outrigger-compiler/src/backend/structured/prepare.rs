//! Does on LLVM IR what LLVM's own passes can: each variant becomes one function whose loops have one entry each.

use outrigger_llvm::{Linkage, Module, Value};

use super::{calls, recursion, strays};
use crate::analysis::calls::inlined_size;
use crate::backend::{Portable, halves, inline_math, variant};
use crate::ir::edit;
use crate::passes::confine::ELSEWHERE;
use crate::report::{Refusal, Stop};

/// The most instructions of a variant once all is inlined. Drivers take minutes over more.
const LARGEST: usize = 200_000;

pub fn prepare(module: &Module, portable: &Portable) -> Result<(), Stop> {
    let variants: Vec<_> = (0..portable.kernel.variants.len())
        .map(|index| variant(module, index))
        .collect();
    super::intrinsics::declare_approximations(module);
    inline_math(module);
    halves::use_software(module)?;
    calls::number_functions(module);
    module.run_passes("globaldce", None)?;
    check_size(module, variants[0])?;
    recursion::make_loops(module)?;

    let is_helper =
        |function: &Value| !function.is_declaration() && function.linkage() == Linkage::Internal;
    let helpers: Vec<_> = module.functions().into_iter().filter(is_helper).collect();
    if !helpers.is_empty() {
        helpers.into_iter().for_each(edit::mark_inline);
        edit::inline_marked(module)?;
    }
    for &variant in &variants {
        strays::guard(module, variant);
    }
    Ok(module.run_passes(
        "function(infer-alignment,lower-switch,fix-irreducible,loop-simplify)",
        None,
    )?)
}

fn check_size<'c>(module: &Module<'c>, variant: Value<'c>) -> Result<(), Refusal> {
    let size = inlined_size(module, variant);
    let cause = format!(
        "has {} instructions once all its calls are inlined, and the limit is {LARGEST}",
        size
    );
    if size > LARGEST {
        Err(Refusal::new(
            cause,
            format!("call its large functions from fewer places, or {ELSEWHERE}"),
        ))
    } else {
        Ok(())
    }
}
