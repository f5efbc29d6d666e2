//! Math functions that keep a second float for what each step rounds away, and so are nearly always rounded correctly.
//! They serve where the usual ulp of error would add up to more than two. They vectorise, as those of `math` do.

use crate::math::{LN_2_PARTS, WIDE_LN_2_PARTS, polynomial};

macro_rules! pairs {
    ($module:ident, $float:ident, $signed:ident, ln_2: $ln_2:expr, atanh: [$($atanh:expr),+]) => {
        pub mod $module {
            use super::*;

            /// The sum of a float and a much smaller one.
            pub(super) type Pair = ($float, $float);

            /// `large` must be 0, or have no lower exponent than `small`.
            #[inline(always)]
            pub(super) fn sum(large: $float, small: $float) -> Pair {
                (large + small, large - (large + small) + small)
            }

            /// The first part has half a significand, so the product of two such is exact.
            #[inline(always)]
            pub(super) fn split(x: $float) -> Pair {
                let half = $float::from_bits(x.to_bits() & !0 << $float::MANTISSA_DIGITS.div_ceil(2));
                (half, x - half)
            }

            #[inline(always)]
            pub(super) fn quotient(above: Pair, below: Pair) -> Pair {
                let (estimate, _) = split(above.0 / below.0);
                let (half, rest) = split(below.0);
                let residue = above.0 - estimate * half - estimate * (rest + below.1) + above.1;
                (estimate, residue / (below.0 + below.1))
            }

            /// For a logarithm that is divided or divides, as in `log(base)`. That can double the error of each.
            pub fn ln(x: $float) -> $float {
                const FRACTION: u32 = $float::MANTISSA_DIGITS - 1;
                const LOWEST: $signed = std::$float::consts::FRAC_1_SQRT_2.to_bits().cast_signed();
                let (normal, bias) = match x < $float::MIN_POSITIVE {
                    true => (x / $float::EPSILON, FRACTION as $float),
                    false => (x, 0.0),
                };
                // x = 2^k * (1 + f), and ln(1 + f) = 2 atanh s for s = f / (2 + f).
                let offset = normal.to_bits().cast_signed().wrapping_sub(LOWEST);
                let k = (offset >> FRACTION) as i32 as $float - bias;
                let bits = (offset & ((1 << FRACTION) - 1)).wrapping_add(LOWEST);
                let f = $float::from_bits(bits.cast_unsigned()) - 1.0;
                let (high, low) = quotient((f, 0.0), sum(2.0, f));
                let (s, z) = (high + low, high * high + low * (2.0 * high + low));
                let (first, lost) = sum(k * $ln_2.0, 2.0 * high);
                let series = s * z * polynomial!(z; $($atanh),+);
                let result = first + (lost + k * $ln_2.1 + 2.0 * low + series);
                let special = if x == 0.0 {
                    $float::NEG_INFINITY
                } else if x < 0.0 {
                    $float::NAN
                } else {
                    x
                };
                if (x > 0.0) & (x < $float::INFINITY) { result } else { special }
            }
        }
    };
}

pairs!(narrow, f32, i32, ln_2: LN_2_PARTS, atanh: [2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0, 2.0 / 11.0]);
pairs!(wide, f64, i64, ln_2: WIDE_LN_2_PARTS, atanh: [
    2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0, 2.0 / 11.0, 2.0 / 13.0, 2.0 / 15.0, 2.0 / 17.0, 2.0 / 19.0, 2.0 / 21.0,
    2.0 / 23.0
]);

/// tanh x = m / (m + 2) for m = e^2x - 1. The host's own is 2 ulp off, so this one may add next to nothing.
pub fn tanh(x: f64) -> f64 {
    use wide::{quotient, split, sum};
    const SHIFT: f64 = 1.5 / f64::EPSILON;
    let twice = if x.abs() > 20.0 { 40.0 } else { 2.0 * x.abs() };
    // 2x = k ln 2 + r.
    let shifted = twice * std::f64::consts::LOG2_E + SHIFT;
    let k = shifted - SHIFT;
    let power = f64::from_bits(shifted.to_bits().wrapping_add(1023) << 52);
    let (r, r_low) = sum(twice - k * WIDE_LN_2_PARTS.0, -k * WIDE_LN_2_PARTS.1);
    let tail = polynomial!(
        r; 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0, 1.0 / 40_320.0, 1.0 / 362_880.0,
        1.0 / 3_628_800.0, 1.0 / 39_916_800.0, 1.0 / 479_001_600.0, 1.0 / 6_227_020_800.0, 1.0 / 87_178_291_200.0
    );
    let (half, rest) = split(r);
    let (growth, lost) = sum(r, 0.5 * half * half);
    let growth_low = lost + r_low * (1.0 + r) + 0.5 * rest * (r + half) + r * r * r * tail;
    let (m, lost) = sum(power - 1.0, power * growth);
    let above = sum(m, lost + power * growth_low);
    let below = sum(above.0.max(2.0), above.0.min(2.0));
    let (high, low) = quotient(above, (below.0, below.1 + above.1));
    // Below this, the low parts could be subnormal, and the result is x anyway.
    if x.abs() < 1e-9 {
        x
    } else {
        (high + low).copysign(x)
    }
}
