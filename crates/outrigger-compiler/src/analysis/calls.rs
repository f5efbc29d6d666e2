//! Which functions call or refer to which.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::Path;

use outrigger_llvm::{Frame, Kind, Module, Opcode, Value};

use super::address;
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

/// The groups of functions that can call each other directly, and so themselves.
pub fn cycles<'c>(module: &Module<'c>) -> Vec<Vec<Value<'c>>> {
    let functions = module.functions();
    let graph: HashMap<_, _> = functions.iter().map(|&one| (one, callees(one))).collect();
    let called = |function| graph[&function].clone();
    let mut groups: Vec<Vec<Value>> = Vec::new();
    for &function in &functions {
        if is_recursive(function, called) && !groups.iter().any(|group| group.contains(&function)) {
            let mut group = postorder(function, called);
            group.retain(|&other| postorder(other, called).contains(&function));
            groups.push(group);
        }
    }
    groups
}

/// About how many instructions a function has once all is inlined, and all recursion has been made loops.
pub fn inlined_size<'c>(module: &Module<'c>, root: Value<'c>) -> usize {
    /// What an instruction of a recursive function counts for: most of its values come to lie in memory.
    const RECURSIVE: usize = 10;
    let (groups, mut sizes) = (cycles(module), HashMap::new());
    // A group of recursive functions becomes one, which goes by its first.
    let group = |function| groups.iter().find(|group| group.contains(&function));
    let leader = |function| group(function).map_or(function, |group| group[0]);
    let members = |leader| group(leader).cloned().unwrap_or(vec![leader]);
    let called = |function| {
        let all = members(function).into_iter().flat_map(callees).map(leader);
        Vec::from_iter(all.filter(|&callee| callee != function))
    };
    for function in postorder(root, called) {
        let own: usize = members(function)
            .iter()
            .map(|one| one.instructions().len())
            .sum();
        let own = own * group(function).map_or(1, |_| RECURSIVE);
        let inlined = called(function).into_iter().map(|callee| sizes[&callee]);
        sizes.insert(function, inlined.fold(own, usize::saturating_add));
    }
    sizes[&root]
}

pub fn is_indirect(instruction: Value) -> bool {
    instruction
        .callee()
        .is_some_and(|callee| !matches!(callee.kind(), Kind::Function | Kind::Assembly))
}

/// The offset from some pointer at which a call finds its function, if that can be told.
pub fn vtable_slot<'c>(module: &Module<'c>, call: Value<'c>) -> Option<u64> {
    let load = call
        .callee()
        .filter(|callee| callee.is(Opcode::Load) && callee.has_metadata("invariant.load"))?;
    let (base, offset) = address::split(module, load.operand(0));
    // LLVM may have merged the addresses of several slots.
    let is_whole = !base.is(Opcode::GetElementPtr)
        && (offset != 0 || !(base.is(Opcode::Phi) || base.is(Opcode::Select)));
    u64::try_from(offset).ok().filter(|_| is_whole)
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
    let reach = Reach::of(root);
    let mut instructions = reach.instructions();
    let found = instructions.find_map(|one| Some((one, judge(one)?)));
    found.map_or(Ok(()), |(instruction, refusal)| {
        let chain = reach.chain(instruction, workspace);
        Err(Refusal { chain, ..refusal })
    })
}

/// The functions that one can reach, each by a shortest way.
pub struct Reach<'c> {
    /// The nearest first.
    functions: Vec<Value<'c>>,
    reached_from: HashMap<Value<'c>, Value<'c>>,
}

impl<'c> Reach<'c> {
    pub fn instructions(&self) -> impl Iterator<Item = Value<'c>> {
        self.functions.iter().flat_map(|one| one.instructions())
    }

    /// The source's functions on the way to an instruction.
    pub fn chain(&self, instruction: Value<'c>, workspace: &Path) -> Vec<Step> {
        let calls = std::iter::successors(Some(instruction), |call| {
            self.reached_from.get(&call.block().function()).copied()
        });
        chain(calls, workspace)
    }

    pub fn of(root: Value<'c>) -> Self {
        let (mut queue, mut seen) = (VecDeque::from([root]), HashSet::from([root]));
        let (mut functions, mut reached_from) = (Vec::new(), HashMap::new());
        while let Some(function) = queue.pop_front() {
            functions.push(function);
            for instruction in function.instructions() {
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
        Reach {
            functions,
            reached_from,
        }
    }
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
