//! Inlines nearly everything, so that later passes see where each pointer and each panic's text come from.

use std::collections::{HashMap, HashSet};

use outrigger_llvm::{Linkage, Module, On, Opcode, TypeKind, Value};

use crate::analysis::calls::{callees, is_recursive};
use crate::analysis::flow::{is_in_cycle, postorder};
use crate::ir::{edit, names};
use crate::llvm_faults;
use crate::report::Error;

/// The most instructions that the copies of one function may add.
const MOST_GROWTH: usize = 8000;
/// The most for one that is said to run seldom, or that only recursive functions lead to and so never joins the item.
const MOST_REMOTE_GROWTH: usize = 500;
/// The most that the lanes of a loop's vectors may add to that.
const MOST_UNSEEN_GROWTH: usize = 1000;
/// The most that the copies of all may add.
const MOST_TOTAL_GROWTH: usize = 20_000;

pub fn flatten(module: &Module) -> Result<(), Error> {
    super::peeling::put_off(module);
    llvm_faults::keeping_negative_zeros(module, || inline(module))
}

fn inline(module: &Module) -> Result<(), Error> {
    for function in module
        .functions()
        .into_iter()
        .filter(|&one| is_shared_vector_loop(one))
    {
        function.add_flag(On::Function, "noinline");
    }
    // LLVM's own inliner goes first, since the sizes of unoptimised functions say little.
    edit::simplify(module)?;
    let graph: HashMap<Value, Vec<Value>> = module
        .functions()
        .into_iter()
        .map(|function| (function, callees(function)))
        .collect();
    let called = |function| graph[&function].clone();
    let mut seen = HashSet::new();
    let callees_first = module
        .functions()
        .into_iter()
        .flat_map(|root| postorder(root, called));
    let functions = Vec::from_iter(callees_first.filter(|&function| seen.insert(function)));
    let mut recursive = HashSet::<_>::from_iter(functions.iter().copied());
    recursive.retain(|&function| is_recursive(function, called));
    let mut behind_recursion = recursive.clone();
    for &function in functions.iter().rev() {
        let mut callers = function
            .calls()
            .into_iter()
            .map(|call| call.block().function());
        if callers.len() != 0 && callers.all(|caller| behind_recursion.contains(&caller)) {
            behind_recursion.insert(function);
        }
    }
    let functions = Vec::from_iter(functions.into_iter().map(|function| Candidate {
        function,
        size: function.instructions().len(),
        calls: function.calls().len(),
        may_inline: function.linkage() == Linkage::Internal
            && !recursive.contains(&function)
            && !stays_apart(function),
        is_remote: function.has_attribute(On::Function, "cold")
            || behind_recursion.contains(&function),
    }));

    // LLVM's time grows faster than a function does, so a large loop keeps more of its calls.
    let limits = std::iter::successors(Some(MOST_GROWTH), |limit| Some(limit / 2));
    let mut choices = limits.map(|limit| (limit, choose(&functions, &graph, limit)));
    let fitting = choices.find(|(limit, choice)| *limit == 0 || choice.1 <= MOST_TOTAL_GROWTH);
    let (chosen, _) = fitting.expect("the limits come down to 0").1;
    if chosen.is_empty() {
        return Ok(());
    }
    chosen.into_iter().for_each(edit::mark_inline);
    edit::inline_marked(module)?;
    // One that is left for its address may yet get many more calls, which have not been counted.
    for function in module.functions() {
        function.remove_attribute(On::Function, "alwaysinline");
    }
    Ok(())
}

/// LLVM takes a vector's instruction for one and is keen to inline it, but a GPU has one for each lane. A loop pays for its call.
fn is_shared_vector_loop(function: Value) -> bool {
    let more_lanes = |instruction: Value| match instruction.ty().kind() {
        TypeKind::Vector(lanes) if !instruction.is(Opcode::InsertElement) => lanes as usize - 1,
        _ => 0,
    };
    let unseen: usize = function.instructions().into_iter().map(more_lanes).sum();
    unseen * function.calls().len().saturating_sub(1) > MOST_UNSEEN_GROWTH
        && function.blocks().into_iter().any(is_in_cycle)
}

fn stays_apart(function: Value) -> bool {
    function.has_attribute(On::Function, "noinline")
        && (names::is_formatting(&function.name()) || is_shared_vector_loop(function))
}

struct Candidate<'c> {
    function: Value<'c>,
    size: usize,
    calls: usize,
    may_inline: bool,
    is_remote: bool,
}

/// The functions whose copies add no more than a limit each, and what they add in all. Callees come first.
fn choose<'c>(
    functions: &[Candidate<'c>],
    graph: &HashMap<Value<'c>, Vec<Value<'c>>>,
    limit: usize,
) -> (Vec<Value<'c>>, usize) {
    let (mut sizes, mut chosen, mut total) = (HashMap::new(), Vec::new(), 0);
    for one in functions.iter().filter(|one| one.may_inline) {
        let inlined = graph[&one.function]
            .iter()
            .filter_map(|callee| sizes.get(callee));
        let size = one.size + inlined.sum::<usize>();
        let growth = size * one.calls.saturating_sub(1);
        let panics = one.function.has_attribute(On::Function, "noreturn");
        let limit = match one.is_remote {
            true => limit.min(MOST_REMOTE_GROWTH),
            false => limit,
        };
        if growth <= limit || panics {
            sizes.insert(one.function, size);
            chosen.push(one.function);
            total += if panics { 0 } else { growth };
        }
    }
    (chosen, total)
}
