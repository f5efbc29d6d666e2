//! Finds the checks that a guard can prove.

use std::collections::HashSet;

use outrigger_llvm::{Block, Module, Opcode, Value};

use super::formulas::Translator;
use super::{Assumption, Assumptions};
use crate::analysis::flow::postorder;
use crate::ir::names;

pub fn provable<'c>(
    module: &Module<'c>,
    item: Value<'c>,
    translator: &mut Translator<'c>,
) -> Assumptions<'c> {
    let order = postorder(item.blocks()[0], Block::successors);
    let mut doomed: HashSet<Block> = module
        .global(names::FAULT)
        .into_iter()
        .flat_map(Value::calls)
        .map(Value::block)
        .collect();
    for &block in &order {
        let successors = block.successors();
        if !successors.is_empty() && successors.iter().all(|next| doomed.contains(next)) {
            doomed.insert(block);
        }
    }

    let mut found = Assumptions::new();
    for block in order.into_iter().rev() {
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
