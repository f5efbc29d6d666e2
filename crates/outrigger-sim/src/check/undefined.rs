//! How uninitialised bits pass through a formula.
//!
//! Most rules run the formula twice, with the uninitialised bits all clear and all set. Where the results agree, those
//! bits did not matter.

use crate::memory::Datum;
use crate::program::op::{Flow, Mode};
use crate::ptx::types::low_bits;

/// The result of a formula over operands, of which only the lowest `widths` bits count.
pub fn apply(
    formula: fn(u64, u64, u64, Mode) -> u64,
    mode: Mode,
    flow: Flow,
    operands: [Datum; 3],
    widths: [u8; 3],
) -> Datum {
    let evaluate = |[a, b, c]: [u64; 3]| formula(a, b, c, mode);
    let values = operands.map(|operand| operand.value);
    let unknown = [0, 1, 2].map(|index| operands[index].undefined & low_bits(widths[index]));
    let value = evaluate(values);
    if unknown == [0; 3] {
        return Datum::defined(value);
    }
    let low = [0, 1, 2].map(|index| values[index] & !unknown[index]);
    let high = [0, 1, 2].map(|index| values[index] | unknown[index]);
    let was_spoiled = (0..3).any(|index| operands[index].spoiled && unknown[index] != 0);
    let result = |undefined, spoiled| Datum {
        value,
        undefined,
        spoiled: undefined != 0 && (spoiled || was_spoiled),
    };
    let varying = evaluate(low) ^ evaluate(high);
    // Compilers pack fields with additions and multiplications too. That is a copy as long as the fields do not overlap.
    let arithmetic = |undefined: u64, overlap: u64| {
        result(undefined, evaluate(low) & undefined != 0 || overlap != 0)
    };
    let is_shift = |index: usize| {
        unknown[index] == 0 && (values[index] & low_bits(widths[index])).count_ones() <= 1
    };
    match flow {
        Flow::Moves(controls) if unknown.iter().skip(controls.into()).all(|&bits| bits == 0) => {
            result(varying, false)
        }
        Flow::Bitwise => result(unknown[0] | unknown[1] | unknown[2], false),
        Flow::Sum => {
            let crossed =
                evaluate([low[0], high[1], high[2]]) ^ evaluate([high[0], low[1], low[2]]);
            arithmetic(
                varying | crossed | unknown[0] | unknown[1] | unknown[2],
                unknown[0] & unknown[1],
            )
        }
        Flow::Product if is_shift(0) || is_shift(1) || unknown[0] | unknown[1] == 0 => {
            arithmetic(varying | unknown[2], 0)
        }
        Flow::Product => result(
            u64::MAX << (unknown[0] | unknown[1] | unknown[2]).trailing_zeros(),
            true,
        ),
        Flow::Equality => {
            let known = low_bits(widths[0]) & !(unknown[0] | unknown[1]);
            let differs = (values[0] ^ values[1]) & known != 0;
            // A compare-and-swap loop on one byte compares a word, padding and all, with a copy of itself.
            let is_copy = unknown[0] == unknown[1] && known != 0;
            result((!differs && !is_copy).into(), true)
        }
        Flow::Order => {
            let sign = if mode.ty.is_signed() {
                1 << (mode.ty.bits - 1)
            } else {
                0
            };
            let ends =
                |index: usize| [low[index], high[index]].map(|end| end ^ sign & unknown[index]);
            let corner =
                |bits: usize| evaluate([0, 1, 2].map(|index| ends(index)[bits >> index & 1]));
            result((0..8).any(|bits| corner(bits) != value).into(), true)
        }
        Flow::Select if unknown[2] == 0 => {
            let chosen = usize::from(values[2] & 1 == 0);
            Datum {
                value,
                undefined: unknown[chosen],
                spoiled: operands[chosen].spoiled,
            }
        }
        Flow::Select => result(values[0] ^ values[1] | unknown[0] | unknown[1], true),
        Flow::Moves(_) | Flow::Mixes => result(u64::MAX, true),
    }
}
