//! IEEE arithmetic in any of PTX's formats and rounding modes, which the host has no portable way to ask for.
//!
//! Every format's values are exact as `f64`, so operands arrive as `f64`. A result is worked out exactly, or with a
//! sticky lowest bit, and is rounded once.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    E4M3,
    E5M2,
    F16,
    BF16,
    /// Held in the top 19 bits of a word.
    TF32,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

/// `digits * 2^exponent`, with a sign.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    digits: u128,
    exponent: i32,
}

impl Exact {
    fn of(finite: f64) -> Self {
        let bits = finite.to_bits();
        let biased = (bits >> 52 & 0x7ff) as i32;
        Self {
            negative: finite.is_sign_negative(),
            digits: (bits & ((1 << 52) - 1) | u64::from(biased != 0) << 52).into(),
            exponent: biased.max(1) - 1075,
        }
    }

    /// The same non-zero value with its leading digit at bit `top`.
    fn aligned(self, top: u32) -> Self {
        let shift = top - self.digits.ilog2();
        Self {
            digits: self.digits << shift,
            exponent: self.exponent - shift as i32,
            ..self
        }
    }

    fn times(self, other: Self) -> Self {
        Self {
            negative: self.negative != other.negative,
            digits: self.digits * other.digits,
            exponent: self.exponent + other.exponent,
        }
    }

    fn plus(self, other: Self, rounding: Rounding) -> Self {
        let mut sum = match (self.digits, other.digits) {
            (0, _) => other,
            (_, 0) => self,
            _ => {
                let (mut large, mut small) = (self.aligned(125), other.aligned(125));
                if (large.exponent, large.digits) < (small.exponent, small.digits) {
                    (large, small) = (small, large);
                }
                let shift = (large.exponent - small.exponent) as u32;
                let addend = small.digits.unbounded_shr(shift)
                    | u128::from(small.digits.trailing_zeros() < shift);
                let digits = if large.negative == small.negative {
                    large.digits + addend
                } else {
                    large.digits - addend
                };
                Self { digits, ..large }
            }
        };
        if sum.digits == 0 && self.negative != other.negative {
            sum.negative = rounding == Rounding::Down;
        }
        sum
    }
}

impl Format {
    /// Bits of exponent, of fraction, and of padding below the fraction.
    fn fields(self) -> (u32, u32, u32) {
        match self {
            Self::E4M3 => (4, 3, 0),
            Self::E5M2 => (5, 2, 0),
            Self::F16 => (5, 10, 0),
            Self::BF16 => (8, 7, 0),
            Self::TF32 => (8, 10, 13),
            Self::F32 => (8, 23, 0),
            Self::F64 => (11, 52, 0),
        }
    }

    pub fn sign_bit(self) -> u64 {
        let (exponent, fraction, padding) = self.fields();
        1 << (exponent + fraction + padding)
    }

    /// PTX's canonical NaN.
    pub fn nan(self) -> u64 {
        (self.sign_bit() - 1) >> self.fields().2 << self.fields().2
    }

    /// The least magnitude that is not finite. E4M3 has no infinity, so there it is the NaN.
    fn infinity(self) -> u64 {
        let (exponent, fraction, padding) = self.fields();
        if self == Self::E4M3 {
            0x7f
        } else {
            ((1 << exponent) - 1) << (fraction + padding)
        }
    }

    /// The largest finite value.
    pub fn max(self) -> f64 {
        self.decode(self.infinity() - (1 << self.fields().2))
    }

    /// The exponent of the least subnormal.
    fn least_exponent(self) -> i32 {
        let (exponent, fraction, _) = self.fields();
        2 - (1 << (exponent - 1)) - fraction as i32
    }

    /// The bits of the least number that is not subnormal.
    pub fn least_normal(self) -> u64 {
        let (_, fraction, padding) = self.fields();
        1 << (fraction + padding)
    }

    /// A subnormal becomes zero, with its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & (self.sign_bit() - 1) < self.least_normal() {
            bits & self.sign_bit()
        } else {
            bits
        }
    }

    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 => return f64::from_bits(bits),
            Self::F32 | Self::TF32 => return f32::from_bits(bits as u32).into(),
            Self::BF16 => return f32::from_bits((bits as u32) << 16).into(),
            _ => {}
        }
        let fraction = self.fields().1;
        let magnitude = bits & (self.sign_bit() - 1);
        let value = if magnitude < self.infinity() {
            let biased = (magnitude >> fraction) as i32;
            let digits = magnitude & ((1 << fraction) - 1) | u64::from(biased != 0) << fraction;
            let scale = 1023 + self.least_exponent() + (biased - 1).max(0);
            digits as f64 * f64::from_bits((scale as u64) << 52)
        } else if magnitude == self.infinity() && self != Self::E4M3 {
            f64::INFINITY
        } else {
            return f64::NAN;
        };
        if bits & self.sign_bit() == 0 {
            value
        } else {
            -value
        }
    }

    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        if self == Self::F64 {
            value.to_bits()
        } else if value.is_nan() {
            self.nan()
        } else if value.is_infinite() {
            self.infinity() | if value < 0.0 { self.sign_bit() } else { 0 }
        } else {
            self.round(Exact::of(value), rounding)
        }
    }

    pub fn encode_integer(self, value: i128, rounding: Rounding) -> u64 {
        self.round(
            Exact {
                negative: value < 0,
                digits: value.unsigned_abs(),
                exponent: 0,
            },
            rounding,
        )
    }

    pub fn fma(self, a: f64, b: f64, c: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite() && c.is_finite()) {
            return self.encode(a.mul_add(b, c), rounding);
        }
        self.round(
            Exact::of(a)
                .times(Exact::of(b))
                .plus(Exact::of(c), rounding),
            rounding,
        )
    }

    pub fn add(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        self.fma(a, 1.0, b, rounding)
    }

    pub fn multiply(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite()) {
            return self.encode(a * b, rounding);
        }
        self.round(Exact::of(a).times(Exact::of(b)), rounding)
    }

    pub fn divide(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite()) || a == 0.0 || b == 0.0 {
            return self.encode(a / b, rounding);
        }
        let (a, b) = (Exact::of(a).aligned(125), Exact::of(b).aligned(52));
        let quotient = Exact {
            negative: a.negative != b.negative,
            digits: (a.digits / b.digits) | u128::from(a.digits % b.digits != 0),
            exponent: a.exponent - b.exponent,
        };
        self.round(quotient, rounding)
    }

    pub fn sqrt(self, a: f64, rounding: Rounding) -> u64 {
        if !a.is_finite() || a <= 0.0 {
            return self.encode(a.sqrt(), rounding);
        }
        let mut square = Exact::of(a).aligned(124);
        if square.exponent % 2 != 0 {
            square = square.aligned(125);
        }
        let root = square.digits.isqrt();
        let digits = root | u128::from(root * root != square.digits);
        self.round(
            Exact {
                digits,
                exponent: square.exponent / 2,
                ..square
            },
            rounding,
        )
    }

    fn round(self, value: Exact, rounding: Rounding) -> u64 {
        let sign = if value.negative { self.sign_bit() } else { 0 };
        if value.digits == 0 {
            return sign;
        }
        let (_, fraction, padding) = self.fields();
        let value = value.aligned(126);
        let unit = (value.exponent + 126 - fraction as i32).max(self.least_exponent());
        let dropped = (unit - value.exponent) as u32;
        let kept = value.digits.unbounded_shr(dropped);
        let half = value.digits.unbounded_shr(dropped - 1) & 1 == 1;
        let rest = value.digits.trailing_zeros() < dropped - 1;
        let outwards = rounding
            == if value.negative {
                Rounding::Down
            } else {
                Rounding::Up
            };
        let (increment, may_overflow) = match rounding {
            Rounding::NearestEven => (half && (rest || kept & 1 == 1), true),
            Rounding::NearestAway => (half, true),
            _ => (outwards && (half || rest), outwards),
        };
        // The leading digit of a normal number carries into the exponent field.
        let magnitude =
            (((unit - self.least_exponent()) as u128) << fraction) + kept + u128::from(increment);
        let limit = (self.infinity() >> padding) - u64::from(!may_overflow);
        sign | (magnitude.min(limit.into()) as u64) << padding
    }
}
