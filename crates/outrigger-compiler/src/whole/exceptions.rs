//! Unwinds without an unwinder, so that a panic runs destructors and can be caught, as on the host.
//!
//! A variable holds the exception in flight. Each call that may unwind is followed by a test of it, which goes to the
//! call's landing pad or else returns. Rust's landing pads all take any exception, so none needs its clauses.

use outrigger_llvm::{Block, Builder, Module, Opcode, Place, Predicate, TypeKind, Value};

use super::{add_static, definitions};
use crate::{bind, edit, names};

/// What `std` calls to start unwinding.
const RAISE: &str = "_Unwind_RaiseException";

/// Whether a declaration is for this pass to remove.
pub fn is_lowered(name: &str) -> bool {
    [RAISE, names::PERSONALITY].contains(&name)
}

pub fn lower(module: &Module) {
    let exception = add_static(module, "exception", module.context().pointer().zero());
    if let Some(raise) = module.global(RAISE) {
        bind::define(raise, |builder| {
            builder.store(raise.parameters()[0], exception);
            leave(builder);
        });
    }
    for function in definitions(module) {
        lower_function(function, exception);
    }
    for function in definitions(module) {
        function.set_personality(None);
        function.add_flag(Place::Function, "nounwind");
        function
            .instructions()
            .into_iter()
            .filter(|call| call.callee().is_some())
            .for_each(forget_promises);
        forget_promises(function);
    }
}

fn lower_function<'c>(function: Value<'c>, exception: Value<'c>) {
    let (pointer, mut exit) = (exception.ty(), None);
    let test = |builder: &Builder<'c>, unwinding: Block<'c>, normal| {
        let is_raised = builder.compare(
            Predicate::Ne,
            builder.load(pointer, exception),
            pointer.zero(),
        );
        builder
            .branch_if(is_raised, unwinding, normal)
            .set_weights(1, 2000);
    };
    for instruction in function.instructions() {
        let block = instruction.block();
        match instruction.opcode() {
            Some(Opcode::Invoke) => {
                let (builder, arguments) = (Builder::before(instruction), instruction.arguments());
                let callee = instruction.callee().expect("it is a call");
                let call = builder.call_as(instruction.called_type(), callee, &arguments);
                edit::copy_value_attributes(instruction, call, arguments.len());
                test(&builder, block.successors()[1], block.successors()[0]);
                instruction.replace(call);
            }
            Some(Opcode::Call) if may_unwind(instruction) && may_unwind(function) => {
                let exit = *exit.get_or_insert_with(|| {
                    let exit = function.add_block("unwind");
                    leave(&Builder::at_end(exit));
                    exit
                });
                let head = block.split_before(instruction.next().expect("a call ends no block"));
                head.terminator().erase();
                test(&Builder::at_end(head), exit, block);
            }
            Some(Opcode::LandingPad) => {
                let builder = Builder::before(instruction);
                let caught = builder.with_field(
                    instruction.ty().zero(),
                    0,
                    builder.load(pointer, exception),
                );
                builder.store(pointer.zero(), exception);
                instruction.replace(caught);
            }
            Some(Opcode::Resume) => {
                let builder = Builder::before(instruction);
                builder.store(builder.field(instruction.operand(0), 0), exception);
                leave(&builder);
                instruction.erase();
            }
            _ => {}
        }
    }
}

/// Of a function or a call.
fn may_unwind(value: Value) -> bool {
    let mut declared = [Some(value), value.called_function()].into_iter().flatten();
    !declared.any(|one| one.has_attribute(Place::Function, "nounwind"))
}

/// Returns a value that nobody looks at.
fn leave(builder: &Builder) {
    let result = builder.block().function().contents_type().result();
    builder.ret((result.kind() != TypeKind::Void).then(|| result.zero()));
}

/// Drops what LLVM has worked out about a function or a call, as far as this pass and those after it make it untrue.
/// The calling convention goes too, since a new call has C's.
fn forget_promises(value: Value) {
    if names::intrinsic(value).is_some() {
        return;
    }
    value.set_calling_convention(0);
    for name in ["noreturn", "memory", "speculatable"] {
        value.remove_attribute(Place::Function, name);
    }
    for name in ["noundef", "dereferenceable", "dereferenceable_or_null"] {
        value.remove_attribute(Place::Result, name);
    }
}
