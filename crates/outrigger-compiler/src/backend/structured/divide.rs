//! Division at any width, without loops: Knuth's algorithm D on halves, as in Warren's *Hacker's Delight*, 9-4 and 9-5.

use outrigger_ir::{Builder, Operator, Type};

use super::number::Number;

/// The quotient and the remainder, rounded towards 0.
pub fn signed(b: &mut Builder, dividend: &Number, divisor: &Number) -> [Number; 2] {
    let [dividend_sign, divisor_sign] = [dividend, divisor].map(|number| number.is_negative(b));
    let sizes = [
        dividend.negate_if(b, dividend_sign),
        divisor.negate_if(b, divisor_sign),
    ];
    let ([quotient, remainder], sign) = (
        unsigned(b, &sizes[0], &sizes[1]),
        b.xor(dividend_sign, divisor_sign),
    );
    [
        quotient.negate_if(b, sign),
        remainder.negate_if(b, dividend_sign),
    ]
}

/// The quotient and the remainder.
pub fn unsigned(b: &mut Builder, dividend: &Number, divisor: &Number) -> [Number; 2] {
    let bits = dividend.bits.next_power_of_two().max(32);
    if bits != dividend.bits {
        let [wide_dividend, wide_divisor] =
            [dividend, divisor].map(|number| number.resize(b, bits));
        return unsigned(b, &wide_dividend, &wide_divisor)
            .map(|result| result.resize(b, dividend.bits));
    }
    if let ([left], [right]) = (&dividend.limbs[..], &divisor.limbs[..]) {
        return [Operator::Div, Operator::Rem]
            .map(|operator| dividend.with_limbs(vec![b.apply(operator, &[*left, *right])]));
    }
    // Most wide divisions are of small numbers.
    let is_small = dividend
        .bitwise(b, Operator::Or, divisor)
        .field(b, bits / 2, bits / 2)
        .is_zero(b);
    let small = |b: &mut Builder| {
        let [dividend, divisor] = [dividend, divisor].map(|number| number.resize(b, bits / 2));
        unsigned(b, &dividend, &divisor)
            .into_iter()
            .flat_map(|result| result.resize(b, bits).limbs)
            .collect()
    };
    let mut limbs = b.choose(is_small, small, |b| {
        by_halves(b, dividend, divisor)
            .into_iter()
            .flat_map(|result| result.limbs)
            .collect()
    });
    let remainder = limbs.split_off(dividend.limbs.len());
    [dividend.with_limbs(limbs), dividend.with_limbs(remainder)]
}

fn by_halves(b: &mut Builder, dividend: &Number, divisor: &Number) -> [Number; 2] {
    let (bits, half) = (dividend.bits, dividend.bits / 2);
    let ([low, high], [short_divisor, divisor_high]) = (halves(b, dividend), halves(b, divisor));
    let is_short = divisor_high.is_zero(b);

    // A short divisor goes into the upper half, and then into what is left.
    let first_divisor = Number::select(b, is_short, &short_divisor, &low.like(1));
    let [upper, left_over] = unsigned(b, &high, &first_divisor);
    let rest = Number::concatenate(b, &[low, left_over]);
    // The top of a long divisor gives an estimate that is at most 1 too large.
    let zeros = divisor_high.leading_zeros(b);
    let zeros = b.with(Operator::And, zeros, (half - 1).into());
    let (top, halved) = (
        divisor.shift(b, Operator::Shl, zeros).field(b, half, half),
        dividend.shift_by(b, Operator::Shr, 1),
    );

    let (rest, by) = (
        Number::select(b, is_short, &rest, &halved),
        Number::select(b, is_short, &short_divisor, &top),
    );
    let lower = narrowing(b, &rest, &by);

    let back = b.with(Operator::Xor, zeros, (half - 1).into());
    let estimate = lower.shift(b, Operator::Shr, back);
    let (is_zero, less) = (estimate.is_zero(b), estimate.sub(b, &estimate.like(1)));
    let long = Number::select(b, is_zero, &estimate, &less).resize(b, bits);
    let short = Number::concatenate(b, &[lower, upper]);
    let quotient = Number::select(b, is_short, &short, &long);

    let product = quotient.mul(b, divisor);
    let remainder = dividend.sub(b, &product);
    let (is_done, more, less) = (
        remainder.is_less(b, divisor),
        quotient.add(b, &quotient.like(1)),
        remainder.sub(b, divisor),
    );
    [
        Number::select(b, is_done, &quotient, &more),
        Number::select(b, is_done, &remainder, &less),
    ]
}

/// Divides by a number of half the width, given that the quotient fits in that.
fn narrowing(b: &mut Builder, dividend: &Number, divisor: &Number) -> Number {
    let (bits, half) = (divisor.bits, divisor.bits / 2);
    let zeros = divisor.leading_zeros(b);
    let (divisor, dividend) = (
        divisor.shift(b, Operator::Shl, zeros),
        dividend.shift(b, Operator::Shl, zeros),
    );
    let [divisor_low, divisor_high] = halves(b, &divisor).map(|digit| digit.resize(b, bits));
    let base = divisor.like(1).shift_by(b, Operator::Shl, half);

    let (mut rest, mut quotient) = (dividend.field(b, bits, bits), divisor.like(0));
    for start in [half, 0] {
        let next = dividend.field(b, start, half).resize(b, bits);
        let append = |b: &mut Builder, number: &Number| {
            number
                .shift_by(b, Operator::Shl, half)
                .bitwise(b, Operator::Or, &next)
        };
        let [mut digit, mut left_over] = unsigned(b, &rest, &divisor_high);
        for _correction in 0..2 {
            let (fits, product) = (digit.is_less(b, &base), digit.mul(b, &divisor_low));
            let (is_large, overshoots) = (b.not(fits), append(b, &left_over).is_less(b, &product));
            let (is_wrong, can_tell) = (b.or(is_large, overshoots), left_over.is_less(b, &base));
            let is_wrong = b.and(is_wrong, can_tell);
            let (less, more) = (
                digit.sub(b, &digit.like(1)),
                left_over.add(b, &divisor_high),
            );
            (digit, left_over) = (
                Number::select(b, is_wrong, &less, &digit),
                Number::select(b, is_wrong, &more, &left_over),
            );
        }
        let product = digit.mul(b, &divisor);
        rest = append(b, &rest).sub(b, &product);
        quotient = quotient.shift_by(b, Operator::Shl, half).add(b, &digit);
    }
    quotient
}

fn halves(b: &mut Builder, number: &Number) -> [Number; 2] {
    [0, number.bits / 2].map(|start| number.field(b, start, number.bits / 2))
}

/// The remainder of a `u32` by a constant.
pub fn reduce(b: &mut Builder, value: outrigger_ir::Value, modulus: u32) -> outrigger_ir::Value {
    let (operator, by) = if modulus.is_power_of_two() {
        (Operator::And, modulus - 1)
    } else {
        (Operator::Rem, modulus)
    };
    b.apply(operator, &[value, Type::U32.constant(by.into())])
}
