//! The math functions that hot loops call, written so that they vectorise: no loops, and no branch that does more
//! than choose a value. They use neither fused operations nor a wider type, so every device gives the same bits.
//! The `f32` polynomials are minimax fits of the relative error.

use std::f32::consts::{FRAC_PI_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

/// Horner's rule, from the constant term up.
macro_rules! polynomial {
    ($x:ident; $only:expr) => { $only };
    ($x:ident; $first:expr, $($rest:expr),+) => { $first + $x * polynomial!($x; $($rest),+) };
}
pub(crate) use polynomial;

/// ln 2 in two parts, the first of which has few enough bits that its product with an exponent is exact.
pub const LN_2_PARTS: (f32, f32) = (0.693_359_4, -2.121_944_4e-4);
pub const WIDE_LN_2_PARTS: (f64, f64) = (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10);

/// The nearest integer k to a small number, and 2^k as two factors, whose product may be subnormal or infinite.
#[inline(always)]
fn nearest(x: f32) -> (f32, [f32; 2]) {
    // The sum's lowest bits are k plus the biases of two exponents.
    const SHIFT: f32 = 1.5 * (1 << 23) as f32 + 254.0;
    let shifted = x + SHIFT;
    let first = shifted.to_bits() >> 1 << 23;
    let second = (shifted.to_bits() << 23).wrapping_sub(first);
    (shifted - SHIFT, [first, second].map(f32::from_bits))
}

#[inline(always)]
fn two_to(k: i32) -> f32 {
    f32::from_bits(k.wrapping_add(127).cast_unsigned() << 23)
}

/// e^r times two factors, for |r| up to ln 2 / 2.
#[inline(always)]
fn scaled_exp(r: f32, [first, second]: [f32; 2]) -> f32 {
    let tail =
        polynomial!(r; 0.499_999_94, 0.166_665_21, 0.041_668_39, 0.008_368_735, 0.001_381_456_7);
    (1.0 + (r + r * r * tail)) * first * second
}

/// As `clamp`, without its check. A NaN stays one.
macro_rules! limit {
    ($x:expr, $low:expr, $high:expr) => {{
        let x = if $x < $low { $low } else { $x };
        if x > $high { $high } else { x }
    }};
}

pub fn expf(x: f32) -> f32 {
    let x = limit!(x, -105.0, 90.0);
    let (k, power) = nearest(x * LOG2_E);
    scaled_exp(x - k * LN_2_PARTS.0 - k * LN_2_PARTS.1, power)
}

pub fn exp2f(x: f32) -> f32 {
    let x = limit!(x, -152.0, 130.0);
    let (k, power) = nearest(x);
    scaled_exp((x - k) * LN_2, power)
}

/// Splits x into 2^k * (1 + f), with 1 + f within a factor of √2 of 1, and gives `finish(k, f, ln(1 + f) - f)`.
#[inline(always)]
fn logarithm(x: f32, finish: impl Fn(f32, f32, f32) -> f32) -> f32 {
    const LOWEST: u32 = std::f32::consts::FRAC_1_SQRT_2.to_bits();
    let (normal, bias) = if x < f32::MIN_POSITIVE {
        (x * 16_777_216.0, 24.0)
    } else {
        (x, 0.0)
    };
    let offset = normal.to_bits().wrapping_sub(LOWEST);
    let f = f32::from_bits((offset & 0x7f_ffff).wrapping_add(LOWEST)) - 1.0;
    let tail = polynomial!(
        f; 0.333_333_3, -0.250_008_2, 0.200_012_27, -0.166_233_57, 0.142_017_62, -0.131_601_84, 0.127_615_54, -0.076_344_61
    );
    let result = finish(
        (offset.cast_signed() >> 23) as f32 - bias,
        f,
        f * f * (f * tail - 0.5),
    );
    let special = if x == 0.0 {
        f32::NEG_INFINITY
    } else if x < 0.0 {
        f32::NAN
    } else {
        x
    };
    // Whether x is positive and finite. Two comparisons of floats would become a far longer test of its class.
    if x.to_bits().wrapping_sub(1) < f32::MAX.to_bits() {
        result
    } else {
        special
    }
}

pub fn logf(x: f32) -> f32 {
    logarithm(x, |k, f, rest| {
        rest + k * LN_2_PARTS.1 + f + k * LN_2_PARTS.0
    })
}

pub fn log2f(x: f32) -> f32 {
    const EXCESS: f32 = (std::f64::consts::LOG2_E - 1.0) as f32;
    logarithm(x, |k, f, rest| rest * LOG2_E + f * EXCESS + f + k)
}

pub fn log10f(x: f32) -> f32 {
    const COARSE: f32 = f32::from_bits(LOG10_2.to_bits() & !0xfff);
    const FINE: f32 = (std::f64::consts::LOG10_2 - COARSE as f64) as f32;
    const SHORTFALL: f32 = (std::f64::consts::LOG10_E - 0.5) as f32;
    logarithm(x, |k, f, rest| {
        rest * LOG10_E + k * FINE + f * SHORTFALL + f * 0.5 + k * COARSE
    })
}

/// The first bits of a significand, whose products with each other are exact.
#[inline(always)]
fn leading(x: f32, bits: u32) -> f32 {
    f32::from_bits(x.to_bits() & u32::MAX << (f32::MANTISSA_DIGITS - bits))
}

pub fn asinf(x: f32) -> f32 {
    const QUARTER_TURN: (f32, f32) = (
        FRAC_PI_2,
        (std::f64::consts::FRAC_PI_2 - FRAC_PI_2 as f64) as f32,
    );
    // Above 1/2, asin x = π/2 - 2 asin √((1 - x) / 2).
    let size = x.abs();
    let z = if size < 0.5 {
        size * size
    } else {
        (1.0 - size) * 0.5
    };
    let tail = z
        * polynomial!(z; 0.166_666_66, 0.075_000_94, 0.044_599_403, 0.031_100_662, 0.017_149_238, 0.033_690_847);
    let root = z.sqrt();
    let short = leading(root, 12);
    let rest = (z - short * short) / (root + short + f32::MIN_POSITIVE);
    let large = QUARTER_TURN.0 - 2.0 * short - (2.0 * (root * tail + rest) - QUARTER_TURN.1);
    (if size < 0.5 {
        size + size * tail
    } else {
        large
    })
    .copysign(x)
}

pub fn cbrtf(x: f32) -> f32 {
    let (before, after) = if x.abs() < 1.0 {
        (two_to(48), two_to(-16))
    } else {
        (two_to(-24), two_to(8))
    };
    let size = x.abs() * before;
    let guess = f32::from_bits((size.to_bits() / 3).wrapping_add(0x2a51_0000));
    let short = leading((2.0 * guess + size / (guess * guess)) / 3.0, 8);
    let cube = short * short * short;
    let excess = (size - cube) / cube;
    let root = short
        + short * excess * polynomial!(excess; 1.0 / 3.0, -1.0 / 9.0, 5.0 / 81.0, -10.0 / 243.0);
    if x.is_finite() & (x != 0.0) {
        (root * after).copysign(x)
    } else {
        x
    }
}

pub fn hypotf(x: f32, y: f32) -> f32 {
    let larger = x.abs().max(y.abs());
    let (before, after) = match larger {
        _ if larger > two_to(60) => (two_to(-70), two_to(70)),
        _ if larger < two_to(-40) => (two_to(100), two_to(-100)),
        _ => (1.0, 1.0),
    };
    let (x, y) = (x * before, y * before);
    if larger == f32::INFINITY {
        larger
    } else {
        (x * x + y * y).sqrt() * after
    }
}

/// LLVM makes this of `10f32.powf(x)`.
pub fn exp10f(x: f32) -> f32 {
    libm::powf(10.0, x)
}

/// The same. `libm`'s own `exp10` is 3 ulp off.
pub fn exp10(x: f64) -> f64 {
    libm::pow(10.0, x)
}

pub fn tanhf(x: f32) -> f32 {
    let (size, z) = (x.abs(), x * x);
    let small = size
        + size
            * z
            * polynomial!(z; -0.333_332_84, 0.133_314_91, -0.053_743_497, 0.020_650_586, -0.005_717_043_8);
    let large = 1.0 - 2.0 / (expf(2.0 * size) + 1.0);
    (if size < 0.625 { small } else { large }).copysign(x)
}

pub fn exp(x: f64) -> f64 {
    const SHIFT: f64 = 1.5 * (1u64 << 52) as f64;
    let x = limit!(x, -747.0, 711.0);
    let shifted = x * std::f64::consts::LOG2_E + SHIFT;
    let (k, exponent) = (shifted - SHIFT, shifted.to_bits() as i32);
    let r = x - k * WIDE_LN_2_PARTS.0 - k * WIDE_LN_2_PARTS.1;
    let tail = polynomial!(
        r; 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0, 1.0 / 40_320.0, 1.0 / 362_880.0,
        1.0 / 3_628_800.0, 1.0 / 39_916_800.0, 1.0 / 479_001_600.0, 1.0 / 6_227_020_800.0
    );
    let power = |k: i32| f64::from_bits((k.wrapping_add(1023) as u64) << 52);
    (1.0 + (r + r * r * tail)) * power(exponent >> 1) * power(exponent.wrapping_sub(exponent >> 1))
}

pub fn log(x: f64) -> f64 {
    const LOWEST: u64 = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let (normal, bias) = if x < f64::MIN_POSITIVE {
        (x * (1u64 << 54) as f64, 54.0)
    } else {
        (x, 0.0)
    };
    let offset = normal.to_bits().wrapping_sub(LOWEST);
    let k = f64::from((offset >> 32) as i32 >> 20) - bias;
    let f = f64::from_bits((offset & ((1 << 52) - 1)).wrapping_add(LOWEST)) - 1.0;
    // ln(1 + f) = 2 atanh s = 2s + s * series, and 2s = f - s * f.
    let s = f / (2.0 + f);
    let z = s * s;
    let series = z
        * polynomial!(
            z; 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0, 2.0 / 11.0, 2.0 / 13.0, 2.0 / 15.0, 2.0 / 17.0, 2.0 / 19.0, 2.0 / 21.0
        );
    let result = s * (series - f) + k * WIDE_LN_2_PARTS.1 + f + k * WIDE_LN_2_PARTS.0;
    let special = if x == 0.0 {
        f64::NEG_INFINITY
    } else if x < 0.0 {
        f64::NAN
    } else {
        x
    };
    if (x > 0.0) & (x < f64::INFINITY) {
        result
    } else {
        special
    }
}

macro_rules! powi {
    ($name:ident, $float:ty) => {
        /// By repeated squaring, in the order that the host's runtime library uses.
        pub fn $name(mut base: $float, exponent: i32) -> $float {
            let (mut product, mut rest) = (1.0, exponent.unsigned_abs());
            while rest != 0 {
                if rest % 2 == 1 {
                    product *= base;
                }
                (base, rest) = (base * base, rest / 2);
            }
            if exponent < 0 { 1.0 / product } else { product }
        }
    };
}

powi!(powi_f32, f32);
powi!(powi_f64, f64);

#[cfg(test)]
mod tests {
    use super::*;

    const SPECIAL: [f32; 8] = [
        0.0,
        -0.0,
        1.0,
        -1.0,
        f32::INFINITY,
        f32::NEG_INFINITY,
        f32::MIN_POSITIVE,
        f32::MAX,
    ];

    #[track_caller]
    fn check(ours: fn(f32) -> f32, exact: fn(f64) -> f64) {
        let near_one = (0..60_000).map(|step| 0.4 + step as f32 / 20_000.0);
        for x in (0..=u32::MAX)
            .step_by(20_011)
            .map(f32::from_bits)
            .chain(near_one)
            .chain(SPECIAL)
        {
            let (got, want) = (ours(x), exact(x.into()) as f32);
            assert!(
                got.to_bits().abs_diff(want.to_bits()) <= 1 || (got.is_nan() && want.is_nan()),
                "at {x:e}: {got:e}, not {want:e}"
            );
        }
    }

    #[test]
    fn f32_functions_are_within_one_ulp_of_the_rounded_result() {
        check(expf, f64::exp);
        check(exp2f, f64::exp2);
        check(logf, f64::ln);
        check(log2f, f64::log2);
        check(log10f, f64::log10);
        check(asinf, f64::asin);
        check(cbrtf, f64::cbrt);
        check(
            |x| hypotf(x, 0.75 * x),
            |x| x.hypot((0.75 * x as f32).into()),
        );
        check(|x| hypotf(1.3, x), |x| x.hypot(1.3f32.into()));
        check(tanhf, f64::tanh);
    }

    #[test]
    fn f64_functions_are_within_one_ulp_of_the_hosts() {
        let everywhere = (0..=u64::MAX)
            .step_by(184_467_440_737_099)
            .map(f64::from_bits);
        let moderate = (-80_000..80_000)
            .flat_map(|step| [f64::from(step) / 103.0, 1.0 + f64::from(step) / 90_001.0]);
        for x in everywhere.chain(moderate).chain(SPECIAL.map(f64::from)) {
            for (got, want) in [(exp(x), x.exp()), (log(x), x.ln())] {
                assert!(
                    got.to_bits().abs_diff(want.to_bits()) <= 1 || (got.is_nan() && want.is_nan()),
                    "at {x:e}: {got:e}, not {want:e}"
                );
            }
        }
    }
}
