//! Marks accesses by what the code around them shows of their purpose, for the checks.

use std::collections::{HashMap, HashSet};

use crate::program::op::{Flow, Input, Instruction, Op, Scope, Update};

/// Marks the loads that only guess the value for a compare-and-swap. Compilers and NVIDIA's own samples make these
/// plain loads, and of a whole word even where the atomic is a byte.
pub fn mark_swap_loops(code: &mut [Instruction]) {
    let (mut copies, mut pending) = (HashMap::<_, Vec<_>>::new(), Vec::new());
    for instruction in &*code {
        match &instruction.op {
            Op::Compute(compute) if compute.flow == Flow::Moves(3) => copies
                .entry(compute.result)
                .or_default()
                .extend(compute.sources),
            Op::Atomic(atomic) if matches!(atomic.update, Update::CompareExchange) => {
                pending.extend(atomic.elements.iter().map(|(_, [expected, _])| *expected))
            }
            _ => {}
        }
    }
    let mut guesses = HashSet::new();
    while let Some(source) = pending.pop() {
        if let Input::Register(register) = source
            && guesses.insert(register)
        {
            pending.extend(copies.get(&register).into_iter().flatten());
        }
    }
    for instruction in code {
        if let Op::Load(access, results) = &mut instruction.op {
            access.speculative = results.iter().all(|result| guesses.contains(result));
        }
    }
}

/// Sets [`is_consulted`](crate::program::op::Atomic::is_consulted).
pub fn mark_consulted(code: &mut [Instruction]) {
    let mut read = HashSet::new();
    for instruction in &*code {
        if let Op::Compute(compute) = &instruction.op {
            read.extend(compute.sources.iter().filter_map(|source| match source {
                Input::Register(register) => Some(*register),
                _ => None,
            }));
        }
    }
    for instruction in code {
        if let Op::Atomic(atomic) = &mut instruction.op {
            atomic.is_consulted = atomic.elements.iter().any(|(old, _)| read.contains(old));
        }
    }
}

/// GCC writes an atomic load as a plain one with a fence after it, and an atomic store as a plain one with a fence
/// before. This gives those accesses the scope that they are meant to have.
pub fn mark_gcc_atomics(code: &mut [Instruction]) {
    let is_fence = Vec::from_iter(
        code.iter()
            .map(|instruction| matches!(instruction.op, Op::Fence(..))),
    );
    for (pc, instruction) in code.iter_mut().enumerate() {
        let (access, neighbour) = match &mut instruction.op {
            Op::Load(access, _) => (access, pc + 1),
            Op::Store(access, _) => (access, pc.wrapping_sub(1)),
            _ => continue,
        };
        if is_fence.get(neighbour) == Some(&true) {
            access.scope = Scope::Device;
        }
    }
}
