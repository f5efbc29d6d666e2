//! Keeps the bytes that a shift to the right brings in out of `v_perm_b32`.
//!
//! The search for where each byte of a word comes from takes them for further bytes of the shift's operand (198708).

use outrigger_llvm::{Module, Opcode, TypeKind, Value};

use crate::ir::names;
use crate::llvm_faults::constants::any_lane;
use crate::llvm_faults::hide;

pub fn guard(module: &Module) {
    let is_bytes = |amount: Value| amount.as_unsigned().is_some_and(|bits| bits % 8 == 0);
    for shift in module.instructions() {
        if !matches!(shift.opcode(), Some(Opcode::AShr | Opcode::LShr))
            || !any_lane(shift.operand(1), is_bytes)
        {
            continue;
        }
        for user in shift
            .users()
            .into_iter()
            .filter(|&user| sees_new_bytes(user, shift) && packs(user))
        {
            for index in 0..user.operands().len() {
                if user.operand(index) == shift {
                    hide::operand(module, user, index);
                    if shift.ty().item().integer_bits() == Some(64) {
                        hide::high_half(module, user, index);
                    }
                }
            }
        }
    }
}

fn sees_new_bytes(user: Value, shift: Value) -> bool {
    let bits = |value: Value| value.ty().item().integer_bits().map_or(0, u64::from);
    let leaves_fewer = |amount: Value| amount.as_unsigned() > Some(bits(shift) - bits(user));
    match user.opcode() {
        Some(Opcode::Trunc) => any_lane(shift.operand(1), leaves_fewer),
        // The optimiser has cleared a mask where only zeros come in.
        Some(Opcode::And) if shift.is(Opcode::LShr) => !user.operand(1).is_constant(),
        _ => true,
    }
}

/// Whether it may put bytes of an operand in one word with others. Short stores are merged.
fn packs(one: Value) -> bool {
    const MOVING: [&str; 3] = ["fshl.", "fshr.", "bswap."];
    let moves = |name: String| MOVING.iter().any(|start| name.starts_with(start));
    match one.opcode() {
        Some(Opcode::Or | Opcode::InsertElement | Opcode::ShuffleVector | Opcode::BitCast) => true,
        Some(Opcode::Store) => one.operand(0).ty().item().integer_bits() < Some(32),
        Some(Opcode::Trunc) if matches!(one.ty().kind(), TypeKind::Vector(_)) => true,
        Some(
            Opcode::And
            | Opcode::Shl
            | Opcode::LShr
            | Opcode::Trunc
            | Opcode::ZExt
            | Opcode::SExt
            | Opcode::ExtractElement,
        ) => one.users().into_iter().any(packs),
        _ => names::intrinsic(one).is_some_and(moves),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_byte_of_signs_comes_from_a_shift() {
        let code = super::super::listing(
            "gfx1100",
            "define i32 @f(i32 %x) {
               %signed = ashr i32 %x, 16
               %signs = and i32 %signed, -16777216
               %even = and i32 %x, 16711935
               %high = lshr i32 %x, 16
               %odd = and i32 %high, 65280
               %most = or i32 %signs, %even
               %result = or i32 %most, %odd
               ret i32 %result
             }",
        );
        assert!(code.contains("v_ashrrev_i32"), "{code}");
    }

    #[test]
    fn a_byte_of_zeros_is_not_taken_from_the_word() {
        let code = super::super::listing(
            "gfx942",
            "define i32 @f(i32 %x) {
               %top = lshr i32 %x, 24
               %third = shl i32 %top, 16
               %first = and i32 %x, 255
               %most = or i32 %third, %first
               %second = shl i32 %top, 8
               %result = or i32 %most, %second
               ret i32 %result
             }",
        );
        assert!(code.contains("v_lshrrev_b32"), "{code}");
    }
}
