//! Keeps a value that one branch gives to a phi from reaching it by other ways.
//!
//! StructurizeCFG hoists such a value out of its block if it costs nothing, and hands it on as if the block were the
//! `else` of a plain `if` (183792). No option stops it, so wherever that may be untrue the value gets a cost.

use outrigger_llvm::{Block, Builder, Kind, Module, Opcode, Predicate, TypeKind, Value};

use crate::ir::names;
use crate::llvm_faults::hide;

pub fn guard(module: &Module) {
    for phi in module.instructions() {
        if !phi.is(Opcode::Phi) {
            continue;
        }
        for (index, (value, from)) in phi.incoming().into_iter().enumerate() {
            if from.successors().len() == 1
                && may_be_free(value, from)
                && !is_plain_arm(from, phi.block())
            {
                let builder = Builder::before(from.terminator());
                let zero = hide::zero(module, &builder);
                let always = builder.compare(Predicate::Eq, zero, zero.ty().zero());
                phi.set_operand(index, builder.select(always, value, value.ty().zero()));
            }
        }
    }
}

/// Whether a block is an arm of an `if` that has nothing else between its test and `end`.
fn is_plain_arm(arm: Block, end: Block) -> bool {
    let ([test], [first, second]) = (&arm.predecessors()[..], &end.predecessors()[..]) else {
        return false;
    };
    let other = if *first == arm { second } else { first };
    test.terminator().is(Opcode::Branch)
        && (other == test || other.predecessors() == [*test] && other.successors() == [end])
}

/// Earlier passes of the code generator sink such values into the block. They also take parameters, loads and vectors
/// apart, by instructions that are free.
fn may_be_free(value: Value, from: Block) -> bool {
    match value.opcode() {
        _ if value.is_constant() => false,
        _ if matches!(value.ty().kind(), TypeKind::Vector(_)) => true,
        Some(Opcode::Load) => value.block() != from,
        Some(Opcode::Call) => names::intrinsic(value).is_some_and(|name| name.starts_with("fabs.")),
        Some(
            Opcode::Trunc
            | Opcode::ZExt
            | Opcode::SExt
            | Opcode::FpExt
            | Opcode::BitCast
            | Opcode::PtrToInt
            | Opcode::PtrToAddr
            | Opcode::IntToPtr
            | Opcode::AddrSpaceCast
            | Opcode::GetElementPtr
            | Opcode::ExtractElement
            | Opcode::ExtractValue
            | Opcode::InsertValue
            | Opcode::Freeze
            | Opcode::FNeg,
        ) => true,
        _ => value.kind() == Kind::Parameter,
    }
}

#[cfg(test)]
mod tests {
    use outrigger_llvm::{Context, Machine};

    use super::*;
    use crate::backend::hip;

    #[test]
    fn a_block_with_two_ways_in_gives_its_own_value() {
        crate::llvm_faults::testing::load_llvm();
        let context = Context::new();
        let module = context.read_text(
            "define i32 @f(i1 %first, i1 %second, i32 %x, i64 %y, ptr %p) {
             start:
               br i1 %first, label %work, label %shared
             work:
               %sum = add i32 %x, 1
               br label %test
             test:
               br i1 %second, label %end, label %shared
             shared:
               store volatile i32 2, ptr %p
               %low = trunc i64 %y to i32
               br label %end
             end:
               %result = phi i32 [%sum, %test], [%low, %shared]
               ret i32 %result
             }
             define i32 @user(ptr %p) {
               %result = call i32 @f(i1 true, i1 false, i32 11, i64 22, ptr %p)
               ret i32 %result
             }",
        );
        let module = module.unwrap();
        let machine = Machine::new(hip::TRIPLE, "gfx1100", "").unwrap();
        machine.adopt(&module);
        guard(&module);
        module
            .run_passes("function(structurizecfg)", Some(&machine))
            .unwrap();
        // With the hidden zeros shown, the call folds to its result.
        for call in module.instructions() {
            if call
                .callee()
                .is_some_and(|callee| callee.kind() == Kind::Assembly)
            {
                call.replace(call.operand(0));
            }
        }
        crate::ir::edit::mark_inline(module.global("f").unwrap());
        crate::ir::edit::inline_marked(&module).unwrap();
        let text = module.to_string();
        assert!(text.contains("ret i32 22"), "{text}");
    }
}
