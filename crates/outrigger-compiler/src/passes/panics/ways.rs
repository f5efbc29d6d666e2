//! Takes apart the panics that LLVM has merged, so that each message is constant again.
//!
//! It merges those that run the same destructors, and then chooses the text and the arguments by phis or selects.

use std::collections::HashMap;

use outrigger_llvm::{Block, Builder, Opcode, Value};

use crate::ir::{edit, names};

/// How many merges may lie behind one another.
const DEEPEST: usize = 8;
/// The most instructions that are copied into each way.
const LONGEST: usize = 64;

/// Code that ends with a branch to the place where it meets others.
struct Way<'c> {
    end: Block<'c>,
    /// What stands for each value of the common code.
    values: HashMap<Value<'c>, Value<'c>>,
}

/// Gives `describe` an instruction and the call's arguments on each way to a panic, and joins its results at the call.
pub fn describe_each<'c>(
    call: Value<'c>,
    describe: &mut impl FnMut(Value<'c>, &[Value<'c>]) -> Vec<Value<'c>>,
) -> Vec<Value<'c>> {
    describe_at(call, &call.arguments(), 0, describe)
}

fn describe_at<'c>(
    at: Value<'c>,
    arguments: &[Value<'c>],
    depth: usize,
    describe: &mut impl FnMut(Value<'c>, &[Value<'c>]) -> Vec<Value<'c>>,
) -> Vec<Value<'c>> {
    let Some(mut ways) = (depth < DEEPEST).then(|| fork(at, arguments)).flatten() else {
        return describe(at, arguments);
    };
    let (block, common) = (at.block(), before(at));
    let join = |values: Vec<Value<'c>>, ways: &[Way<'c>]| {
        let phi = Builder::before(block.instructions()[0]).phi(values[0].ty());
        for (value, way) in values.into_iter().zip(ways) {
            phi.add_incoming(value, way.end);
        }
        phi
    };
    for way in &mut ways {
        way.copy(&common);
    }
    let merge = |value| join(ways.iter().map(|way| way.value(value)).collect(), &ways);
    // As phis, the arguments stay up to date while the ways are taken apart in turn.
    let arguments = Vec::from_iter(arguments.iter().copied().map(merge));
    let results = common.iter().copied().filter(|&one| edit::is_value(one));
    for (old, new) in Vec::from_iter(results.map(|old| (old, merge(old)))) {
        old.replace_uses(new);
    }
    common.into_iter().for_each(Value::erase);

    let descriptions = Vec::from_iter(ways.iter().enumerate().map(|(index, way)| {
        let own = Vec::from_iter(arguments.iter().map(|phi| phi.operand(index)));
        describe_at(way.end.terminator(), &own, depth + 1, describe)
    }));
    let part = |index: usize| join(descriptions.iter().map(|one| one[index]).collect(), &ways);
    (0..descriptions[0].len()).map(part).collect()
}

/// The ways to an instruction's block, if an address in its message depends on which is taken.
fn fork<'c>(at: Value<'c>, arguments: &[Value<'c>]) -> Option<Vec<Way<'c>>> {
    let (block, mut common) = (at.block(), before(at));
    common.retain(|one| !one.is(Opcode::Phi));
    let can_copy = |one: &Value| {
        !one.is(Opcode::LandingPad)
            && !one.is(Opcode::Alloca)
            && (one.callee().is_none() || names::intrinsic(*one).is_some())
    };
    if common.len() > LONGEST || !common.iter().all(can_copy) {
        return None;
    }
    // The last is the location, which need not be constant.
    let (_, message) = arguments.split_last()?;
    let mut used = Vec::from_iter(common.iter().flat_map(|one| one.operands()));
    used.extend(message);
    let mut addresses = used.iter().filter(|value| value.ty().is_pointer());
    if block
        .phis()
        .iter()
        .any(|phi| phi.ty().is_pointer() && used.contains(phi))
    {
        return Some(edges(block));
    }
    let condition = addresses.find(|value| value.is(Opcode::Select))?.operand(0);
    let later = common
        .iter()
        .position(|&one| one == condition)
        .map_or(0, |position| position + 1);
    let head = block.split_before(common.get(later).copied().unwrap_or(at));
    used.extend(arguments.last());
    Some(branches(head, condition, &used))
}

/// One way for each predecessor.
fn edges<'c>(block: Block<'c>) -> Vec<Way<'c>> {
    let (mut ways, mut seen) = (Vec::new(), Vec::new());
    for from in block.predecessors() {
        if seen.contains(&from) {
            continue;
        }
        seen.push(from);
        let mut values = HashMap::new();
        for phi in block.phis() {
            let own = phi.incoming().into_iter().filter(|one| one.1 == from);
            values.extend(own.map(|one| (phi, one.0)));
        }
        let mut end = from;
        if from.successors().len() > 1 {
            end = way_to(block);
            from.redirect(block, end);
        }
        ways.push(Way { end, values });
    }
    ways
}

/// Has a block branch on a condition, and gives both ways. Each knows the outcome of the selects among some values.
fn branches<'c>(head: Block<'c>, condition: Value<'c>, used: &[Value<'c>]) -> Vec<Way<'c>> {
    let (jump, block) = (head.terminator(), head.successors()[0]);
    let is_decided = |value: &&Value| value.is(Opcode::Select) && value.operand(0) == condition;
    let selects = used.iter().filter(is_decided);
    let ways = [1, 2].map(|arm| Way {
        end: way_to(block),
        values: selects
            .clone()
            .map(|&one| (one, one.operand(arm)))
            .collect(),
    });
    let builder = Builder::before(jump);
    builder.branch_if(builder.freeze(condition), ways[0].end, ways[1].end);
    jump.erase();
    ways.into()
}

fn way_to(block: Block) -> Block {
    let way = block.function().add_block("");
    Builder::at_end(way).branch(block);
    way
}

fn before(at: Value) -> Vec<Value> {
    let instructions = at.block().instructions().into_iter();
    instructions.take_while(|&one| one != at).collect()
}

impl<'c> Way<'c> {
    fn copy(&mut self, common: &[Value<'c>]) {
        let builder = Builder::before(self.end.terminator());
        for &instruction in common.iter().filter(|one| !one.is(Opcode::Phi)) {
            let own = match self.values.get(&instruction) {
                // It is a select, whose arm may be part of the common code too.
                Some(&arm) => self.value(arm),
                None => {
                    let copy = builder.copy(instruction);
                    for (index, operand) in instruction.operands().into_iter().enumerate() {
                        copy.set_operand(index, self.value(operand));
                    }
                    copy
                }
            };
            self.values.insert(instruction, own);
        }
    }

    fn value(&self, common: Value<'c>) -> Value<'c> {
        self.values.get(&common).copied().unwrap_or(common)
    }
}
