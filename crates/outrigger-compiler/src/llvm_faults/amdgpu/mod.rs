//! Guards against the code generator for AMD's GPUs.

mod arithmetic;
mod bytes;
mod phis;

use outrigger_llvm::Module;

use super::selects;

/// Sums of products of bytes take in what is no part of them, and lose their high half (198412, 216015). Logic on three
/// values gets wrong truth tables (198419, 198556).
pub const FEATURES: &str = "-dot7-insts,-bitop3-insts";

pub fn guard(module: &Module) {
    selects::hide_zero_bounds(module);
    arithmetic::guard(module);
    bytes::guard(module);
    phis::guard(module);
}

#[cfg(test)]
fn listing(chip: &str, text: &str) -> String {
    super::listing(crate::backend::hip::TRIPLE, chip, text)
}

/// Of the features above, and of the options for AMD.
#[cfg(test)]
mod tests {
    use super::listing;

    #[test]
    fn logic_that_shares_a_term_is_done_step_by_step() {
        let code = listing(
            "gfx950",
            "define i32 @f(i32 %x, i32 %y, i32 %z) {
               %shared = or i32 %z, %y
               %both = and i32 %shared, %x
               %only = xor i32 %shared, %y
               %any = or i32 %shared, %x
               %some = or i32 %both, %only
               %kept = and i32 %some, %any
               %result = xor i32 %kept, %y
               ret i32 %result
             }",
        );
        assert!(
            code.contains("v_xor_b32") && !code.contains("v_bitop3"),
            "{code}"
        );
    }

    #[test]
    fn factors_of_24_bits_are_masked() {
        let code = listing(
            "gfx942",
            "define i64 @f(i64 %x, i64 %y, i64 %z) {
               %a = and i64 %x, 16777215
               %b = and i64 %y, 16777215
               %product = mul i64 %a, %b
               %result = add i64 %product, %z
               ret i64 %result
             }",
        );
        assert_eq!(code.matches("0xffffff,").count(), 2, "{code}");
    }

    #[test]
    fn a_sum_of_products_of_bytes_keeps_its_high_half() {
        let code = listing(
            "gfx1200",
            "define i64 @f(i8 %x, i8 %y, i64 %start) {
               %a = zext i8 %x to i64
               %b = zext i8 %y to i64
               %aa = mul i64 %a, %a
               %bb = mul i64 %b, %b
               %first = add i64 %aa, %start
               %result = add i64 %first, %bb
               ret i64 %result
             }",
        );
        assert!(code.contains("v_add_co_ci_u32"), "{code}");
    }

    #[test]
    fn a_shifted_half_word_is_extended_with_zeros() {
        let code = listing(
            "gfx942",
            "define i32 @f(i16 %x, i32 %y) {
               %high = ashr i16 %x, 8
               %wide = zext i16 %high to i32
               %result = xor i32 %wide, %y
               ret i32 %result
             }",
        );
        assert!(code.contains("v_ashrrev_i16"), "{code}");
    }
}
