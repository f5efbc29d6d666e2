//! Guards against the code generator for Arm.
//!
//! It makes `fminnm` and `fmaxnm` of comparisons. Those put -0 below 0, and give a NaN if either operand is a signalling one.

use std::collections::HashSet;

use outrigger_llvm::{FastMath, Module, Opcode, Value};

use super::hide;

pub fn guard(module: &Module) {
    let mut joined = HashSet::new();
    for comparison in module.instructions() {
        let Some(is_less) = direction(comparison) else {
            continue;
        };
        let has_user = |test: fn(Value) -> bool| comparison.users().into_iter().any(test);
        let (is_joined, chooses) = (has_user(joins), has_user(chooses_float));
        for index in [0, 1] {
            let operand = comparison.operand(index);
            // `if x < 0.0 { x } else { 0.0 }` becomes a minimum (210077).
            let is_bound =
                chooses && operand.is_constant() && may_become_extreme(comparison, index);
            // `a >= c || b >= c` becomes `a.max(b) >= c` (223089).
            let role = (comparison.block(), operand, is_less == (index == 0));
            if is_bound || is_joined && !joined.insert(role) {
                hide::operand(module, comparison, index);
            }
        }
    }
}

/// For an exact `<`, `<=`, `>` or `>=` of floats, or its negation, whether it is one of the first two.
fn direction(comparison: Value) -> Option<bool> {
    const GREATER: u32 = 2;
    const LESS: u32 = 4;
    const UNORDERED: u32 = 8;
    if !comparison.is(Opcode::FCmp) || comparison.fast_math()?.allows(FastMath::CONTRACT) {
        return None;
    }
    let bits = comparison.predicate()? as u32;
    let ordered = if bits & UNORDERED == 0 { bits } else { !bits };
    match ordered & (GREATER | LESS) {
        GREATER => Some(false),
        LESS => Some(true),
        _ => None,
    }
}

fn joins(user: Value) -> bool {
    user.ty().item().integer_bits() == Some(1)
}

fn chooses_float(user: Value) -> bool {
    user.is(Opcode::Select) && user.fast_math().is_some()
}

/// Whether a choice by the comparison is between a constant and what was compared with one, maybe in another width.
fn may_become_extreme(comparison: Value, constant: usize) -> bool {
    let compared = comparison.operand(1 - constant);
    let is_compared = |arm: Value| {
        let is_resized = matches!(arm.opcode(), Some(Opcode::FpExt | Opcode::FpTrunc));
        arm == compared || is_resized && arm.operand(0) == compared
    };
    let mut choices = comparison.users();
    choices.retain(|&user| chooses_float(user));
    choices.into_iter().any(|choice| {
        let [then, otherwise] = [1, 2].map(|index| choice.operand(index));
        then.is_constant() && is_compared(otherwise) || otherwise.is_constant() && is_compared(then)
    })
}

#[cfg(test)]
mod tests {
    fn has_extreme(body: &str) -> bool {
        let text = format!("define float @f(float %x, float %y, float %z) {{ {body} }}");
        let code = super::super::listing("aarch64-unknown-linux-gnu", "generic", &text);
        code.contains("fmin") || code.contains("fmax")
    }

    #[test]
    fn only_fast_math_makes_an_extreme_of_a_choice() {
        let bound = |flags: &str, bound: &str| {
            has_extreme(&format!(
                "%is = fcmp {flags} olt float %x, {bound}
                 %result = select {flags} i1 %is, float %x, float {bound}
                 ret float %result"
            ))
        };
        assert!(!bound("", "0.0") && !bound("", "2.0") && bound("fast", "0.0"));
    }

    #[test]
    fn two_comparisons_with_one_value_stay_two() {
        assert!(!has_extreme(
            "%first = fcmp oge float %x, %z
             %second = fcmp ole float %z, %y
             %either = or i1 %first, %second
             %result = uitofp i1 %either to float
             ret float %result"
        ));
    }
}
