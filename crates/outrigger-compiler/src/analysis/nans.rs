//! Where the bits of a NaN matter. Arithmetic may turn one NaN into any other.

use outrigger_llvm::{Opcode, Value};

use super::flow::postorder;
use crate::ir::names;

/// The intrinsics that give some NaN, or one number, for all NaNs.
const ARITHMETIC: &str =
    "fma fmuladd sqrt floor ceil trunc rint round roundeven fptosi fptoui nvvm";
const EXTREMES: &str = "minnum maxnum minimum maximum minimumnum maximumnum";

/// Whether a float can reach anything but arithmetic.
pub fn bits_can_be_seen(float: Value) -> bool {
    !only_reaches(float, |user| {
        is_arithmetic(user)
            || is_among(user, EXTREMES)
            || matches!(user.opcode(), Some(Opcode::FpExt | Opcode::FpTrunc))
    })
}

/// Whether any NaN would do in place of a float's own, even a signalling one. `min` and `max` can tell that from others.
pub fn any_nan_will_do(float: Value) -> bool {
    only_reaches(float, is_arithmetic)
}

/// Whether it is free in its choice of a NaN, and treats all that it gets alike.
pub fn is_arithmetic(instruction: Value) -> bool {
    use Opcode::*;
    is_among(instruction, ARITHMETIC)
        || matches!(
            instruction.opcode(),
            Some(FAdd | FSub | FMul | FDiv | FRem | FCmp | FpToSi | FpToUi)
        )
}

fn only_reaches<'c>(float: Value<'c>, is_allowed: impl Fn(Value<'c>) -> bool) -> bool {
    use Opcode::*;
    let passes_on = |user: Value, value| match stem(user).as_deref() {
        Some("fabs") => true,
        Some("copysign") => user.operand(1) != value,
        _ => matches!(
            user.opcode(),
            Some(FNeg | Phi | Select | Freeze | ExtractElement | InsertElement | ShuffleVector)
        ),
    };
    let carriers = postorder(float, |value| {
        let users = value.users().into_iter();
        users.filter(|&user| passes_on(user, value)).collect()
    });
    carriers.into_iter().all(|value| {
        let mut users = value.users().into_iter();
        users.all(|user| passes_on(user, value) || is_allowed(user))
    })
}

fn is_among(call: Value, intrinsics: &str) -> bool {
    stem(call).is_some_and(|stem| intrinsics.split(' ').any(|name| name == stem))
}

/// An intrinsic's name up to the first dot.
pub fn stem(call: Value) -> Option<String> {
    Some(names::intrinsic(call)?.split('.').next()?.into())
}
