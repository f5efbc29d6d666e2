//! Moves and conversions, of values and of addresses.

use super::Decoder;
use super::float::{ROUNDINGS, inexact_output, input, output, single, single_bits};
use crate::float::{Format, Rounding};
use crate::memory::window;
use crate::program::op::{Clamp, Flow, Input, Mode, formula};
use crate::ptx::Result;
use crate::ptx::types::{Class, Space, Type};

const CONVERTIBLE: &str =
    "u8 u16 u32 u64 s8 s16 s32 s64 f16 f16x2 bf16 bf16x2 tf32 f32 f64 e4m3x2 e5m2x2";

/// The variants of [`between_floats`].
const TO_INTEGRAL: u8 = 1;
const STAYS_FINITE: u8 = 2;

/// In a conversion, `.ftz` applies only to the side that is `.f32`. ptxas drops it on the way to `.f16`.
fn flushing(ty: Type, mode: Mode) -> Mode {
    Mode {
        flush: mode.flush && ty == Type::F32 && mode.to.format() != Format::F16,
        ..mode
    }
}

fn between_floats(a: u64, _: u64, _: u64, mode: Mode) -> u64 {
    let (format, mut value) = (mode.to.format(), input(a, flushing(mode.ty, mode)));
    if value.is_nan() && mode.clamp == Clamp::None {
        // A NaN keeps its payload between `.f32` and `.f64`, unless an earlier step has made it the canonical one.
        match (mode.ty, mode.to) {
            (Type::F64, Type::F32) => return (value as f32).to_bits().into(),
            (ty, Type::F64) if ty.bits == 16 || mode.flush => {
                return f64::from(single(Format::F32.nan())).to_bits();
            }
            _ => {}
        }
    }
    if mode.variant & TO_INTEGRAL != 0 {
        value = mode.rounding.to_integer(value);
    }
    if mode.variant & STAYS_FINITE != 0 {
        value = value.clamp(-format.max(), format.max());
    }
    inexact_output(flushing(mode.to, mode), |format, scale| {
        format.encode(scale * value, mode.rounding)
    })
}

fn float_to_integer(a: u64, _: u64, _: u64, mode: Mode) -> u64 {
    match input(a, mode) {
        value if value.is_nan() && (mode.ty.bits == 64 || mode.to.bits == 64) => {
            mode.to.extend(1 << (mode.to.bits - 1))
        }
        value => mode.to.saturate(mode.rounding.to_integer(value) as i128),
    }
}

impl Decoder<'_, '_> {
    pub fn copy(&mut self) -> Result<()> {
        let count = self.one_of(&["v2", "v4"]).map_or(1, |index| 2 << index);
        let ty = self.ty("pred b16 b32 b64 b128 u16 u32 u64 s16 s32 s64 f32 f64")?;
        let [d, a] = self.operands()?;
        let (unpacked, packed) = (self.element_count(d), self.element_count(a));
        if count > 1 || (unpacked, packed) == (1, 1) {
            let (results, mut sources) = (self.targets(d, ty, count)?, self.sources(a, ty, count)?);
            if count > 1 {
                // The elements may trade places.
                sources = sources
                    .into_iter()
                    .map(|source| self.displaced(source, 0))
                    .collect();
            }
            results
                .into_iter()
                .zip(sources)
                .for_each(|(result, source)| self.assign(result, source));
            return Ok(());
        }
        let parts = unpacked.max(packed);
        if ty.class != Class::Bits || !matches!(parts, 2 | 4) || usize::from(ty.bits) < 8 * parts {
            return self.error("packs and unpacks 2 or 4 elements of a type such as .b64");
        }
        let part = Type {
            bits: ty.bits / parts as u8,
            ..ty
        };
        let per_word = usize::from(ty.bits.min(64) / part.bits);
        if unpacked > 1 {
            let words = self.sources(a, ty, 1)?;
            let values: Vec<_> = (0..parts)
                .map(|index| {
                    self.shifted_down(
                        words[index / per_word],
                        (index % per_word) as u8 * part.bits,
                    )
                })
                .collect();
            self.targets(d, part, parts)?
                .into_iter()
                .zip(values)
                .for_each(|(result, value)| self.assign(result, value));
            return Ok(());
        }
        let elements = self.sources(a, part, parts)?;
        for (result, elements) in self
            .targets(d, ty, 1)?
            .into_iter()
            .zip(elements.chunks(per_word))
        {
            let mut word = elements[0];
            for (index, &element) in elements.iter().enumerate().skip(1) {
                let wider = self.temporary();
                self.join(wider, [word, element], index as u8 * part.bits);
                word = Input::Register(wider);
            }
            self.assign(result, word);
        }
        Ok(())
    }

    pub fn convert(&mut self) -> Result<()> {
        if self.flag("pack") {
            return self.saturate_and_pack();
        }
        let (to, ty) = (self.ty(CONVERTIBLE)?, self.ty(CONVERTIBLE)?);
        let mode = self.conversion_mode(ty, to)?;
        let is_plain = mode.clamp == Clamp::None && !mode.flush && mode.variant == 0;
        let nearest = is_plain && mode.rounding == Rounding::NearestEven;
        let formula = match (ty.is_float(), to.is_float()) {
            (false, false) if mode.clamp == Clamp::None => {
                return self.plain(
                    (
                        formula!(hot | a, _, _, m | m.to.extend(m.ty.extend(a))),
                        Flow::Moves(3),
                    ),
                    mode,
                    &[ty],
                );
            }
            (false, false) => formula!(|a, _, _, m| m.to.saturate(m.ty.integer(a))),
            (false, true) if nearest && to == Type::F32 && ty.bits < 64 => {
                formula!(hot | a, _, _, m | single_bits(m.ty.extend(a) as i64 as f32))
            }
            (false, true) => formula!(|a, _, _, m| output(
                m.to.format().encode_integer(m.ty.integer(a), m.rounding),
                m
            )),
            (true, false) if (ty, to, mode.rounding) == (Type::F32, Type::S32, Rounding::Zero) => {
                formula!(hot | a, _, _, _ | single(a) as i32 as u64)
            }
            (true, false) => formula!(float_to_integer),
            (true, true) if nearest && (ty, to) == (Type::F64, Type::F32) => {
                formula!(
                    hot | a,
                    _,
                    _,
                    _ | (f64::from_bits(a) as f32).to_bits().into()
                )
            }
            (true, true) if nearest && (ty, to) == (Type::F32, Type::F64) => {
                formula!(hot | a, _, _, _ | f64::from(single(a)).to_bits())
            }
            // These only move bits, even those of a NaN.
            (true, true)
                if is_plain && (ty == to || (ty.format(), to) == (Format::BF16, Type::F32)) =>
            {
                formula!(|a, _, _, m| a << (m.to.bits - m.ty.bits))
            }
            (true, true) => formula!(between_floats),
        };
        let rule = (formula, Flow::Mixes);
        if ty.count == to.count {
            return self.plain(rule, mode, &[ty]);
        }
        if ty != Type::F32 {
            return self.error("packs a pair only from two .f32 values");
        }
        let [d, a, b] = self.operands()?;
        let halves = [self.source(b, ty)?, self.source(a, ty)?];
        let halves = halves.map(|half| {
            self.intermediate(
                rule,
                Mode {
                    to: to.element(),
                    ..mode
                },
                &[(half, 32)],
            )
        });
        let result = self.target(d, to)?;
        self.join(result, halves, to.bits);
        Ok(())
    }

    fn conversion_mode(&mut self, ty: Type, to: Type) -> Result<Mode> {
        let mut mode = Mode {
            to,
            flush: (ty == Type::F32 || to == Type::F32) && self.flag("ftz"),
            ..Mode::of(ty)
        };
        let has = |format| ty != to && [ty.format(), to.format()].contains(&format);
        let narrows = to.is_float() && (!ty.is_float() || to.bits < ty.bits);
        let may_round =
            narrows || (to.is_float() && (ty.bits == 8 || has(Format::BF16) || has(Format::TF32)));
        let integral = if ty.is_float() && (!to.is_float() || to == ty) {
            self.rounding(["rni", "rzi", "rmi", "rpi"])
        } else {
            None
        };
        let rounding = match integral {
            None if to.format() == Format::TF32 && self.flag("rna") => Some(Rounding::NearestAway),
            None if may_round => self.rounding(ROUNDINGS),
            _ => integral,
        };
        match rounding {
            Some(rounding) => mode.rounding = rounding,
            None if ty.is_float() && !to.is_float() => {
                return self.error("needs an integer rounding modifier such as .rzi");
            }
            None if narrows => {
                return self.error("needs a rounding modifier such as .rn");
            }
            None => {}
        }
        let always_fits = !ty.is_float()
            && !to.is_float()
            && to.bits - u8::from(to.is_signed()) >= ty.bits - u8::from(ty.is_signed())
            && (to.is_signed() || !ty.is_signed());
        if !always_fits && self.flag("sat") {
            mode.clamp = Clamp::Saturate;
        }
        if ty.is_float() && to.is_float() {
            mode.variant = if integral.is_some() { TO_INTEGRAL } else { 0 }
                | if self.flag("satfinite") {
                    STAYS_FINITE
                } else {
                    0
                };
            if self.flag("relu") {
                mode.clamp = Clamp::Positive;
            }
        }
        Ok(mode)
    }

    fn saturate_and_pack(&mut self) -> Result<()> {
        self.required(&["sat"])?;
        let index = self.required(&["u2", "s2", "u4", "s4", "u8", "s8", "u16", "s16"])?;
        let to = Type::new(
            if index % 2 == 0 {
                Class::Unsigned
            } else {
                Class::Signed
            },
            2 << (index / 2),
        );
        let ty = self.ty("s32")?;
        let sources = if to.bits < 16 {
            self.ty("b32").map(|_| 3)?
        } else {
            2
        };
        let formula = formula!(|a, b, c, m| {
            let field = |value| m.to.saturate(m.ty.integer(value)) & ((1 << m.to.bits) - 1);
            (c << m.to.bits | field(a)) << m.to.bits | field(b)
        });
        self.plain(
            (formula, Flow::Mixes),
            Mode { to, ..Mode::of(ty) },
            &[ty; 3][..sources],
        )
    }

    pub fn address_space(&mut self) -> Result<()> {
        let Some(space) = self.take(Space::named) else {
            return self.error("needs a state space such as .global");
        };
        if self.opcode == "isspacep" {
            // Kernel parameters lie within the global window.
            let formula = formula!(|a, _, _, m| {
                let space = window::space(a);
                (space as u8 == m.variant
                    || (space == Space::Parameter && m.variant == Space::Global as u8))
                    .into()
            });
            return self.plain(
                (formula, Flow::Mixes),
                Mode {
                    to: Type::PRED,
                    variant: space as u8,
                    ..Mode::of(Type::B64)
                },
                &[Type::B64],
            );
        }
        let base = if self.flag("to") {
            window::base(space).wrapping_neg()
        } else {
            window::base(space)
        };
        let ty = self.ty("u64")?;
        let [d, a] = self.operands()?;
        let sources = [(self.source(a, ty)?, 64), (self.constant(base), 64)];
        let result = self.target(d, ty)?;
        self.compute(result, super::integer::ADD, Mode::of(ty), &sources);
        Ok(())
    }
}
