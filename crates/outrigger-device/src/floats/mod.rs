//! Formats floats as `std` does, in a tenth of its code.
//!
//! `std`'s fast algorithms take a driver's compiler many seconds, even where they only serve a line that is never printed.

mod digits;

use std::fmt::{Alignment, Formatter, Result, Write};

use self::digits::{Binary, Digits, Limit};

/// The trait that formats.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    Display,
    Debug,
    /// With its letter.
    Exponent(u8),
}

macro_rules! formatters {
    ($($name:ident $float:ident $style:expr;)*) => {$(
        /// Stands in for the `fmt` of that trait and type.
        pub fn $name(float: &$float, formatter: &mut Formatter) -> Result {
            let shape = [$float::MANTISSA_DIGITS - 1, 8 * size_of::<$float>() as u32 - 1];
            write(float.to_bits().into(), shape[0], shape[1], $style, formatter)
        }
    )*};
}

formatters! {
    display_f32 f32 Style::Display;
    display_f64 f64 Style::Display;
    debug_f32 f32 Style::Debug;
    debug_f64 f64 Style::Debug;
    lower_exp_f32 f32 Style::Exponent(b'e');
    lower_exp_f64 f64 Style::Exponent(b'e');
    upper_exp_f32 f32 Style::Exponent(b'E');
    upper_exp_f64 f64 Style::Exponent(b'E');
}

/// The float has its exponent from one bit on, and its sign at another.
#[inline(never)]
fn write(bits: u64, exponent_at: u32, sign_at: u32, style: Style, to: &mut Formatter) -> Result {
    let (one, highest) = (1 << exponent_at, (1 << (sign_at - exponent_at)) - 1);
    let (fraction, biased) = (bits & (one - 1), (bits >> exponent_at) as i32 & highest);
    let precision = to.precision().map(|precision| i32::from(precision as u16));
    let mut text = Text {
        sign: match bits >> sign_at != 0 {
            _ if biased == highest && fraction != 0 => None,
            true => Some('-'),
            false => to.sign_plus().then_some('+'),
        },
        digits: Digits::zero(),
        indices: 0..0,
        point: 0,
        tail: u64::from_le_bytes(*if fraction == 0 {
            b"inf\0\0\0\0\0"
        } else {
            b"NaN\0\0\0\0\0"
        }),
    };
    if biased == highest {
        return text.pad(to);
    }
    let float = Binary {
        mantissa: if biased == 0 {
            fraction
        } else {
            fraction | one
        },
        exponent: biased.max(1) - highest / 2 - exponent_at as i32,
        is_lopsided: fraction == 0,
    };
    if float.mantissa != 0 {
        let limit = match (precision, style) {
            (None, _) => Limit::Shortest,
            (Some(places), Style::Exponent(_)) => Limit::Digits(places + 1),
            (Some(places), _) => Limit::Places(places),
        };
        text.digits.fill(float, limit);
    }
    let (count, point) = (text.digits.count, text.digits.point);
    let letter = match style {
        Style::Exponent(letter) => Some(letter),
        Style::Debug if precision.is_none() && !(-3..=16).contains(&point) => Some(b'e'),
        _ => None,
    };
    text.tail = letter.map_or(0, |letter| exponent(letter, point - 1));
    text.point = if letter.is_some() { 1 } else { point };
    let least = i32::from(style == Style::Debug && letter.is_none());
    let places = precision.unwrap_or((count - text.point).max(least));
    text.indices = (text.point - 1).min(0)..text.point + places;
    text.pad(to)
}

/// As the [tail](Text::tail) of a text.
fn exponent(letter: u8, power: i32) -> u64 {
    let (mut tail, mut rest) = (0, power.unsigned_abs());
    while rest != 0 || tail == 0 {
        (tail, rest) = (tail << 8 | u64::from(b'0' | (rest % 10) as u8), rest / 10);
    }
    if power < 0 {
        tail = tail << 8 | u64::from(b'-');
    }
    tail << 8 | u64::from(letter)
}

/// A number before its padding.
struct Text {
    sign: Option<char>,
    digits: Digits,
    /// The digits that are shown, and the one that a point comes before.
    indices: std::ops::Range<i32>,
    point: i32,
    /// The letters after them, from the lowest byte on.
    tail: u64,
}

impl Text {
    fn pad(&self, to: &mut Formatter) -> Result {
        let tail = 8 - self.tail.leading_zeros() as i32 / 8;
        let signs = i32::from(self.sign.is_some());
        let points = i32::from(self.indices.contains(&self.point));
        let length = signs + (self.indices.end - self.indices.start) + points + tail;
        let spare = (i32::from(to.width().unwrap_or(0) as u16) - length).max(0);
        let [before, zeros, after] = match to.align() {
            _ if to.sign_aware_zero_pad() => [0, spare, 0],
            Some(Alignment::Left) => [0, 0, spare],
            Some(Alignment::Center) => [spare / 2, 0, spare - spare / 2],
            _ => [spare, 0, 0],
        };
        repeat(to, to.fill(), before)?;
        repeat(to, self.sign.unwrap_or('+'), signs)?;
        repeat(to, '0', zeros)?;
        for index in self.indices.clone() {
            repeat(to, '.', i32::from(index == self.point))?;
            repeat(to, char::from(b'0' | self.digits.at(index)), 1)?;
        }
        let mut rest = self.tail;
        while rest != 0 {
            repeat(to, char::from(rest as u8), 1)?;
            rest >>= 8;
        }
        repeat(to, to.fill(), after)
    }
}

#[inline(never)]
fn repeat(to: &mut Formatter, letter: char, times: i32) -> Result {
    (0..times).try_for_each(|_| to.write_char(letter))
}

#[cfg(test)]
mod tests {
    use std::fmt;

    use super::*;

    macro_rules! compare {
        ($name:ident, $float:ty, $($format:ident $ours:ident),*) => {
            fn $name(float: $float) {
                struct Ours($float);
                $(impl fmt::$format for Ours {
                    fn fmt(&self, formatter: &mut Formatter) -> Result {
                        $ours(&self.0, formatter)
                    }
                })*
                let places = (float.to_bits() % 23) as usize;
                compare!(@ float, Ours(float), "{}" "{:?}" "{:e}" "{:.0}" "{:.1}" "{:.0E}" "{:+012?}" "{:é^9.2e}" "{:<+8.3?}");
                assert_eq!(format!("{0:.1$} {0:.1$e}", Ours(float), places), format!("{float:.places$} {float:.places$e}"));
                if places == 0 {
                    compare!(@ float, Ours(float), "{:.1100}" "{:<030}" "{:30}");
                }
            }
        };
        (@ $theirs:expr, $ours:expr, $($text:literal)*) => {
            $(assert_eq!(format!($text, $ours), format!($text, $theirs), "{} of {:#x}", $text, $theirs.to_bits());)*
        };
    }

    compare!(narrow, f32, Display display_f32, Debug debug_f32, LowerExp lower_exp_f32, UpperExp upper_exp_f32);
    compare!(wide, f64, Display display_f64, Debug debug_f64, LowerExp lower_exp_f64, UpperExp upper_exp_f64);

    fn around(float: f64) {
        [float.next_down(), float, -float.next_up()]
            .into_iter()
            .for_each(wide);
        let float = float as f32;
        [float.next_down(), float, -float.next_up()]
            .into_iter()
            .for_each(narrow);
    }

    #[test]
    fn the_edges_read_as_in_std() {
        let specials = [
            0.0,
            -0.0,
            f64::NAN,
            -f64::NAN,
            f64::INFINITY,
            f64::NEG_INFINITY,
        ];
        let limits = [
            f64::MAX,
            f64::MIN_POSITIVE,
            f32::MAX.into(),
            f32::MIN_POSITIVE.into(),
        ];
        let twos = (-1074..1024)
            .step_by(13)
            .map(|power| f64::from(power).exp2());
        let tens = (-323..309).filter(|power: &i32| power.abs() < 46 || power % 17 == 0);
        let tens = tens.map(|power| format!("1e{power}").parse().unwrap());
        let ties = (1..200).flat_map(|n| [16.0, 200.0, 0.2].map(|by| f64::from(n) / by));
        (specials
            .into_iter()
            .chain(limits)
            .chain(twos)
            .chain(tens)
            .chain(ties))
        .for_each(around);
    }

    /// `OUTRIGGER_FLOATS` is how many.
    #[test]
    fn random_floats_read_as_in_std() {
        let count = std::env::var("OUTRIGGER_FLOATS").map_or(500, |count| count.parse().unwrap());
        let mut bits = 1u64;
        for _ in 0..count {
            bits = bits.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            wide(f64::from_bits(bits));
            wide((bits >> 11) as f64 / f64::from(1 << (bits >> 60)));
            narrow(f32::from_bits((bits >> 32) as u32));
        }
    }
}
