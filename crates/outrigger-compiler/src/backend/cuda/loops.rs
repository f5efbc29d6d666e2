//! Shapes the innermost loops of an entry for `ptxas`: each is unrolled, and each column that it reads gets a pointer.

use outrigger_abi::direct::{Direct, LIMIT};
use outrigger_llvm::{Block, Builder, Module, On, Opcode, Predicate, Value};

use crate::analysis::address;
use crate::ir::{edit, names};

/// How far a loop is unrolled: enough to hide its loads' latency and its counting.
const MOST_ROUNDS: usize = 16;
const MOST_INSTRUCTIONS: usize = 256;
/// A loop of a fixed length is unrolled whole up to this size, so that neighbouring rounds can share wide loads.
const MOST_WHOLE_INSTRUCTIONS: usize = 1200;
const GLOBAL_MEMORY: u32 = 1;

pub fn shape(module: &Module, entry: Value, direct: &Direct) {
    let sizes: Vec<_> = direct
        .narrow
        .iter()
        .map(|&index| entry.parameters()[index])
        .collect();
    let is_loop =
        |block: &Block| block.successors().contains(block) && block.predecessors().len() == 2;
    for body in entry.blocks().into_iter().filter(is_loop) {
        let instructions = body.instructions();
        let loads: Vec<_> = instructions
            .iter()
            .filter(|one| one.is(Opcode::Load))
            .collect();
        let is_plain = |one: &Value| {
            one.callee().is_none()
                || names::intrinsic(*one).is_some_and(|name| !name.starts_with("nvvm.barrier"))
        };
        let rounds = (MOST_INSTRUCTIONS / instructions.len()).min(MOST_ROUNDS);
        // Otherwise the number of rounds is unknown, and each would keep its test.
        let is_counted = body.phis().into_iter().any(|phi| {
            let is_step = |next: &Value| {
                next.is(Opcode::Add) && next.operand(0) == phi && next.operand(1).is_constant()
            };
            phi.operands().iter().any(is_step)
        });
        let all =
            fixed_rounds(body).filter(|all| all * instructions.len() <= MOST_WHOLE_INSTRUCTIONS);
        let rounds = all.unwrap_or(1 << rounds.max(1).ilog2());
        if is_counted && !loads.is_empty() && rounds > 1 && instructions.iter().all(is_plain) {
            body.terminator().unroll(rounds as u32);
        }
        for &load in loads {
            step_down_column(module, load, &sizes);
        }
    }
}

/// The rounds of a loop that counts from 0 up to a small constant.
fn fixed_rounds(body: Block) -> Option<usize> {
    const MOST: u64 = 32;
    let test = body
        .terminator()
        .condition()
        .filter(|test| test.predicate() == Some(Predicate::Eq))?;
    let (next, end) = (
        test.operand(0),
        test.operand(1).as_unsigned().filter(|&end| end <= MOST)?,
    );
    let counts = next.is(Opcode::Add)
        && next.operand(1).as_unsigned() == Some(1)
        && body.phis().contains(&next.operand(0))
        && next
            .operand(0)
            .operands()
            .iter()
            .any(|start| start.as_unsigned() == Some(0));
    counts.then_some(end as usize)
}

/// Turns `array[counter * width]` into a pointer that one instruction advances. Left to itself, LLVM keeps a 64-bit
/// offset for each unrolled round, which takes four. `sizes` are the parameters that fit an `i32`.
fn step_down_column<'c>(module: &Module<'c>, load: Value<'c>, sizes: &[Value<'c>]) -> Option<()> {
    let (body, element, types) = (load.block(), load.operand(0), module.context());
    let is_invariant =
        |value: Value| value.opcode().is_none() || value.is_constant() || value.block() != body;
    let array = address::origin(element);
    let position = body
        .function()
        .parameters()
        .iter()
        .position(|&one| one == array)?;
    let is_constant = ["noalias", "readonly"]
        .map(|name| body.function().has_attribute(On::Parameter(position), name));
    let &[base, index] = &element.operands()[..] else {
        return None;
    };
    (element.is(Opcode::GetElementPtr)
        && is_constant == [true; 2]
        && is_invariant(base)
        && index.is(Opcode::Mul))
    .then_some(())?;

    let (counter, width) = [(0, 1), (1, 0)]
        .map(|(a, b)| (index.operand(a), index.operand(b)))
        .into_iter()
        .find(|pair| {
            pair.0.is(Opcode::Phi)
                && pair.0.block() == body
                && pair.1.is(Opcode::ZExt)
                && is_invariant(pair.1)
                && sizes.contains(&pair.1.operand(0))
        })?;
    let (next, (start, before)) = match counter.incoming()[..] {
        [(next, from), first] | [first, (next, from)] if from == body => (next, first),
        _ => return None,
    };
    let step = (next.is(Opcode::Add) && next.operand(0) == counter)
        .then(|| next.operand(1).as_unsigned())??;
    let bytes = step
        .checked_mul(module.size_of(element.indexed_type()))
        .filter(|&bytes| bytes < LIMIT)?;
    let half = types.integer(32);

    let (builder, global) = (
        Builder::before(before.terminator()),
        types.pointer_in(GLOBAL_MEMORY),
    );
    let first = builder.index(
        element.indexed_type(),
        base,
        builder.binary(Opcode::Mul, start, width),
    );
    let first = builder.cast(Opcode::AddrSpaceCast, first, global);
    let pointer = Builder::before(body.instructions()[0]).phi(global);
    let advance = edit::declare(
        module,
        "outrigger_gpu_advance",
        global.function(&[global, half, half]),
        &[],
    );
    let advanced = Builder::before(body.terminator())
        .call(advance, &[pointer, width.operand(0), half.constant(bytes)]);
    pointer.add_incoming(first, before);
    pointer.add_incoming(advanced, body);
    load.set_operand(0, pointer);
    load.set_metadata("invariant.load", &[]);
    Some(())
}
