//! Three ways in which Mesa's software driver would give wrong results without a word, and their remedies.

use outrigger_ir::{
    Access, Argument, Block, Builder, Half, Kernel, Memory, Op, Operator, Region, Statement, Type,
    Value,
};

use super::run::CUT_SHORT;

/// `record` is the parameter that points at the fault record.
pub fn protect(kernel: &mut Kernel, record: u32) {
    remove_fences(&mut kernel.body);
    if !kernel.has(|statement| matches!(statement, Statement::Loop(_))) {
        return;
    }
    let b = &mut Builder::extending(kernel);
    let zero = b.define(Type::U32, Op::Argument(Argument::Zero, Half::Low));
    let never = b.with(Operator::Equal, zero, 1);
    kernel.body.splice(..0, b.take());
    add_exits(&mut kernel.body, never);
    watch_rounds(kernel, b, zero, record);
}

/// The driver takes a fence for a barrier, and loses threads that meet more of them than others do. Its atomics are
/// sequentially consistent anyway.
fn remove_fences(block: &mut Block) {
    block.retain(|statement| *statement != Statement::Fence);
    block
        .iter_mut()
        .flat_map(Statement::blocks_mut)
        .for_each(remove_fences);
}

/// The driver runs a loop for eight threads at once. Up to Mesa 22.3 at least, a thread that has left it then sees the
/// values of the others' last round. An exit at the loop's start, which is never taken, keeps Mesa's optimiser from
/// using any of a round's values after the loop but through a variable, and variables are right.
fn add_exits(block: &mut Block, never: Value) {
    for statement in block {
        statement
            .blocks_mut()
            .into_iter()
            .for_each(|inner| add_exits(inner, never));
        if let Statement::Loop(body) = statement {
            body.insert(
                0,
                Statement::If(never, vec![Statement::Break], Block::new()),
            );
        }
    }
}

/// The driver ends a thread's loops after 65,535 rounds in all. From then on every loop runs only once, so one more
/// short loop tells whether that has happened. What a loop leaves behind when it is ended so is undefined, and only the
/// full count shows that it was not.
fn watch_rounds(kernel: &mut Kernel, b: &mut Builder, zero: Value, record: u32) {
    let word = Type::U32;
    // Mesa may peel a round off, so two would not do.
    let (last, rounds) = (b.with(Operator::Add, zero, 3), b.variable(word));
    b.repeat_until(|b| {
        let before = b.get(rounds);
        let after = b.with(Operator::Add, before, 1);
        b.set(rounds, after);
        b.less(last, after)
    });
    let rounds = b.get(rounds);
    let (is_whole, memory) = (
        b.with(Operator::Equal, rounds, 4),
        Memory::Region(kernel.regions.len() as u32),
    );
    let access = Access {
        memory,
        bytes: 4,
        offset: word.constant(CUT_SHORT as u64),
        allocation: word.constant(0),
    };
    let report = vec![Statement::Store(access, word.constant(1))];
    b.push(Statement::If(is_whole, Block::new(), report));
    kernel.regions.push(Region {
        parameters: vec![record],
        ..Region::default()
    });
    kernel.body.extend(b.take());
}
