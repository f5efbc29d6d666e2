//! Guards against the code generator for x86.

use object::{Object, ObjectSection, SectionKind};
use outrigger_llvm::{Module, Opcode, Output, TypeKind, Value};

use super::constants::any_lane;
use super::{generate, hide};
use crate::report::Error;

/// The only processor of ours with mask registers.
pub const WITH_MASKS: &str = "x86-64-v4";

pub fn guard(module: &Module) {
    for product in module.instructions() {
        if may_be_high_product(product) {
            let shifts = product.users().into_iter().filter(|&one| is_far_shift(one));
            shifts.for_each(|shift| hide::operand(module, shift, 0));
        }
    }
}

/// A last pass fuses the making of a short vector's mask and its move to an integer into a `movmsk`. It does so even for
/// a register that this cannot name, and for a mask that is still needed (191304, 198220). No option stops it, so the
/// few modules that may have met it are made again without AVX-512's instructions for short vectors.
pub fn generate_with_masks(module: Module, features: &str) -> Result<Vec<u8>, Error> {
    let object = generate(module.clone(), WITH_MASKS, &[features], Output::Object)?;
    match may_have_movmsk(&object).map_err(Error::internal)? {
        true => generate(module, WITH_MASKS, &[features, "-avx512vl"], Output::Object),
        false => Ok(object),
    }
}

/// Looks at every offset, and so may take parts of other instructions for one.
fn may_have_movmsk(object: &[u8]) -> object::Result<bool> {
    // The last byte of a VEX prefix that names no second source, the opcode, and an operand that is a register.
    let is_rest = |prefix: u8, opcode: u8, operand: u8| {
        prefix & 0x7a == 0x78 && matches!(opcode, 0x50 | 0xd7) && operand >= 0xc0
    };
    let starts_one = |code: &[u8]| match *code {
        [0xc5, prefix, opcode, operand, ..] => is_rest(prefix, opcode, operand),
        [0xc4, map, prefix, opcode, operand, ..] => {
            map & 0x1f == 1 && is_rest(prefix, opcode, operand)
        }
        _ => false,
    };
    for section in object::File::parse(object)?.sections() {
        let code = section.data()?;
        if section.kind() == SectionKind::Text && (0..code.len()).any(|at| starts_one(&code[at..]))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether it may multiply 16-bit numbers of either sign in wider lanes than they need. If its high bits are then cut to
/// 16, they come from a `pmulhw` and a shift that drops the sign (219996).
fn may_be_high_product(product: Value) -> bool {
    let is_long = |factor: Value| {
        any_lane(factor, |lane| {
            lane.as_signed()
                .is_none_or(|lane| i16::try_from(lane).is_err())
        })
    };
    product.is(Opcode::Mul)
        && matches!(product.ty().kind(), TypeKind::Vector(_))
        && product.ty().item().integer_bits() > Some(32)
        && !product.operands().into_iter().any(is_long)
        && !product.operands().iter().all(|one| one.is(Opcode::ZExt))
}

fn is_far_shift(user: Value) -> bool {
    matches!(user.opcode(), Some(Opcode::LShr | Opcode::AShr))
        && any_lane(user.operand(1), |amount| amount.as_unsigned() > Some(16))
}

#[cfg(test)]
mod tests {
    use super::WITH_MASKS;

    fn listing(processor: &str, text: &str) -> String {
        super::super::listing("x86_64-unknown-linux-gnu", processor, text)
    }

    #[test]
    fn the_high_bits_of_a_product_keep_their_sign() {
        let code = listing(
            "x86-64-v3",
            "define <8 x i16> @f(<8 x i16> %x) {
               %wide = sext <8 x i16> %x to <8 x i64>
               %product = mul nsw <8 x i64> %wide, splat (i64 12345)
               %high = lshr <8 x i64> %product, splat (i64 20)
               %result = trunc <8 x i64> %high to <8 x i16>
               ret <8 x i16> %result
             }",
        );
        assert!(code.contains("vpsrlq $20"), "{code}");
    }

    #[test]
    fn a_mask_comes_from_the_register_that_holds_the_vector() {
        let taken: Vec<_> = (0..16).map(|index| format!("~{{ymm{index}}}")).collect();
        let text = format!(
            "define i8 @f(<8 x i32> %x) {{
               call void asm sideeffect \"\", \"{}\"()
               %signs = icmp slt <8 x i32> %x, zeroinitializer
               %first = extractelement <8 x i1> %signs, i32 0
               %result = zext i1 %first to i8
               ret i8 %result
             }}",
            taken.join(",")
        );
        let code = listing(WITH_MASKS, &text);
        // Whether it waits in a high register or on the stack, it is read from there.
        let reads = |line: &str| line.contains("mm16, %") || line.contains("(%rsp), %");
        assert!(code.lines().any(reads), "{code}");
    }

    #[test]
    fn other_code_keeps_the_instructions_for_short_vectors() {
        let code = listing(
            WITH_MASKS,
            "define <4 x i64> @f(<4 x i64> %x, <4 x i64> %y) {
               %product = mul <4 x i64> %x, %y
               ret <4 x i64> %product
             }",
        );
        assert!(code.contains("vpmullq %ymm"), "{code}");
    }
}
