//! Makes a block's own code mean what it does on the host, where it runs once.
//!
//! Every thread repeats what is pure or only reads. The first thread alone runs what has an effect, and passes its
//! result to the others through a local. A thread that faults raises its loop's flag, which all read after the loop.

use std::collections::HashMap;

use outrigger_llvm::{Builder, Module, Predicate, TypeKind, Value};

use super::accesses::{Access, Actor, Location, Memory, has_effect};
use crate::ir::markers::{Marker, ThreadLoop};

/// Who runs what.
#[derive(Default)]
pub struct Roles<'c> {
    /// What each instruction touches.
    pub steps: HashMap<Value<'c>, Vec<Access<'c>>>,
    /// The flag of each thread loop that can fault.
    pub flags: HashMap<Value<'c>, Value<'c>>,
    /// The first instruction of each run that is the leader's, and the last.
    led: Vec<(Value<'c>, Value<'c>)>,
}

pub fn assign<'c>(module: &Module<'c>, variant: Value<'c>, memory: &Memory<'c>) -> Roles<'c> {
    let mut roles = Roles::default();
    for instruction in variant.instructions() {
        if let Some(threads) = ThreadLoop::of(instruction) {
            roles
                .steps
                .insert(instruction, memory.touched_by_threads(&threads));
            roles.watch_for_faults(module, &threads);
        } else if has_effect(instruction) {
            roles.steps.insert(
                instruction,
                memory.touched_by_block(instruction, Actor::Leader),
            );
            roles.lead(module, instruction);
        } else {
            roles.steps.insert(
                instruction,
                memory.touched_by_block(instruction, Actor::Anyone),
            );
        }
    }
    roles
}

/// Has the other threads skip what is the leader's.
pub fn guard<'c>(module: &Module<'c>, roles: &Roles<'c>) {
    for &(first, last) in &roles.led {
        let (rest, after) = (first.block(), last.next().expect("a terminator follows"));
        let (head, led) = (rest.split_before(first), rest.split_before(after));
        let (jump, builder) = (head.terminator(), Builder::before(head.terminator()));
        let thread = Marker::Thread.call(module, &builder, &[]);
        builder.branch_if(
            builder.compare(Predicate::Eq, thread, thread.ty().zero()),
            led,
            rest,
        );
        jump.erase();
    }
}

impl<'c> Roles<'c> {
    fn touch(&mut self, instruction: Value<'c>, local: Value<'c>, actor: Actor<'c>, writes: bool) {
        self.steps.entry(instruction).or_default().push(Access {
            location: Location::Local(local, false),
            actor,
            writes,
        });
    }

    fn watch_for_faults(&mut self, module: &Module<'c>, threads: &ThreadLoop<'c>) {
        let (call, word) = (threads.call, module.context().integer(32));
        if !threads.can_fault() {
            return call.replace_uses(call.ty().zero());
        }
        let start = Builder::at_start(call.block().function());
        let flag = start.alloca(word);
        let lower = start.store(word.zero(), flag);
        self.touch(lower, flag, Actor::Leader, true);
        self.led.push((lower, lower));
        self.touch(call, flag, Actor::Anyone, true);
        self.flags.insert(call, flag);

        let builder = Builder::after(call);
        let raised = builder.load(word, flag);
        self.touch(raised, flag, Actor::Anyone, false);
        call.replace_uses(builder.compare(Predicate::Ne, raised, word.zero()));
    }

    fn lead(&mut self, module: &Module<'c>, instruction: Value<'c>) {
        let users = instruction.users();
        let (builder, mut sent) = (Builder::after(instruction), Vec::new());
        let after = instruction.next().expect("a terminator follows");
        if !users.is_empty() {
            send(module, &builder, instruction, &mut sent);
        }
        self.led.push((
            instruction,
            after.previous().expect("the instruction is before it"),
        ));
        if users.is_empty() {
            return;
        }
        let mut loads = Vec::new();
        for local in sent {
            loads.push(builder.load(local.allocated_type(), local));
            self.touch(instruction, local, Actor::Leader, true);
            self.touch(loads[loads.len() - 1], local, Actor::Anyone, false);
        }
        let result = receive(&builder, instruction.ty(), &mut loads.into_iter());
        for user in users {
            user.replace_operand(instruction, result);
        }
    }
}

/// Stores each scalar of a value in a new local.
fn send<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    value: Value<'c>,
    locals: &mut Vec<Value<'c>>,
) {
    if let Some(fields) = fields_of(value.ty()) {
        return (0..fields.len() as u32)
            .for_each(|index| send(module, builder, builder.field(value, index), locals));
    }
    let is_narrow = value.ty().integer_bits().is_some_and(|bits| bits < 32);
    let value = if is_narrow {
        builder.resize(value, module.context().integer(32))
    } else {
        value
    };
    let local = Builder::at_start(builder.block().function()).alloca(value.ty());
    builder.store(value, local);
    locals.push(local);
}

/// Puts together what [`send`] has taken apart.
fn receive<'c>(
    builder: &Builder<'c>,
    ty: outrigger_llvm::Type<'c>,
    scalars: &mut impl Iterator<Item = Value<'c>>,
) -> Value<'c> {
    if let Some(fields) = fields_of(ty) {
        return (0..)
            .zip(fields)
            .fold(ty.poison(), |whole, (index, field)| {
                builder.with_field(whole, index, receive(builder, field, scalars))
            });
    }
    let scalar = scalars.next().expect("each scalar was sent");
    if scalar.ty() == ty {
        scalar
    } else {
        builder.resize(scalar, ty)
    }
}

fn fields_of(ty: outrigger_llvm::Type) -> Option<Vec<outrigger_llvm::Type>> {
    match ty.kind() {
        TypeKind::Struct => Some(ty.fields()),
        TypeKind::Array(length) => Some(vec![ty.item(); length as usize]),
        _ => None,
    }
}
