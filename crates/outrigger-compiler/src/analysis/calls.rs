//! Which functions call or refer to which.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;

use outrigger_llvm::{Frame, Kind, Module, Value};

use super::flow::postorder;
use crate::ir::markers::ThreadLoop;
use crate::ir::names;
use crate::report::{Position, Refusal, Step};

/// The functions with bodies that a function calls directly, once for each call.
pub fn callees(function: Value) -> Vec<Value> {
    function
        .instructions()
        .into_iter()
        .filter_map(Value::called_function)
        .filter(|callee| !callee.is_declaration())
        .collect()
}

/// Whether a function can call itself through direct calls.
pub fn is_recursive<'c>(
    function: Value<'c>,
    callees: impl Fn(Value<'c>) -> Vec<Value<'c>>,
) -> bool {
    postorder(function, &callees)
        .into_iter()
        .any(|reached| callees(reached).contains(&function))
}

pub fn is_indirect(instruction: Value) -> bool {
    instruction
        .callee()
        .is_some_and(|callee| !matches!(callee.kind(), Kind::Function | Kind::Assembly))
}

/// Whether a function is used other than by calling it, or as the body of a thread loop.
pub fn is_address_taken(function: Value) -> bool {
    function
        .users()
        .into_iter()
        .filter(|&user| ThreadLoop::of(user).is_none_or(|threads| threads.body != function))
        .any(|user| user.callee() != Some(function) || user.arguments().contains(&function))
}

/// Whether no bound on a module's stack can be known.
pub fn has_unbounded_stack(module: &Module) -> bool {
    module.instructions().into_iter().any(is_indirect)
        || module
            .functions()
            .into_iter()
            .any(|function| is_recursive(function, callees))
}

/// The globals that a constant refers to, and those that constant variables among them do.
pub fn globals_in(constant: Value) -> Vec<Value> {
    fn inside(value: Value) -> Vec<Value> {
        match value.kind() {
            Kind::Variable if value.is_read_only() => value.initialiser().into_iter().collect(),
            Kind::Aggregate | Kind::Expression => value.operands(),
            _ => Vec::new(),
        }
    }
    match constant.kind() {
        Kind::Function | Kind::Variable | Kind::Aggregate | Kind::Expression => {
            postorder(constant, inside)
                .into_iter()
                .filter(|value| value.is_global())
                .collect()
        }
        _ => Vec::new(),
    }
}

/// Asks `judge` of each instruction that `root` can reach, the nearest first. Gives the first refusal, with the chain
/// of calls that leads to it.
pub fn first_refusal<'c>(
    root: Value<'c>,
    workspace: &Path,
    mut judge: impl FnMut(Value<'c>) -> Option<Refusal>,
) -> Result<(), Refusal> {
    let (mut queue, mut seen) = (VecDeque::from([root]), HashSet::from([root]));
    let mut reached_from = HashMap::new();
    while let Some(function) = queue.pop_front() {
        for instruction in function.instructions() {
            if let Some(refusal) = judge(instruction) {
                let calls = std::iter::successors(Some(instruction), |call| {
                    reached_from.get(&call.block().function()).copied()
                });
                return Err(Refusal {
                    chain: chain(calls, workspace),
                    ..refusal
                });
            }
            for global in instruction
                .operands()
                .into_iter()
                .filter(|&operand| seen.insert(operand))
                .flat_map(globals_in)
                .collect::<Vec<_>>()
            {
                if global.kind() == Kind::Function
                    && global != root
                    && !reached_from.contains_key(&global)
                {
                    reached_from.insert(global, instruction);
                    queue.push_back(global);
                }
            }
        }
    }
    Ok(())
}

/// The source's functions behind instructions that are given from the innermost out.
fn chain<'c>(instructions: impl Iterator<Item = Value<'c>>, workspace: &Path) -> Vec<Step> {
    let frames = instructions
        .filter_map(Value::location)
        .flat_map(|location| location.frames());
    let shown = frames.filter(|frame| !names::is_plumbing(&frame.symbol));
    let step = |frame: Frame| Step {
        function: names::path(&frame.symbol),
        place: Position::of(&frame, workspace),
    };
    let mut steps: Vec<Step> = shown.map(step).collect();
    steps.reverse();
    steps
}
