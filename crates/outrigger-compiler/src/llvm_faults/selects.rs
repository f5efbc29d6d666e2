//! Guards against what the part that all code generators share does to a `select`.

use outrigger_llvm::{Builder, Kind, Module, Opcode, Predicate, Value};

use super::constants::{has_negative_zero, has_zero, keeps_zeros_apart};
use super::hide;

/// A choice between two loads, or two float constants, becomes one load whose address is computed from the condition.
/// Where the result is not needed, that may be `poison` and the address anything (208611).
pub fn freeze_conditions(module: &Module) {
    fn is_in_memory(value: Value) -> bool {
        match value.opcode() {
            // A value with other uses is loaded anyway.
            Some(Opcode::Load) => value.users().len() == 1,
            // Each lane may become a load of its own.
            Some(Opcode::ExtractElement | Opcode::ExtractValue) if value.users().len() == 1 => {
                value.operand(0).is(Opcode::Load)
            }
            Some(
                Opcode::Trunc
                | Opcode::ZExt
                | Opcode::SExt
                | Opcode::FpExt
                | Opcode::BitCast
                | Opcode::PtrToInt
                | Opcode::IntToPtr,
            ) => is_in_memory(value.operand(0)),
            _ => value.kind() == Kind::Float,
        }
    }
    for select in selects(module) {
        let [condition, then, otherwise] = [0, 1, 2].map(|index| select.operand(index));
        // A truncation is not even done if it is said to lose no bits, so it is frozen whatever the arms are.
        if condition.ty().integer_bits().is_some()
            && (condition.is(Opcode::Trunc) || is_in_memory(then) && is_in_memory(otherwise))
        {
            select.set_operand(0, Builder::before(select).freeze(condition));
        }
    }
}

/// For a GPU, `if x < 0.0 { x } else { 0.0 }` becomes a minimum, which keeps -0.0 (210077).
pub fn hide_zero_bounds(module: &Module) {
    for select in selects(module).filter(|&select| keeps_zeros_apart(select)) {
        let [comparison, then, otherwise] = [0, 1, 2].map(|index| select.operand(index));
        // Only a choice that gives the bound for a NaN is taken for one.
        let bound = match comparison.predicate() {
            // This is the common one, and a maximum does the same.
            Some(Predicate::Ogt)
                if then == comparison.operand(0) && !has_negative_zero(otherwise) =>
            {
                continue;
            }
            Some(Predicate::Olt | Predicate::Ogt) => otherwise,
            Some(Predicate::FUlt | Predicate::FUgt) => then,
            _ => continue,
        };
        for index in [0, 1] {
            if has_zero(bound) && has_zero(comparison.operand(index)) {
                hide::operand(module, comparison, index);
            }
        }
    }
}

fn selects<'c>(module: &Module<'c>) -> impl Iterator<Item = Value<'c>> + use<'c> {
    let instructions = module.instructions().into_iter();
    instructions.filter(|one| one.is(Opcode::Select))
}

#[cfg(test)]
mod tests {
    use super::super::listing;
    use crate::backend::{cuda, hip};

    #[test]
    fn a_tag_that_is_neither_variant_picks_no_far_address() {
        let code = listing(
            "x86_64-unknown-linux-gnu",
            "x86-64",
            "define i32 @f(ptr %p) {
               %tag = load i64, ptr %p
               %first = getelementptr i8, ptr %p, i64 8
               %a = load i32, ptr %first
               %second = getelementptr i8, ptr %p, i64 12
               %b = load i32, ptr %second
               %which = trunc nuw i64 %tag to i1
               %field = select i1 %which, i32 %b, i32 %a
               %none = icmp eq i64 %tag, -1
               %result = select i1 %none, i32 0, i32 %field
               ret i32 %result
             }",
        );
        assert!(code.contains("andl $1,"), "{code}");
    }

    #[test]
    fn only_the_right_bound_of_zero_is_one_instruction() {
        for (triple, processor, min, max) in [
            (cuda::TRIPLE, cuda::ARCH, "min.f32", "max.f32"),
            (hip::TRIPLE, "gfx1100", "v_min_f32", "v_max_f32"),
        ] {
            let bound = |predicate: &str, arms: &str| {
                let text = format!(
                    "define float @f(ptr %p) {{
                       %x = load float, ptr %p
                       %is = fcmp {predicate} float %x, 0.0
                       %result = select i1 %is, {arms}
                       ret float %result
                     }}"
                );
                listing(triple, processor, &text)
            };
            assert!(!bound("olt", "float %x, float 0.0").contains(min));
            assert!(!bound("ult", "float 0.0, float %x").contains(max));
            assert!(bound("ogt", "float %x, float 0.0").contains(max));
        }
    }
}
