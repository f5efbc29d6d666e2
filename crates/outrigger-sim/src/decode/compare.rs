//! Comparison, selection and classification.

use super::bits::{AND, OR, XOR};
use super::float::{double, input, single};
use super::{Decoder, Rule};
use crate::float::Rounding;
use crate::program::op::{Flow, Input, Mode, formula};
use crate::ptx::Result;
use crate::ptx::syntax::Form;
use crate::ptx::types::{Class, Type, low_bits};

const SELECTABLE: &str = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f32 f64";
const COMPARABLE: &str = "b16 b32 b64 u16 u32 u64 s16 s32 s64 f16 f16x2 bf16 bf16x2 f32 f64";

pub const SELECT: Rule = (
    formula!(hot | a, b, c, _ | b ^ (a ^ b) & (c & 1).wrapping_neg()),
    Flow::Select,
);
const NOT: Rule = (formula!(|a, _, _, _| !a), Flow::Bitwise);

/// A comparison is the set of outcomes for which it holds: less (1), equal (2), greater (4) and unordered (8).
pub fn outcomes(name: &str, class: Class) -> Option<u8> {
    Some(match (name, class) {
        ("eq", _) => 2,
        ("ne", _) => 5,
        (_, Class::Bits) => return None,
        ("lt", _) | ("lo", Class::Unsigned) => 1,
        ("le", _) | ("ls", Class::Unsigned) => 3,
        ("gt", _) | ("hi", Class::Unsigned) => 4,
        ("ge", _) | ("hs", Class::Unsigned) => 6,
        ("num", Class::Float(_)) => 7,
        ("nan", Class::Float(_)) => 8,
        (_, Class::Float(_)) => 8 | outcomes(name.strip_suffix('u')?, Class::Signed)?,
        _ => return None,
    })
}

#[inline(always)]
pub fn holds<T: PartialOrd>(a: T, b: T, outcomes: u8) -> u64 {
    let has = |bit: u8| u64::from(outcomes >> bit & 1);
    if a < b {
        has(0)
    } else if a == b {
        has(1)
    } else if a > b {
        has(2)
    } else {
        has(3)
    }
}

fn comparison(mode: Mode) -> Rule {
    let integer_flow = if matches!(mode.variant, 2 | 5) {
        Flow::Equality
    } else {
        Flow::Order
    };
    match mode.ty {
        Type::F32 if !mode.flush => (
            formula!(hot | a, b, _, m | holds(single(a), single(b), m.variant)),
            Flow::Mixes,
        ),
        Type::F64 => (
            formula!(hot | a, b, _, m | holds(double(a), double(b), m.variant)),
            Flow::Mixes,
        ),
        ty if ty.is_float() => (
            formula!(|a, b, _, m| holds(input(a, m), input(b, m), m.variant)),
            Flow::Mixes,
        ),
        Type::S32 => (
            formula!(hot | a, b, _, m | holds(a as i32, b as i32, m.variant)),
            integer_flow,
        ),
        Type::U32 | Type::B32 => (
            formula!(hot | a, b, _, m | holds(a as u32, b as u32, m.variant)),
            integer_flow,
        ),
        ty if ty.is_signed() => (
            formula!(
                hot | a,
                b,
                _,
                m | holds(m.ty.extend(a) as i64, m.ty.extend(b) as i64, m.variant)
            ),
            integer_flow,
        ),
        _ => (
            formula!(
                hot | a,
                b,
                _,
                m | holds(m.ty.extend(a), m.ty.extend(b), m.variant)
            ),
            integer_flow,
        ),
    }
}

impl Decoder<'_, '_> {
    pub fn compare(&mut self) -> Result<()> {
        let to = if self.opcode == "set" {
            self.ty("u16 u32 s16 s32 f16 f16x2 bf16 bf16x2 f32")?
        } else {
            Type::PRED
        };
        let ty = self.ty(COMPARABLE)?;
        let Some(variant) = self.take(|name| outcomes(name, ty.class)) else {
            return self.error("needs a comparison that suits its type, such as .eq");
        };
        let mode = Mode {
            variant,
            flush: ty.is_float() && self.flag("ftz"),
            ..Mode::of(ty.element())
        };
        let combiner = self
            .one_of(&["and", "or", "xor"])
            .map(|index| [AND, OR, XOR][index]);
        let operands = self.operand_count(3 + usize::from(combiner.is_some()))?;
        let sources = [
            (self.source(&operands[1], ty)?, ty.bits),
            (self.source(&operands[2], ty)?, ty.bits),
        ];
        let is_pair = matches!(operands[0].form, Form::Pair(_));
        if to == Type::PRED && combiner.is_none() && !is_pair {
            let result = self.target(&operands[0], to)?;
            self.compute(result, comparison(mode), mode, &sources);
            return Ok(());
        }

        // The second truth is that of the upper halves, or else the opposite of the first.
        let first = self.intermediate(comparison(mode), mode, &sources);
        let second = if ty.count == 2 {
            let upper = sources.map(|(source, bits)| (self.shifted_down(source, bits), bits));
            self.intermediate(comparison(mode), mode, &upper)
        } else {
            self.intermediate(NOT, mode, &[(first, 1)])
        };
        let mut truths = [first, second];
        if let Some(combiner) = combiner {
            let other = self.source(&operands[3], Type::PRED)?;
            truths =
                truths.map(|truth| self.intermediate(combiner, mode, &[(truth, 1), (other, 1)]));
        }
        if to == Type::PRED {
            for (result, truth) in self.target_pair(&operands[0], to)?.into_iter().zip(truths) {
                self.assign(result, truth);
            }
            return Ok(());
        }
        let yes = self.constant(if to.is_float() {
            to.format().encode(1.0, Rounding::Zero)
        } else {
            low_bits(to.bits)
        });
        let values = truths.map(|truth| {
            self.intermediate(SELECT, mode, &[(yes, 32), (Input::ZERO, 32), (truth, 1)])
        });
        let result = self.target(&operands[0], to)?;
        if ty.count == 2 {
            self.join(result, values, 16)
        } else {
            self.assign(result, values[0])
        }
        Ok(())
    }

    pub fn select(&mut self) -> Result<()> {
        let ty = self.ty(SELECTABLE)?;
        if self.opcode == "selp" {
            return self.plain(SELECT, Mode::of(ty), &[ty, ty, Type::PRED]);
        }
        let chooser = self.ty("s32 f32")?;
        let mode = Mode {
            variant: 6,
            flush: chooser.is_float() && self.flag("ftz"),
            ..Mode::of(chooser)
        };
        let [d, a, b, c] = self.operands()?;
        let c = self.source(c, chooser)?;
        let truth = self.intermediate(comparison(mode), mode, &[(c, 32), (Input::ZERO, 32)]);
        let sources = [
            (self.source(a, ty)?, ty.bits),
            (self.source(b, ty)?, ty.bits),
            (truth, 1),
        ];
        let result = self.target(d, ty)?;
        self.compute(result, SELECT, Mode::of(ty), &sources);
        Ok(())
    }

    pub fn classify(&mut self) -> Result<()> {
        // Sets of: normal or zero (1), subnormal (2), infinite (4) and NaN (8).
        let test = self.required(&[
            "finite",
            "infinite",
            "number",
            "notanumber",
            "normal",
            "subnormal",
        ])?;
        let ty = self.ty("f32 f64")?;
        let formula = formula!(|a, _, _, m| {
            let class = match input(a, m) {
                value if value.is_nan() => 8,
                value if value.is_infinite() => 4,
                value if value != input(a, Mode { flush: true, ..m }) => 2,
                _ => 1,
            };
            (class & m.variant != 0).into()
        });
        self.plain(
            (formula, Flow::Mixes),
            Mode {
                to: Type::PRED,
                variant: [3, 4, 7, 8, 1, 2][test],
                ..Mode::of(ty)
            },
            &[ty],
        )
    }
}
