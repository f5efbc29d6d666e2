//! Finds the checks that a guard can prove.

use std::collections::HashSet;

use outrigger_llvm::{Block, Module, Opcode, Value};

use super::formulas::Translator;
use super::{Assumption, Assumptions};
use crate::analysis::flow::{leading_only_to, reverse_postorder};
use crate::ir::names;

/// The blocks that lead only to a fault.
pub fn doomed<'c>(module: &Module<'c>, item: Value<'c>) -> HashSet<Block<'c>> {
    let faults = module
        .global(names::FAULT)
        .into_iter()
        .flat_map(Value::calls);
    leading_only_to(item, faults.map(Value::block))
}

pub fn provable<'c>(
    item: Value<'c>,
    doomed: &HashSet<Block<'c>>,
    translator: &mut Translator<'c>,
) -> Assumptions<'c> {
    let mut found = Assumptions::new();
    for block in reverse_postorder(item, Block::successors) {
        let (Some(condition), successors) = (block.terminator().condition(), block.successors())
        else {
            continue;
        };
        if doomed.contains(&successors[0]) != doomed.contains(&successors[1]) {
            for (part, truth) in conjuncts(condition, doomed.contains(&successors[1])) {
                let is_new = part.opcode().is_some()
                    && !part.is_constant()
                    && found.iter().all(|known| known.0 != part);
                if is_new && translator.translate(part).bounded {
                    found.push((part, Assumption::Truth(truth)));
                }
            }
        }
    }
    found
}

/// The simplest conditions that must all have the given values for this one to have its own.
pub fn conjuncts(condition: Value, truth: bool) -> Vec<(Value, bool)> {
    let is =
        |index: usize, value: bool| condition.operand(index).as_unsigned() == Some(value.into());
    let parts = match condition.opcode() {
        Some(Opcode::And) if truth => [0, 1],
        Some(Opcode::Or) if !truth => [0, 1],
        Some(Opcode::Select) if truth && is(2, false) => [0, 1],
        Some(Opcode::Select) if !truth && is(1, true) => [0, 2],
        Some(Opcode::Xor) if is(1, true) => return conjuncts(condition.operand(0), !truth),
        _ => return vec![(condition, truth)],
    };
    parts
        .into_iter()
        .flat_map(|index| conjuncts(condition.operand(index), truth))
        .collect()
}
