//! Keeps arithmetic from shortcuts that are wrong for some numbers.

use outrigger_llvm::{Builder, Module, Opcode, Predicate, TypeKind, Value};

use crate::ir::names;
use crate::llvm_faults::constants::{any_lane, has_positive_zero, keeps_zeros_apart};
use crate::llvm_faults::hide;

pub fn guard(module: &Module) {
    for one in module.instructions() {
        match one.opcode() {
            Some(Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem) => {
                hide_dividend(module, one);
            }
            Some(Opcode::FCmp) => hide_chosen_constant(module, one),
            Some(Opcode::FSub) => hide_zero_minuend(module, one),
            _ if carries_out(one) => hide_high_sums(module, one),
            _ => {}
        }
    }
}

/// Numbers that are known to be short are divided as floats, which is off by one from 23 bits on (201186, 202753, 196418).
/// The quotient is also cut to their length, which that of the least number and -1 exceeds (203436, 204469).
fn hide_dividend<'c>(module: &Module<'c>, division: Value<'c>) {
    let (ty, divisor) = (division.ty(), division.operand(1));
    let opcode = division.opcode().expect("it is a division");
    let is_signed = matches!(opcode, Opcode::SDiv | Opcode::SRem);
    match ty.item().integer_bits() {
        // These become products.
        Some(..=32) if divisor.is_constant() => {}
        Some(..=16) if !is_signed => {}
        // The type alone says that they are short.
        Some(17..32) => {
            let (builder, word) = (Builder::before(division), module.context().integer(32));
            let wide = match ty.kind() {
                TypeKind::Vector(lanes) => word.vector(lanes),
                _ => word,
            };
            let extend = if is_signed {
                Opcode::SExt
            } else {
                Opcode::ZExt
            };
            let [dividend, divisor] =
                [division.operand(0), divisor].map(|one| builder.cast(extend, one, wide));
            let result = builder.binary(opcode, dividend, divisor);
            hide::operand(module, result, 0);
            division.replace(builder.resize(result, ty));
        }
        _ => hide::operand(module, division, 0),
    }
}

/// `if x < K || x > K { y } else { K }` gives `x` for `K`, even if it is a NaN (213029).
fn hide_chosen_constant<'c>(module: &Module<'c>, comparison: Value<'c>) {
    let Some(Predicate::One | Predicate::FUeq) = comparison.predicate() else {
        return;
    };
    for index in [0, 1] {
        let constant = comparison.operand(index);
        let is_compared = |lane| any_lane(constant, |other| other == lane);
        let chooses_it = |user: Value<'c>| {
            user.is(Opcode::Select)
                && [1, 2]
                    .iter()
                    .any(|&arm| any_lane(user.operand(arm), is_compared))
        };
        if comparison.users().into_iter().any(chooses_it) {
            hide::operand(module, comparison, index);
        }
    }
}

/// `0.0 - x` is taken for `-x` where an instruction can negate its operand, although `0.0 - 0.0` is positive.
fn hide_zero_minuend<'c>(module: &Module<'c>, difference: Value<'c>) {
    if has_positive_zero(difference.operand(0)) && keeps_zeros_apart(difference) {
        hide::operand(module, difference, 0);
    }
}

/// Whether it is a 64-bit sum or difference whose carry the code generator may use.
fn carries_out(one: Value) -> bool {
    const CHECKED: [&str; 4] = ["uadd.with.", "usub.with.", "uadd.sat.", "usub.sat."];
    let is_checked = |name: String| CHECKED.iter().any(|start| name.starts_with(start));
    let is_plain = matches!(one.opcode(), Some(Opcode::Add | Opcode::Sub));
    (is_plain || names::intrinsic(one).is_some_and(is_checked))
        && one.operand(0).ty().item().integer_bits() == Some(64)
        && (!is_plain || is_tested_for_wrap(one))
}

/// The forms in which the optimiser leaves the test: `x + y < x`, `!x < y`, `x < y` beside `x - y`, and `x == -1`.
fn is_tested_for_wrap(result: Value) -> bool {
    let is_compared = |value: Value, test: &dyn Fn(Value) -> bool| {
        let mut comparisons = value.users().into_iter().filter(|one| one.is(Opcode::ICmp));
        comparisons.any(|one| one.operands().into_iter().any(test))
    };
    let [left, right] = [result.operand(0), result.operand(1)];
    let is_among = |value: Value, numbers: [i64; 2]| {
        any_lane(value, |lane| {
            lane.as_signed().is_some_and(|lane| numbers.contains(&lane))
        })
    };
    let is_inverse_compared = |value: Value, other: Value| {
        let mut inverses = value.users().into_iter().filter(|one| one.is(Opcode::Xor));
        inverses.any(|inverse| is_compared(inverse, &|one| one == other))
    };
    let is_edge = |one: Value| is_among(one, [0, -1]);
    is_compared(result, &|one| one == left || one == right)
        || is_inverse_compared(left, right)
        || is_inverse_compared(right, left)
        || result.is(Opcode::Sub) && is_compared(left, &|one| one == right)
        || is_among(right, [1, -1])
            && (is_compared(left, &is_edge) || is_compared(result, &is_edge))
}

/// Where one operand's high half is zero, and the other's a 32-bit sum as in any product, the carry out of that sum is
/// taken for the whole one's (204362).
fn hide_high_sums<'c>(module: &Module<'c>, result: Value<'c>) {
    const DEPTH: usize = 3;
    for index in [0, 1] {
        let operand = result.operand(index);
        if !operand.is_constant() && !stays_whole(operand, DEPTH) {
            hide::high_half(module, result, index);
        }
    }
}

/// Whether the code generator has no reason to compute the high half of a 64-bit number by itself.
fn stays_whole(value: Value, depth: usize) -> bool {
    let is_only_high = |lane: Value| lane.as_unsigned().is_some_and(|bits| bits as u32 == 0);
    match value.opcode() {
        None => !any_lane(value, is_only_high),
        Some(Opcode::Phi | Opcode::Load | Opcode::ZExt) => true,
        Some(Opcode::Add | Opcode::Sub) if depth > 0 => {
            let mut operands = value.operands().into_iter();
            operands.all(|one| stays_whole(one, depth - 1))
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::super::listing;

    /// Divides two numbers of `bits` bits in the type `ty`.
    fn division(opcode: &str, extend: &str, bits: u32, ty: &str) -> String {
        let text = format!(
            "define {ty} @f(i{bits} %x, i{bits} %y) {{
               %dividend = {extend} i{bits} %x to {ty}
               %divisor = {extend} i{bits} %y to {ty}
               %result = {opcode} {ty} %dividend, %divisor
               ret {ty} %result
             }}"
        );
        listing("gfx1100", &text)
    }

    #[test]
    fn numbers_of_24_bits_are_not_divided_as_floats() {
        for code in [
            division("udiv", "zext", 24, "i32"),
            division("urem", "zext", 24, "i64"),
            division("sdiv", "sext", 24, "i32"),
            division("udiv", "bitcast", 24, "i24"),
        ] {
            assert!(code.contains("v_mul_hi_u32"), "{code}");
        }
    }

    #[test]
    fn a_quotient_may_be_longer_than_its_operands() {
        let cut = |bits: u32| move |line: &str| line.ends_with(&format!(", 0, {bits}"));
        let code = division("sdiv", "sext", 8, "i16");
        assert_eq!(
            code.lines().filter(|line| cut(8)(line)).count(),
            2,
            "{code}"
        );
        // Only a 64-bit division has carries.
        let code = division("sdiv", "sext", 32, "i64");
        assert!(code.contains("v_sub_co_ci_u32"), "{code}");
    }

    #[test]
    fn a_chosen_constant_is_not_replaced_by_a_nan() {
        let code = listing(
            "gfx1100",
            "define float @f(float %x, float %y) {
               %same = fcmp ueq float %x, 3.0
               %result = select i1 %same, float 3.0, float %y
               ret float %result
             }",
        );
        assert!(code.contains("v_cndmask_b32_e32 v0, 0x40400000"), "{code}");
    }

    #[test]
    fn a_difference_from_zero_is_no_negation() {
        let code = listing(
            "gfx1100",
            "define float @f(float %x, float %y) {
               %difference = fsub float 0.0, %x
               %result = fmul float %difference, %y
               ret float %result
             }",
        );
        assert!(code.contains("v_sub_f32"), "{code}");
    }

    #[test]
    fn only_the_carry_is_added_to_the_high_half_of_a_product() {
        for test in [
            "%both = call {i64, i1} @llvm.uadd.with.overflow.i64(i64 %product, i64 %wide)
             %sum = extractvalue {i64, i1} %both, 0
             %wraps = extractvalue {i64, i1} %both, 1",
            "%sum = add i64 %product, %wide
             %wraps = icmp ult i64 %sum, %wide",
        ] {
            let text = format!(
                "define i1 @f(i64 %x, i64 %y, i32 %z, ptr %p) {{
                   %product = mul i64 %x, %y
                   %wide = zext i32 %z to i64
                   {test}
                   store i64 %sum, ptr %p
                   ret i1 %wraps
                 }}"
            );
            let code = listing("gfx942", &text);
            let high = code.lines().find(|line| line.starts_with("v_addc_co_u32"));
            assert!(high.is_some_and(|line| line.contains("vcc, 0, ")), "{code}");
        }
    }
}
