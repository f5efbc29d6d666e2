//! Keeps copies of a sign out of `v_perm_b32`.
//!
//! The search for where each byte of a word comes from takes an arithmetic shift for one that brings in further bytes of
//! its operand (198708).

use outrigger_llvm::{Module, Opcode, TypeKind, Value};

use crate::llvm_faults::constants::any_lane;
use crate::llvm_faults::hide;
use crate::names;

pub fn guard(module: &Module) {
    let is_bytes = |amount: Value| amount.as_unsigned().is_some_and(|bits| bits % 8 == 0);
    for shift in module.instructions() {
        if !shift.is(Opcode::AShr) || !any_lane(shift.operand(1), is_bytes) {
            continue;
        }
        for user in shift.users().into_iter().filter(|&user| packs(user)) {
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
}
