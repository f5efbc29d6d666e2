//! Four ways in which Mesa's software driver would give wrong results without a word, and their remedies.

use std::collections::HashMap;

use crate::status::Status;
use crate::{
    Argument, Block, Builder, Half, Index, Kernel, Op, Operator, Statement, Type, Value, Variable,
    walk,
};

/// `record` is the parameter that points at the fault record. A kernel whose loops were cut short sets the word
/// that lies `flag` bytes behind that.
pub fn protect(kernel: &mut Kernel, record: u32, flag: u64) {
    remove_fences(&mut kernel.body);
    let b = &mut Builder::extending(kernel);
    let zero = hide_zero(&mut kernel.body, b);

    kernel.body.splice(..0, b.take());
    if kernel.has(|statement| matches!(statement, Statement::Loop(_))) {
        let reads = count_reads(&kernel.body);
        add_exits(&mut kernel.body, b, zero, &reads);
        watch_rounds(kernel, b, zero, record, flag);
    }
}

/// If arguments alone decide some branch, lavapipe 22.3 compiles a kernel again with the value of its first argument.
/// That is [`Argument::Zero`], and all that hides behind it would be folded. So a bit that no group's index has joins it.
fn hide_zero(body: &mut Block, b: &mut Builder) -> Value {
    fn replace(block: &mut Block, zero: Value) {
        for statement in block {
            if let Statement::Let(_, op @ Op::Argument(Argument::Zero, _)) = statement {
                *op = Op::Apply(Operator::Or, vec![zero, zero]);
            }
            for inner in statement.blocks_mut() {
                replace(inner, zero);
            }
        }
    }
    let [zero, group] = [
        Op::Argument(Argument::Zero, Half::Low),
        Op::Index(Index::Group(0)),
    ]
    .map(|op| b.define(Type::U32, op));
    let unset = b.with(Operator::Shr, group, 31);
    let zero = b.or(zero, unset);
    replace(body, zero);
    zero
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
/// values of the others' last round. An exit at the loop's start, which Mesa's optimiser cannot rule out, keeps it from
/// using any of a round's values after the loop but through a variable, and variables are right.
fn add_exits(block: &mut Block, b: &mut Builder, zero: Value, reads: &Reads) {
    for mut statement in std::mem::take(block) {
        for inner in statement.blocks_mut() {
            add_exits(inner, b, zero, reads);
        }
        if let Statement::Loop(body) = &mut statement {
            let (done, own_reads) = (b.variable(Type::Bool), count_reads(body));
            let is_own = |variable: Variable| {
                own_reads.get(&variable) == reads.get(&variable)
                    && block
                        .iter()
                        .any(|one| matches!(one, Statement::Set(set, _) if *set == variable))
            };
            defer_last_exit(body, done, is_own);
            // Each loop has a test of its own, since Mesa knows the outcome of those around it.
            let never = b.with(Operator::Equal, zero, u64::from(done.1) + 1);
            b.set(done, never);
            block.extend(b.take());
            let is_done = b.get(done);
            b.when(is_done, |b| b.push(Statement::Break));
            body.splice(..0, b.take());
        }
        block.push(statement);
    }
}

/// Each exit slows every round. So one at a loop's end only sets `done`, if all that follows it is assignments to the
/// loop's own variables: those that are set before it and read only inside.
fn defer_last_exit(body: &mut Block, done: Variable, is_own: impl Fn(Variable) -> bool) {
    let is_for_next_round =
        |one: &Statement| matches!(one, Statement::Set(variable, _) if is_own(*variable));
    if let Some(Statement::If(_, then, otherwise)) =
        body.iter_mut().rfind(|one| !is_for_next_round(one))
    {
        for last in [then.last_mut(), otherwise.last_mut()]
            .into_iter()
            .flatten()
        {
            if *last == Statement::Break {
                *last = Statement::Set(done, Type::Bool.constant(1));
            }
        }
    }
}

type Reads = HashMap<Variable, usize>;

fn count_reads(block: &Block) -> Reads {
    let mut reads = Reads::new();
    walk(block, |statement| {
        if let Statement::Let(_, Op::Get(variable)) = statement {
            *reads.entry(*variable).or_default() += 1;
        }
    });
    reads
}

/// The driver ends a thread's loops after 65,535 rounds in all. From then on every loop runs only once, so one more
/// short loop tells whether that has happened. What a loop leaves behind when it is ended so is undefined, and only the
/// full count shows that it was not.
fn watch_rounds(kernel: &mut Kernel, b: &mut Builder, zero: Value, record: u32, flag: u64) {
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
    let is_whole = b.with(Operator::Equal, rounds, 4);
    let access = Status::of(kernel, b, record).word(b, flag as i32);
    let report = vec![Statement::Store(access, word.constant(1))];
    b.push(Statement::If(is_whole, Block::new(), report));
    kernel.body.extend(b.take());
}
