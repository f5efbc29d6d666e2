//! Guards against the code generator for NVIDIA's GPUs.

use outrigger_llvm::{Builder, Module, Opcode, Value};

use super::constants::any_lane;
use super::{hide, orderings, selects, signs};

pub fn guard(module: &Module) {
    orderings::add_fences(module);
    signs::make_exact(module);
    selects::hide_zero_bounds(module);
    for shift in module.instructions() {
        if matches!(shift.opcode(), Some(Opcode::Shl | Opcode::LShr)) {
            keep_test_of_amount(module, shift);
            let_sign_wrap(shift);
        }
    }
}

/// PTX's shifts give 0 for too large an amount, so `if n < 64 { x << n } else { 0 }` loses its test. But they take only
/// 32 bits of `n` (201165).
fn keep_test_of_amount<'c>(module: &Module<'c>, shift: Value<'c>) {
    let mut amount = shift.operand(1);
    while matches!(amount.opcode(), Some(Opcode::Trunc | Opcode::ZExt)) {
        amount = amount.operand(0);
    }
    let chooses = |user: Value| {
        user.is(Opcode::ICmp) && !user.users().iter().all(|one| one.is(Opcode::Branch))
    };
    let is_wide = amount.ty().item().integer_bits() > Some(32);
    if is_wide && amount.users().into_iter().any(chooses) {
        hide::operand(module, shift, 1);
    }
}

/// A shift into the sign that is said not to wrap becomes a `mul.wide` by a power of two, which is negative (200924).
fn let_sign_wrap(shift: Value) {
    let sign = shift.ty().item().integer_bits().map(|bits| bits - 1);
    let is_sign = |amount: Value| amount.as_unsigned() == sign.map(u64::from);
    if shift.is(Opcode::Shl) && any_lane(shift.operand(1), is_sign) {
        let builder = Builder::before(shift);
        shift.replace(builder.binary(Opcode::Shl, shift.operand(0), shift.operand(1)));
    }
}

#[cfg(test)]
mod tests {
    use crate::backend::cuda;

    fn ptx(text: &str) -> String {
        super::super::listing(cuda::TRIPLE, cuda::ARCH, text)
    }

    #[test]
    fn an_index_that_wraps_is_extended_anew() {
        let ptx = ptx("define void @f(ptr %p, i32 %x) {
               %i = sext i32 %x to i64
               %a = getelementptr float, ptr %p, i64 %i
               store float 1.0, ptr %a
               %y = add i32 %x, 1
               %j = sext i32 %y to i64
               %b = getelementptr float, ptr %p, i64 %j
               store float 2.0, ptr %b
               ret void
             }");
        assert!(ptx.contains("add.s32"), "{ptx}");
    }

    #[test]
    fn an_update_has_the_fences_of_its_ordering() {
        let fences = |ordering: &str| {
            let ptx = ptx(&format!(
                r#"define i32 @f(ptr %p) {{
                     %old = atomicrmw add ptr %p, i32 1 syncscope("device") {ordering}
                     ret i32 %old
                   }}"#
            ));
            let (before, after) = ptx.split_once("atom.").unwrap();
            [before, after].map(|part| part.contains("fence.") && part.contains(".gpu;"))
        };
        assert_eq!(
            ["monotonic", "release", "acquire", "seq_cst"].map(fences),
            [[false, false], [true, false], [false, true], [true, true]]
        );
    }

    #[test]
    fn only_arithmetic_gets_a_float_from_neg() {
        let negates = |last: &str| {
            let start = "define float @f(float %x, float %y) { %minus = fneg float %x";
            ptx(&format!("{start}\n{last}\nret float %result }}")).contains("neg.f32")
        };
        assert!(negates("%result = fdiv float %minus, %y"));
        assert!(!negates("%result = freeze float %minus"));
    }

    #[test]
    fn all_of_a_wide_amount_is_tested() {
        let ptx = ptx("define i32 @f(i32 %x, i64 %n) {
               %fits = icmp ult i64 %n, 32
               %amount = trunc i64 %n to i32
               %shifted = lshr i32 %x, %amount
               %result = select i1 %fits, i32 %shifted, i32 0
               ret i32 %result
             }");
        assert!(ptx.contains("setp.lt.u64"), "{ptx}");
    }

    #[test]
    fn a_shift_into_the_sign_is_no_product() {
        let ptx = ptx("define i64 @f(i32 %x) {
               %shifted = shl nsw i32 %x, 31
               %wide = sext i32 %shifted to i64
               ret i64 %wide
             }");
        assert!(ptx.contains("shl.b32") && !ptx.contains("mul"), "{ptx}");
    }
}
