//! Moves local variables to a stack in global memory.
//!
//! A GPU sets its own stack aside for every thread that it could hold, so that one can only be small. It keeps the
//! return addresses and the saved registers.

use outrigger_llvm::{Builder, Module, Opcode, Predicate, Value};

use super::{add_static, definitions};
use crate::ir::{bind, edit, names};

/// Twice what Linux gives `main`, since variables with separate lifetimes do not share room here.
const SIZE: u64 = 16 << 20;
const ALIGNMENT: u32 = 16;

struct Stack<'c> {
    /// It grows upwards.
    memory: Value<'c>,
    /// How many of its bytes are taken.
    used: Value<'c>,
    overflow: Value<'c>,
}

pub fn move_to_memory(module: &Module) {
    let types = module.context();
    let stack = Stack {
        memory: add_static(module, "stack", types.integer(8).array(SIZE).zero())
            .with_alignment(ALIGNMENT),
        used: add_static(module, "stack.used", types.integer(64).zero()),
        overflow: edit::new_function(module, "stack.overflow", types.void().function(&[])),
    };
    bind::define(stack.overflow, |builder| {
        // The report needs some stack itself.
        builder.store(types.integer(64).zero(), stack.used);
        let what = format!(
            "has overflowed its stack of {} MiB; keep large values on the heap",
            SIZE >> 20
        );
        super::give_up(module, builder, &what);
        builder.unreachable();
    });
    definitions(module).for_each(|function| stack.add_frame(module, function));
}

impl<'c> Stack<'c> {
    fn add_frame(&self, module: &Module<'c>, function: Value<'c>) {
        let is_marker =
            |call: &Value| names::intrinsic(*call).is_some_and(|name| name.starts_with("lifetime"));
        function
            .instructions()
            .into_iter()
            .filter(is_marker)
            .for_each(Value::erase);
        let instructions = function.instructions();
        let with = |opcode| {
            instructions
                .iter()
                .copied()
                .filter(move |one| one.is(opcode))
        };
        let (locals, returns): (Vec<_>, Vec<_>) = (
            with(Opcode::Alloca).collect(),
            with(Opcode::Return).collect(),
        );
        let Some(alignment) = locals
            .iter()
            .map(|local| local.alignment().max(ALIGNMENT))
            .max()
        else {
            return;
        };
        self.memory
            .with_alignment(self.memory.alignment().max(alignment));

        let (types, body) = (module.context(), function.blocks()[0]);
        let (word, entry) = (types.integer(64), body.split_before(instructions[0]));
        entry.terminator().erase();
        let builder = Builder::at_end(entry);
        let add = |value, bytes| builder.binary(Opcode::Add, value, word.constant(bytes));
        let before = builder.load(word, self.used);
        let start = match u64::from(alignment) {
            bytes if bytes == u64::from(ALIGNMENT) => before,
            bytes => builder.binary(
                Opcode::And,
                add(before, bytes - 1),
                word.constant(bytes.wrapping_neg()),
            ),
        };
        let (frame, mut size) = (builder.index(types.integer(8), self.memory, start), 0u64);
        for local in locals {
            let count = local
                .operand(0)
                .as_unsigned()
                .expect("Rust's locals have fixed sizes");
            size = size.next_multiple_of(local.alignment().into());
            let address = builder.offset(frame, size);
            size += count * module.size_of(local.allocated_type());
            local.replace(address);
        }
        let (end, full) = (
            add(start, size.next_multiple_of(ALIGNMENT.into())),
            function.add_block("overflow"),
        );
        builder.store(end, self.used);
        let overflows = builder.compare(Predicate::Ugt, end, word.constant(SIZE));
        builder
            .branch_if(overflows, full, body)
            .set_weights(1, 2000);
        builder.move_to(full);
        builder.call(self.overflow, &[]);
        builder.unreachable();
        for end in returns {
            Builder::before(end).store(before, self.used);
        }
    }
}
