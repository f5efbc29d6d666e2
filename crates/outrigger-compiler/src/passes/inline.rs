//! Inlines nearly everything, so that later passes see where each pointer and each panic's text come from.

use std::collections::HashMap;

use outrigger_llvm::{Linkage, Module, On, Value};

use crate::analysis::calls::{callees, is_recursive};
use crate::analysis::flow::postorder;
use crate::ir::edit;
use crate::llvm_faults;
use crate::report::Error;

/// The most instructions that the copies of one function may add.
const MOST_GROWTH: usize = 8000;

pub fn flatten(module: &Module) -> Result<(), Error> {
    llvm_faults::keeping_negative_zeros(module, || inline(module))
}

fn inline(module: &Module) -> Result<(), Error> {
    // LLVM's own inliner goes first, since the sizes of unoptimised functions say little.
    edit::simplify(module)?;
    let graph: HashMap<Value, Vec<Value>> = module
        .functions()
        .into_iter()
        .map(|function| (function, callees(function)))
        .collect();
    let called = |function| graph[&function].clone();

    let (mut inlined_sizes, mut seen) = (HashMap::new(), std::collections::HashSet::new());
    let callees_first = module
        .functions()
        .into_iter()
        .flat_map(|root| postorder(root, called));
    for function in callees_first.filter(|&function| seen.insert(function)) {
        if function.linkage() != Linkage::Internal || is_recursive(function, called) {
            continue;
        }
        let size = function.instructions().len()
            + graph[&function]
                .iter()
                .filter_map(|callee| inlined_sizes.get(callee))
                .sum::<usize>();
        let growth = size * function.calls().len().saturating_sub(1);
        if growth <= MOST_GROWTH || function.has_attribute(On::Function, "noreturn") {
            edit::mark_inline(function);
            inlined_sizes.insert(function, size);
        }
    }
    if inlined_sizes.is_empty() {
        Ok(())
    } else {
        edit::inline_marked(module)
    }
}
