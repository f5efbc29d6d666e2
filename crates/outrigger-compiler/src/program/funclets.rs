//! Turns the funclets of Microsoft's exceptions into landing pads, which is all that the passes know.
//!
//! A funclet is a cleanup or a handler that starts at a *pad*. Each pad's block becomes an ordinary one, and each
//! `invoke` gets a landing pad that leads there. Rust's handlers take any exception, so the first of several will do.
//!
//! The phis keep their entries for the edges that are gone. The importer copies only those of edges that exist.

use std::collections::HashSet;

use outrigger_llvm::{Block, Builder, Module, Opcode, Type, Value};

use crate::ir::{edit, names};

const PERSONALITY: &str = "__CxxFrameHandler3";

pub fn to_landing_pads<'c>(module: &Module<'c>, function: Value<'c>) {
    if function
        .personality()
        .is_none_or(|one| one.name() != PERSONALITY)
    {
        return;
    }
    function.set_personality(None);
    let context = module.context();
    let ty = context
        .record(&[context.pointer().zero(), context.integer(32).zero()])
        .ty();
    let exception = Builder::at_start(function).alloca(ty);
    let instructions = function.instructions();
    // Where an exception would leave a cleanup, Windows ends the process. Other targets have code for that.
    let fatal = HashSet::<_>::from_iter(
        instructions
            .iter()
            .copied()
            .filter(|&one| leaves_cleanup(one)),
    );
    let terminate = function.add_block("");
    let builder = Builder::at_end(terminate);
    let signature = context.void().function(&[]);
    builder.call(
        edit::declare(
            module,
            names::PANIC_IN_CLEANUP,
            signature,
            &[("noreturn", 0)],
        ),
        &[],
    );
    builder.unreachable();

    let exits = instructions.iter().filter_map(|&one| {
        let to = match one.opcode()? {
            Opcode::CleanupReturn if fatal.contains(&one) => Some(terminate),
            Opcode::CleanupReturn | Opcode::CatchReturn => one.block().successors().pop(),
            Opcode::CatchSwitch => {
                let mut targets = one.block().successors().into_iter();
                targets.find(|&block| pad_of(block).is(Opcode::CatchPad))
            }
            _ => return None,
        };
        Some((one, to))
    });
    for (exit, to) in Vec::from_iter(exits) {
        let builder = Builder::before(exit);
        match to {
            Some(to) => _ = builder.branch(to),
            None => builder.resume(builder.load(ty, exception)),
        }
        remove(exit);
    }
    let is_pad = |one: &&Value| one.is(Opcode::CleanupPad) || one.is(Opcode::CatchPad);
    for pad in function.instructions().iter().filter(is_pad) {
        // A handler is given the exception in a local, and a kernel's exceptions have no object.
        for local in pad
            .operands()
            .into_iter()
            .filter(|one| one.is(Opcode::Alloca))
        {
            Builder::before(*pad).store(context.pointer().zero(), local);
        }
        remove(*pad);
    }
    for call in function.instructions() {
        let is_fatal = fatal.contains(&call);
        if call.is(Opcode::Invoke) {
            let (from, old) = (call.block(), call.block().successors()[1]);
            let to = if is_fatal { terminate } else { old };
            from.redirect(old, land(call, to, ty, exception));
        } else if is_fatal && call.is(Opcode::Call) {
            invoke(call, land(call, terminate, ty, exception));
        }
    }
}

/// Adds a landing pad for a call, which keeps the exception and goes on to a block.
fn land<'c>(call: Value<'c>, to: Block<'c>, ty: Type<'c>, exception: Value<'c>) -> Block<'c> {
    let landing = to.function().add_block("");
    let builder = Builder::at_end(landing);
    builder.set_location(call.location());
    builder.store(builder.landing_pad(ty), exception);
    builder.branch(to);
    for phi in to.phis() {
        if let Some((value, _)) = phi.incoming().into_iter().find(|one| one.1 == call.block()) {
            phi.add_incoming(value, landing);
        }
    }
    landing
}

/// Has a call unwind to a landing pad.
fn invoke<'c>(call: Value<'c>, landing: Block<'c>) {
    let (rest, arguments) = (call.block(), call.arguments());
    let jump = rest.split_before(call).terminator();
    let (builder, callee) = (Builder::before(jump), call.callee().expect("it is a call"));
    builder.set_location(call.location());
    let new = builder.invoke(call.called_type(), callee, &arguments, [rest, landing]);
    edit::copy_value_attributes(call, new, arguments.len());
    jump.erase();
    call.replace(new);
}

/// Erases a part of a funclet. The importer copies no call's mention of its pad, but for an intrinsic's hint.
fn remove(part: Value) {
    if edit::is_value(part) {
        let mut users = part.users();
        users.retain(|&user| names::intrinsic(user).is_some_and(|name| name == "assume"));
        users.into_iter().for_each(Value::erase);
        part.replace_uses(part.ty().zero());
    }
    part.erase();
}

fn pad_of(block: Block) -> Value {
    block.instructions()[block.phis().len()]
}

/// The pad of the funclet that a pad lies in, or else a constant.
fn parent(pad: Value) -> Value {
    match pad.is(Opcode::CatchSwitch) {
        true => pad.operand(0),
        false => pad.operands().pop().expect("a pad has a parent"),
    }
}

/// Whether an instruction can unwind out of a cleanup that is running.
fn leaves_cleanup(instruction: Value) -> bool {
    let funclet = match instruction.opcode() {
        Some(Opcode::CleanupReturn) => Some(parent(instruction.operand(0))),
        Some(Opcode::Call | Opcode::Invoke) if can_unwind(instruction) => {
            let mut operands = instruction.operands().into_iter();
            operands.find(|one| one.is(Opcode::CleanupPad))
        }
        _ => None,
    };
    funclet
        .filter(|pad| pad.is(Opcode::CleanupPad))
        .is_some_and(|funclet| {
            let target =
                (!instruction.is(Opcode::Call)).then(|| instruction.block().successors().pop());
            target
                .flatten()
                .is_none_or(|block| parent(pad_of(block)) != funclet)
        })
}

/// A kernel's panic returns even from a function that says it never unwinds, but then runs no cleanup anyway.
fn can_unwind(call: Value) -> bool {
    edit::may_unwind(call) && call.callee().and_then(Value::assembly).is_none()
}
