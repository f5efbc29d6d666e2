//! Questions about constants and zeros. They go for any lane, since code generators take vectors apart.

use outrigger_llvm::{FastMath, Kind, TypeKind, Value};

/// Whether some lane is a number that passes the test. Never for a value that is not constant.
pub fn any_lane<'c>(value: Value<'c>, test: impl Fn(Value<'c>) -> bool) -> bool {
    let passes = |lane: Value<'c>| matches!(lane.kind(), Kind::Integer | Kind::Float) && test(lane);
    match value.ty().kind() {
        TypeKind::Vector(lanes) => (0..lanes).filter_map(|lane| value.item(lane)).any(passes),
        _ => passes(value),
    }
}

pub fn has_positive_zero(value: Value) -> bool {
    any_lane(value, |lane| lane == lane.ty().zero())
}

pub fn has_negative_zero(value: Value) -> bool {
    any_lane(value, |lane| {
        lane.kind() == Kind::Float && lane == lane.ty().real(-0.0)
    })
}

pub fn has_zero(value: Value) -> bool {
    has_positive_zero(value) || has_negative_zero(value)
}

/// Whether an instruction must tell 0 from -0.
pub fn keeps_zeros_apart(instruction: Value) -> bool {
    let liberties = instruction.fast_math();
    !liberties.is_some_and(|all| all.allows(FastMath::NO_SIGNED_ZEROS))
}
