//! Does on LLVM IR what LLVM's own passes can: each variant becomes one function whose loops have one entry each.

use std::collections::HashMap;

use outrigger_llvm::{Linkage, Module, Value};

use super::{ELSEWHERE, blame, calls, strays};
use crate::analysis::calls::{callees, first_refusal, is_recursive};
use crate::analysis::flow::postorder;
use crate::backend::{Portable, inline_math, variant};
use crate::ir::edit;
use crate::ir::names::{self, Known};
use crate::report::{Refusal, Stop};

/// The most instructions of a variant once all is inlined. Drivers take minutes over more.
const LARGEST: usize = 200_000;

pub fn prepare(module: &Module, portable: &Portable) -> Result<(), Stop> {
    let variants: Vec<_> = (0..portable.kernel.variants.len())
        .map(|index| variant(module, index))
        .collect();
    super::intrinsics::declare_approximations(module);
    inline_math(module);
    calls::make_direct(module);
    module.run_passes("globaldce", None)?;

    let is_helper =
        |function: &Value| !function.is_declaration() && function.linkage() == Linkage::Internal;
    let helpers: Vec<_> = module.functions().into_iter().filter(is_helper).collect();
    first_refusal(variants[0], portable.workspace, judge)?;
    if !helpers.is_empty() {
        let graph: HashMap<_, _> = module
            .functions()
            .into_iter()
            .map(|function| (function, callees(function)))
            .collect();
        if let Some(&recursive) = helpers
            .iter()
            .find(|&&function| is_recursive(function, |function| graph[&function].clone()))
        {
            let refusal = Refusal::new(
                format!(
                    "calls `{}`, which needs recursion",
                    names::path(&recursive.name())
                ),
                ELSEWHERE,
            );
            return Err(blame(variants[0], portable, refusal, |call| {
                call.callee() == Some(recursive)
            })
            .into());
        }
        check_size(variants[0], &graph)?;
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

fn judge(instruction: Value) -> Option<Refusal> {
    match instruction.called_function().and_then(Known::of)? {
        Known::Heap => Some(Refusal::new(
            "allocates or prints, which needs a heap",
            format!("use a local array, or {ELSEWHERE}"),
        )),
        Known::Write => Some(Refusal::new("prints", ELSEWHERE)),
        _ => None,
    }
}

fn check_size<'c>(
    variant: Value<'c>,
    graph: &HashMap<Value<'c>, Vec<Value<'c>>>,
) -> Result<(), Refusal> {
    let mut sizes = HashMap::new();
    for function in postorder(variant, |function| graph[&function].clone()) {
        let size = graph[&function]
            .iter()
            .map(|callee| sizes[callee])
            .fold(function.instructions().len(), usize::saturating_add);
        sizes.insert(function, size);
    }
    let cause = format!(
        "has {} instructions once all its calls are inlined, and the limit is {LARGEST}",
        sizes[&variant]
    );
    if sizes[&variant] > LARGEST {
        Err(Refusal::new(
            cause,
            format!("call its large functions from fewer places, or {ELSEWHERE}"),
        ))
    } else {
        Ok(())
    }
}
