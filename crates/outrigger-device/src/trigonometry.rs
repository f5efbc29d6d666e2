//! Sines, cosines and tangents, written so that they vectorise: no loop that stays one, no array but a constant, and one
//! branch, which only a huge angle takes. Like the rest of the math library, they use neither fused operations nor a
//! wider float.

use crate::math::polynomial;

/// The binary digits of 2/π, after two words of zeros.
#[rustfmt::skip]
static DIGITS: [u32; 39] = [
    0, 0, 0xa2f9_836e, 0x4e44_1529, 0xfc27_57d1, 0xf534_ddc0, 0xdb62_9599, 0x3c43_9041, 0xfe51_63ab, 0xdebb_c561,
    0xb724_6e3a, 0x424d_d2e0, 0x0649_2eea, 0x09d1_921c, 0xfe1d_eb1c, 0xb129_a73e, 0xe882_35f5, 0x2ebb_4484,
    0xe99c_7026, 0xb45f_7e41, 0x3991_d639, 0x8353_39f4, 0x9c84_5f8b, 0xbdf9_283b, 0x1ff8_97ff, 0xde05_980f,
    0xef2f_118b, 0x5a0a_6d1f, 0x6d36_7ecf, 0x27cb_09b7, 0x4f46_3f66, 0x9e5f_ea2d, 0x7527_bac7, 0xebe5_f17b,
    0x3d07_39f7, 0x8a52_92ea, 0x6bfb_5fb1, 0x1f8d_5d08, 0x5603_3046,
];
const LOW_HALF: u64 = 0xffff_ffff;

/// An angle as quarter turns and a remainder within about π/4, which is the sum of a float and a much smaller one.
struct Reduced<F> {
    turns: u32,
    high: F,
    low: F,
}

/// The `word`th 32 of the digits from the `first` on.
#[inline(always)]
fn digits(first: u32, word: u32) -> u64 {
    let at =
        |word: u32| u64::from(DIGITS[((first >> 5) as usize).min(32).wrapping_add(word as usize)]);
    (at(word) << 32 | at(word.wrapping_add(1))).wrapping_shl(first % 32) >> 32
}

/// The product with 2/π is taken in integers, modulo 4, so it is as exact for 1e38 as for 1000.
#[inline(always)]
fn reduce_huge_f32(x: f32) -> Reduced<f32> {
    /// π/4 * 2^32.
    const EIGHTH_TURN: u64 = 0xc90f_daa2;
    let (significand, first) = (
        u64::from(x.to_bits() & 0x7f_ffff | 0x80_0000),
        (x.to_bits() >> 23).wrapping_sub(88),
    );
    let product = |word| digits(first, word).wrapping_mul(significand);
    // In fixed point, with two bits before the point.
    let turns = (product(0) << 32)
        .wrapping_add(product(1))
        .wrapping_add(product(2) >> 32);
    let fraction = (turns << 2).cast_signed();
    let size = fraction.unsigned_abs();
    let angle = (size >> 32)
        .wrapping_mul(EIGHTH_TURN)
        .wrapping_add((size & LOW_HALF).wrapping_mul(EIGHTH_TURN) >> 32);
    let part = |shift: u32| (angle.wrapping_shr(shift) as i32 & 0xff_ffff) as f32;
    let (top, rest) = (part(48), (part(24) + part(0) / 16_777_216.0) / 16_777_216.0);
    let (high, scale) = (top + rest, if fraction < 0 { -1.0 } else { 1.0 } / 32_768.0);
    Reduced {
        turns: (turns.wrapping_add(1 << 61) >> 62) as u32,
        high: high * scale,
        low: (top - high + rest) * scale,
    }
}

/// As for `f32`, in six limbs of 32 bits.
#[inline(always)]
fn reduce_huge_f64(x: f64) -> Reduced<f64> {
    /// π/2 in two parts, the first of 26 bits.
    const QUARTER_TURN: (f64, f64) = (1.570_796_340_703_964_2, -1.390_906_761_416_711_6e-8);
    const LIMB: f64 = (1u64 << 32) as f64;
    let first = ((x.to_bits() >> 52) as u32).wrapping_sub(1013);
    let (lower, upper) = (
        x.to_bits() & LOW_HALF,
        x.to_bits() >> 32 & 0xf_ffff | 0x10_0000,
    );
    let (mut carries, mut below) = ([0, 0], 0u64);
    let mut limb = |word| {
        let by_lower = digits(first, word)
            .wrapping_mul(lower)
            .wrapping_add(carries[0]);
        let sum = below
            .wrapping_mul(upper)
            .wrapping_add(by_lower & LOW_HALF)
            .wrapping_add(carries[1]);
        (carries, below) = ([by_lower >> 32, sum >> 32], digits(first, word));
        sum as u32
    };
    let [_, fourth, third, second, next, top] =
        [limb(5), limb(4), limb(3), limb(2), limb(1), limb(0)];

    // Each sum so far is 0 or larger than the next limb, so what rounding takes from it can be found exactly.
    let add = |(sum, lost): (f64, f64), limb: u32, unit: f64| {
        let limb = f64::from(limb) * unit;
        (sum + limb, lost + (sum - (sum + limb) + limb))
    };
    let unit = 4.0 / (LIMB * LIMB);
    let fraction = add(
        (f64::from((top << 2).cast_signed()) / LIMB, 0.0),
        next,
        unit,
    );
    let fraction = add(
        add(fraction, second, unit / LIMB),
        third,
        unit / (LIMB * LIMB),
    );
    let (fraction, lost) = add(fraction, fourth, unit / (LIMB * LIMB * LIMB));
    let coarse = f64::from_bits(fraction.to_bits() & !0x7ff_ffff);
    let exact = coarse * QUARTER_TURN.0;
    let rest = coarse * QUARTER_TURN.1 + (fraction - coarse + lost) * std::f64::consts::FRAC_PI_2;
    Reduced {
        turns: top.wrapping_add(1 << 29) >> 30,
        high: exact + rest,
        low: exact - (exact + rest) + rest,
    }
}

macro_rules! functions {
    (
        $module:ident, $float:ident, $sin:ident, $cos:ident, $tan:ident,
        huge: $limit:literal => $reduce_huge:ident,
        quarter_turn: $quarter_turn:expr,
        sine: [$($sine:expr),+],
        cosine: [$($cosine:expr),+],
        tangent: [$($tangent:expr),+],
    ) => {
        mod $module {
            use super::{Reduced, polynomial};

            /// Reduces |x|. An infinity or a NaN leaves a NaN.
            #[inline(always)]
            fn reduce(x: $float) -> Reduced<$float> {
                const SHIFT: $float = 1.5 / $float::EPSILON;
                // Below the limit, the first three products are exact, and so are the first two differences.
                const PARTS: [$float; 4] = $quarter_turn;
                let x = x.abs();
                if (x > $limit) & (x < $float::INFINITY) {
                    return super::$reduce_huge(x);
                }
                let shifted = x * std::$float::consts::FRAC_2_PI + SHIFT;
                let k = shifted - SHIFT;
                let near = x - k * PARTS[0] - k * PARTS[1];
                let nearer = near - k * PARTS[2];
                let high = nearer - k * PARTS[3];
                let low = (near - nearer - k * PARTS[2]) + (nearer - high - k * PARTS[3]);
                Reduced { turns: shifted.to_bits() as u32, high, low }
            }

            #[inline(always)]
            fn negate_if(x: $float, negates: bool) -> $float {
                if negates { -x } else { x }
            }

            /// The first half of a significand. The product of two is exact.
            #[inline(always)]
            fn first_half(x: $float) -> $float {
                $float::from_bits(x.to_bits() & !0 << $float::MANTISSA_DIGITS.div_ceil(2))
            }

            /// sin(|x| + phase * π/2).
            #[inline(always)]
            fn shifted_sine(x: $float, phase: u32) -> $float {
                let Reduced { turns, high: r, low } = reduce(x);
                let (turns, z) = (turns.wrapping_add(phase), r * r);
                let sine = r + (r * z * polynomial!(z; $($sine),+) + low);
                let cosine = 1.0 + (z * polynomial!(z; $($cosine),+) - r * low);
                negate_if(if turns & 1 == 0 { sine } else { cosine }, turns & 2 != 0)
            }

            pub fn $sin(x: $float) -> $float {
                negate_if(shifted_sine(x, 0), x.is_sign_negative())
            }

            pub fn $cos(x: $float) -> $float {
                shifted_sine(x, 1)
            }

            /// tan r = r + (sin r - r cos r) / cos r, in which the quotient is too small for its error to matter.
            pub fn $tan(x: $float) -> $float {
                let Reduced { turns, high: r, low } = reduce(x);
                let z = r * r;
                let cosine = 1.0 + z * polynomial!(z; $($cosine),+);
                let excess = (r * z * polynomial!(z; $($tangent),+) + low * (1.0 + 0.5 * z)) / cosine;
                let (tangent, inverse) = (r + excess, 1.0 / (r + excess));
                // The inverse of the unrounded tangent, from a short estimate and its exact residue.
                let (short, short_inverse) = (first_half(tangent), first_half(inverse));
                let residue = 1.0 - short_inverse * short - short_inverse * (r - short + excess);
                let size = if turns & 1 == 0 { tangent } else { -(short_inverse + inverse * residue) };
                negate_if(size, x.is_sign_negative())
            }
        }
        pub use self::$module::{$cos, $sin, $tan};
    };
}

// The sine and the cosine are minimax fits of the relative error. All other polynomials are Taylor's.
functions! {
    narrow, f32, sinf, cosf, tanf,
    huge: 400.0 => reduce_huge_f32,
    quarter_turn: [1.570_800_8, -4.470_348_4e-6, 1.589_342e-8, -1.651_399_5e-13],
    sine: [-0.166_666_55, 0.008_332_176, -0.000_195_169_78],
    cosine: [-0.5, 0.041_666_646, -0.001_388_736_4, 2.443_809e-5],
    tangent: [1.0 / 3.0, -1.0 / 30.0, 1.0 / 840.0, -1.0 / 45_360.0],
}

functions! {
    wide, f64, sin, cos, tan,
    huge: 1e6 => reduce_huge_f64,
    quarter_turn: [1.570_796_326_734_125_6, 6.077_105_485_502_443e-11, -4.978_996_250_866_955_5e-17, 3.521_559_865_183_2e-27],
    sine: [
        -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0, -1.0 / 39_916_800.0, 1.0 / 6_227_020_800.0,
        -1.0 / 1_307_674_368_000.0, 1.0 / 355_687_428_096_000.0
    ],
    cosine: [
        -0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40_320.0, -1.0 / 3_628_800.0, 1.0 / 479_001_600.0,
        -1.0 / 87_178_291_200.0, 1.0 / 20_922_789_888_000.0
    ],
    tangent: [
        2.0 / 6.0, -4.0 / 120.0, 6.0 / 5040.0, -8.0 / 362_880.0, 10.0 / 39_916_800.0, -12.0 / 6_227_020_800.0,
        14.0 / 1_307_674_368_000.0, -16.0 / 355_687_428_096_000.0
    ],
}

#[cfg(test)]
mod tests {
    use std::f64::consts::FRAC_PI_2;

    use super::{cos, cosf, sin, sinf, tan, tanf};

    /// Angles of every size, moderate ones, and those that lie closest to whole quarter turns.
    fn angles() -> impl Iterator<Item = f64> {
        let everywhere = (0..=u64::MAX)
            .step_by(368_934_881_474_191)
            .map(f64::from_bits);
        let narrow = (0..=u32::MAX)
            .step_by(40_009)
            .map(|bits| f32::from_bits(bits).into());
        let moderate = (-30_000..30_000).map(|step| f64::from(step) / 61.0);
        let turns = (0..1000)
            .chain((1000..2_000_000).step_by(211))
            .map(|turns| f64::from(turns) * FRAC_PI_2);
        let closest = 6_381_956_970_095_103.0 * 2f64.powi(797);
        everywhere
            .chain(narrow)
            .chain(moderate)
            .chain(turns)
            .chain([-0.0, closest, f64::MAX, f64::INFINITY])
    }

    #[test]
    fn f32_functions_are_within_one_ulp_of_the_rounded_result() {
        for x in angles().map(|x| x as f32) {
            let wide = f64::from(x);
            for (got, want) in [
                (sinf(x), wide.sin() as f32),
                (cosf(x), wide.cos() as f32),
                (tanf(x), wide.tan() as f32),
            ] {
                assert!(
                    got.to_bits().abs_diff(want.to_bits()) <= 1 || (got.is_nan() && want.is_nan()),
                    "at {x:e}: {got:e}, not {want:e}"
                );
            }
        }
    }

    #[test]
    fn f64_functions_are_within_one_ulp_of_libms() {
        for x in angles() {
            for (got, want) in [
                (sin(x), libm::sin(x)),
                (cos(x), libm::cos(x)),
                (tan(x), libm::tan(x)),
            ] {
                assert!(
                    got.to_bits().abs_diff(want.to_bits()) <= 1 || (got.is_nan() && want.is_nan()),
                    "at {x:e}: {got:e}, not {want:e}"
                );
            }
        }
    }
}
