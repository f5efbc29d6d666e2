//! Keeps the bits of NaNs through negation, `abs` and `copysign`.
//!
//! PTX's `neg` and `abs` may give any NaN, but LLVM selects them for all three, and for integer code that does the same.
//! They cost nothing before arithmetic, which may give any NaN too, so they stay wherever no bits can be seen.

use outrigger_llvm::{Builder, Module, Opcode, TypeKind, Value};

use crate::analysis::nans::{bits_can_be_seen, stem};

pub fn make_exact(module: &Module) {
    let mut exact = module.instructions();
    exact.retain(|&one| may_become_sign_change(one) && bits_can_be_seen(one));
    for instruction in exact {
        let (builder, float) = (Builder::before(instruction), instruction.ty());
        let integer = module
            .context()
            .integer(8 * module.size_of(float.item()) as u32);
        let operand = |index, ty| builder.cast(Opcode::BitCast, instruction.operand(index), ty);
        let bits = match float.kind() {
            TypeKind::Vector(lanes) => {
                (0..lanes).fold(integer.vector(lanes).poison(), |all, lane| {
                    let lane = module.context().integer(32).constant(lane.into());
                    let operand = |index| builder.lane(operand(index, all.ty()), lane);
                    builder.with_lane(all, lane, in_integers(&builder, instruction, operand))
                })
            }
            _ => in_integers(&builder, instruction, |index| operand(index, integer)),
        };
        instruction.replace(builder.cast(Opcode::BitCast, bits, float));
    }
}

/// One lane of an instruction's result. It ends with a move that LLVM cannot see through, and that `ptxas` leaves out.
fn in_integers<'c>(
    builder: &Builder<'c>,
    instruction: Value<'c>,
    operand: impl Fn(usize) -> Value<'c>,
) -> Value<'c> {
    let first = operand(0);
    let bits = first.ty().integer_bits().expect("it is an integer");
    let sign = 1 << (bits - 1);
    let masked = |opcode, value, mask| builder.binary(opcode, value, first.ty().constant(mask));
    let result = match stem(instruction).as_deref() {
        Some("fabs") => masked(Opcode::And, first, sign - 1),
        Some(_) => {
            let size = masked(Opcode::And, first, sign - 1);
            builder.binary(Opcode::Or, size, masked(Opcode::And, operand(1), sign))
        }
        None if instruction.is(Opcode::FNeg) => masked(Opcode::Xor, first, sign),
        None => first,
    };
    let constraints = match bits {
        16 => "=h,h",
        32 => "=r,r",
        _ => "=l,l",
    };
    builder.assembly(
        first.ty(),
        &format!("mov.b{bits} $0, $1;"),
        constraints,
        result,
    )
}

fn may_become_sign_change(instruction: Value) -> bool {
    let is_computed = |bits: Value| bits.opcode().is_some_and(|opcode| opcode != Opcode::Load);
    matches!(
        instruction.ty().item().kind(),
        TypeKind::Float(16 | 32 | 64)
    ) && match instruction.opcode() {
        Some(Opcode::FNeg) => true,
        Some(Opcode::BitCast) => is_computed(instruction.operand(0)),
        _ => matches!(stem(instruction).as_deref(), Some("fabs" | "copysign")),
    }
}
