//! Float arithmetic. Round-to-nearest on `.f32` and `.f64` runs on the host's unit, and the rest in software.

use super::Decoder;
use crate::float::{Format, Rounding};
use crate::program::op::{Clamp, Flow, Formula, Mode, formula};
use crate::ptx::Result;
use crate::ptx::types::Type;

pub const FLOATS: &str = "f16 f16x2 bf16 bf16x2 f32 f64";
pub const ROUNDINGS: [&str; 4] = ["rn", "rz", "rm", "rp"];

pub const ADD: Formula =
    formula!(|a, b, _, m| output(m.to.format().add(input(a, m), input(b, m), m.rounding), m));
pub const EXTREME: Formula = formula!(extreme);

/// The variants of [`EXTREME`].
pub const GREATER: u8 = 1;
const KEEPS_NAN: u8 = 2;
const XOR_SIGN: u8 = 4;

/// An operand's value, after `.ftz`.
#[inline]
pub fn input(bits: u64, mode: Mode) -> f64 {
    let format = mode.ty.format();
    format.decode(if mode.flush { format.flush(bits) } else { bits })
}

/// A result's bits, after `.ftz`, `.sat` and `.relu`.
pub fn output(bits: u64, mode: Mode) -> u64 {
    let format = mode.to.format();
    let bits = if mode.flush { format.flush(bits) } else { bits };
    if mode.clamp == Clamp::None {
        return bits;
    }
    match format.decode(bits) {
        value if value.is_nan() && mode.clamp == Clamp::Positive => format.nan(),
        value if value.is_nan() || value <= 0.0 => 0,
        value if value > 1.0 && mode.clamp == Clamp::Saturate => format.encode(1.0, Rounding::Zero),
        _ => bits,
    }
}

/// The result of `neg` or `abs`. They are arithmetic, so a NaN does not get the new sign: the manual has `abs.f64` pass
/// it on as it is, and leaves the others open.
#[inline]
fn with_sign(old: u64, new: u64, mode: Mode) -> u64 {
    let format = mode.ty.format();
    match format.decode(old).is_nan() {
        true if mode.ty == Type::F64 => old,
        true => format.nan(),
        false => output(new, mode),
    }
}

/// As [`output`], for an operation that can round up to the least normal number. `scaled` rounds a multiple of its result.
///
/// `.ftz` flushes what is below that number after rounding to full precision, which rounding twice the result shows.
pub fn inexact_output(mode: Mode, scaled: impl Fn(Format, f64) -> u64) -> u64 {
    let format = mode.to.format();
    let (bits, least) = (scaled(format, 1.0), format.least_normal());
    let magnitude = |bits: u64| bits & (format.sign_bit() - 1);
    let is_tiny =
        mode.flush && magnitude(bits) == least && magnitude(scaled(format, 2.0)) < 2 * least;
    output(if is_tiny { bits ^ least } else { bits }, mode)
}

/// Rounds a value that was worked out in double precision.
fn rounded(value: f64, mode: Mode) -> u64 {
    output(mode.to.format().encode(value, Rounding::NearestEven), mode)
}

#[inline(always)]
pub fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

#[inline(always)]
pub fn double(bits: u64) -> f64 {
    f64::from_bits(bits)
}

/// Cards give one NaN for every single-precision operation.
#[inline(always)]
pub fn single_bits(value: f32) -> u64 {
    if value.is_nan() {
        0x7fff_ffff
    } else {
        value.to_bits().into()
    }
}

fn extreme(a: u64, b: u64, _: u64, mode: Mode) -> u64 {
    let (format, has) = (mode.ty.format(), |variant: u8| mode.variant & variant != 0);
    let sign = if has(XOR_SIGN) { format.sign_bit() } else { 0 };
    let (x, y) = (input(a & !sign, mode), input(b & !sign, mode));
    let chosen = match (x.is_nan(), y.is_nan()) {
        (false, false) if x.total_cmp(&y).is_gt() == has(GREATER) => a,
        (false, false) => b,
        (false, true) if !has(KEEPS_NAN) => a,
        (true, false) if !has(KEEPS_NAN) => b,
        _ if format == Format::F64 => b | 1 << 51,
        _ => return format.nan(),
    };
    output(chosen & !sign | (a ^ b) & sign, mode)
}

fn native(opcode: &str, format: Format) -> Option<Formula> {
    Some(match (opcode, format) {
        ("add", Format::F32) => formula!(hot | a, b, _, _ | single_bits(single(a) + single(b))),
        ("sub", Format::F32) => formula!(hot | a, b, _, _ | single_bits(single(a) - single(b))),
        ("mul", Format::F32) => formula!(hot | a, b, _, _ | single_bits(single(a) * single(b))),
        ("div", Format::F32) => formula!(hot | a, b, _, _ | single_bits(single(a) / single(b))),
        ("rcp", Format::F32) => formula!(hot | a, _, _, _ | single_bits(single(a).recip())),
        ("sqrt", Format::F32) => formula!(hot | a, _, _, _ | single_bits(single(a).sqrt())),
        ("fma" | "mad", Format::F32) => {
            formula!(
                hot | a,
                b,
                c,
                _ | single_bits(single(a).mul_add(single(b), single(c)))
            )
        }
        ("add", Format::F64) => formula!(hot | a, b, _, _ | (double(a) + double(b)).to_bits()),
        ("sub", Format::F64) => formula!(hot | a, b, _, _ | (double(a) - double(b)).to_bits()),
        ("mul", Format::F64) => formula!(hot | a, b, _, _ | (double(a) * double(b)).to_bits()),
        ("div", Format::F64) => formula!(hot | a, b, _, _ | (double(a) / double(b)).to_bits()),
        ("rcp", Format::F64) => formula!(hot | a, _, _, _ | double(a).recip().to_bits()),
        ("sqrt", Format::F64) => formula!(hot | a, _, _, _ | double(a).sqrt().to_bits()),
        ("fma" | "mad", Format::F64) => {
            formula!(
                hot | a,
                b,
                c,
                _ | double(a).mul_add(double(b), double(c)).to_bits()
            )
        }
        _ => return None,
    })
}

fn software(opcode: &str) -> Formula {
    match opcode {
        "add" => ADD,
        "sub" => formula!(|a, b, _, m| output(
            m.to.format().add(input(a, m), -input(b, m), m.rounding),
            m
        )),
        "mul" => formula!(
            |a, b, _, m| inexact_output(m, |format, scale| format.multiply(
                scale * input(a, m),
                input(b, m),
                m.rounding
            ))
        ),
        "div" => formula!(
            |a, b, _, m| inexact_output(m, |format, scale| format.divide(
                scale * input(a, m),
                input(b, m),
                m.rounding
            ))
        ),
        "rcp" => formula!(
            |a, _, _, m| inexact_output(m, |format, scale| format.divide(
                scale,
                input(a, m),
                m.rounding
            ))
        ),
        "sqrt" => formula!(|a, _, _, m| output(m.to.format().sqrt(input(a, m), m.rounding), m)),
        _ => formula!(|a, b, c, m| inexact_output(m, |format, scale| format.fma(
            scale * input(a, m),
            input(b, m),
            scale * input(c, m),
            m.rounding
        ))),
    }
}

/// The `.approx.ftz.f64` forms read and write only the upper word.
fn upper_word(a: u64, mode: Mode, function: fn(f64) -> f64) -> u64 {
    let result = function(input(a >> 32 << 32, mode));
    if result.is_nan() || double(a).is_nan() {
        0x7fff_ffff << 32
    } else {
        rounded(result, mode) >> 32 << 32
    }
}

impl Decoder<'_, '_> {
    pub fn float_arithmetic(&mut self) -> Result<()> {
        let sources = match self.opcode {
            "rcp" | "sqrt" => 1,
            "fma" | "mad" => 3,
            _ => 2,
        };
        let divides = matches!(self.opcode, "div" | "rcp" | "sqrt");
        let ty = self.ty(if divides || self.opcode == "mad" {
            "f32 f64"
        } else {
            FLOATS
        })?;
        let rounding = self.rounding(ROUNDINGS);
        let approximate = divides && rounding.is_none() && self.flag("approx");
        let full = self.opcode == "div" && rounding.is_none() && !approximate && self.flag("full");
        if rounding.is_none() && !approximate && !full && (divides || sources == 3) {
            return self.error("needs a rounding modifier such as .rn");
        }
        let mut mode = Mode {
            rounding: rounding.unwrap_or(Rounding::NearestEven),
            ..Mode::of(ty)
        };
        mode.flush = (ty != Type::F64 || self.opcode == "rcp") && self.flag("ftz");
        if !divides && ty != Type::F64 && self.flag("sat") {
            mode.clamp = Clamp::Saturate;
        } else if sources == 3 && ty.bits == 16 && self.flag("relu") {
            mode.clamp = Clamp::Positive;
        }
        let formula = match self.opcode {
            "rcp" if approximate && ty == Type::F64 => {
                formula!(|a, _, _, m| upper_word(a, m, f64::recip))
            }
            // This multiplies by a reciprocal, which underflows for divisors above 2^126.
            "div" if approximate => formula!(|a, b, _, m| match (input(a, m), input(b, m)) {
                (a, b) if b.abs() > 1.0 / f64::from(f32::MIN_POSITIVE) =>
                    rounded(a * 0f64.copysign(b), m),
                (a, b) => rounded(a / b, m),
            }),
            opcode
                if mode.flush
                    || mode.clamp != Clamp::None
                    || mode.rounding != Rounding::NearestEven =>
            {
                software(opcode)
            }
            opcode => native(opcode, ty.format()).unwrap_or_else(|| software(opcode)),
        };
        self.plain((formula, Flow::Mixes), mode, &[ty; 3][..sources])
    }

    pub fn float_extreme(&mut self) -> Result<()> {
        let ty = self.ty(FLOATS)?;
        let mut mode = Mode {
            variant: if self.opcode == "max" { GREATER } else { 0 },
            ..Mode::of(ty)
        };
        if ty != Type::F64 {
            mode.flush = self.flag("ftz");
            mode.variant |= if self.flag("NaN") { KEEPS_NAN } else { 0 };
            if self.flag("xorsign") {
                self.required(&["abs"])?;
                mode.variant |= XOR_SIGN;
            }
        }
        self.plain((EXTREME, Flow::Mixes), mode, &[ty, ty])
    }

    pub fn float_sign(&mut self) -> Result<()> {
        if self.opcode == "copysign" {
            let ty = self.ty("f32 f64")?;
            let formula = formula!(|a, b, _, m| b ^ (a ^ b) & 1 << (m.ty.bits - 1));
            return self.plain((formula, Flow::Moves(3)), Mode::of(ty), &[ty, ty]);
        }
        let ty = self.ty(FLOATS)?;
        let mode = Mode {
            flush: ty != Type::F64 && self.flag("ftz"),
            ..Mode::of(ty)
        };
        let formula = match self.opcode {
            "abs" => formula!(
                hot | a,
                _,
                _,
                m | with_sign(a, a & !(1 << (m.ty.bits - 1)), m)
            ),
            _ => formula!(hot | a, _, _, m | with_sign(a, a ^ 1 << (m.ty.bits - 1), m)),
        };
        self.plain((formula, Flow::Mixes), mode, &[ty])
    }

    /// The manual only bounds the error of these, so the nearest value is one right answer.
    pub fn approximation(&mut self) -> Result<()> {
        self.required(&["approx"])?;
        let ty = self.ty(match self.opcode {
            "rsqrt" => "f32 f64",
            "ex2" | "tanh" => "f16 f16x2 bf16 bf16x2 f32",
            _ => "f32",
        })?;
        let mode = Mode {
            flush: self.opcode != "tanh" && self.flag("ftz"),
            ..Mode::of(ty)
        };
        let formula = match self.opcode {
            "rsqrt" if mode.flush && ty == Type::F64 => {
                formula!(|a, _, _, m| upper_word(a, m, |a| a.sqrt().recip()))
            }
            "rsqrt" => formula!(|a, _, _, m| rounded(input(a, m).sqrt().recip(), m)),
            "sin" => formula!(|a, _, _, m| rounded(input(a, m).sin(), m)),
            "cos" => formula!(|a, _, _, m| rounded(input(a, m).cos(), m)),
            "lg2" => formula!(|a, _, _, m| rounded(input(a, m).log2(), m)),
            "ex2" => formula!(|a, _, _, m| rounded(input(a, m).exp2(), m)),
            _ => formula!(|a, _, _, m| rounded(input(a, m).tanh(), m)),
        };
        self.plain((formula, Flow::Mixes), mode, &[ty])
    }
}
