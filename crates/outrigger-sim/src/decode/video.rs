//! The video instructions, which work on selected bytes and halves of words.
//!
//! They are rare, so each becomes a short sequence of 64-bit steps: select, operate, saturate, then merge or accumulate.

use super::compare::{holds, outcomes};
use super::integer::ADD;
use super::{Decoder, Rule};
use crate::program::op::{Flow, Input, Mode, formula};
use crate::ptx::Result;
use crate::ptx::syntax::{Form, Operand};
use crate::ptx::types::{Class, Type, low_bits};

const S64: Type = Type::new(Class::Signed, 64);

const SATURATE: Rule = (
    formula!(|a, _, _, m| m.to.saturate((a as i64).into())),
    Flow::Mixes,
);
/// Takes the element of the mode's type that starts at the bit that the variant says.
const EXTRACT: Rule = (
    formula!(|a, _, _, m| m.ty.extend(a >> m.variant)),
    Flow::Moves(3),
);
/// Puts `a` into that element of `b`.
const INSERT: Rule = (
    formula!(|a, b, _, m| b ^ (b ^ a << m.variant) & low_bits(m.ty.bits) << m.variant),
    Flow::Moves(3),
);

pub fn is_video(opcode: &str) -> bool {
    match opcode.strip_suffix(['2', '4']) {
        Some(stem) => matches!(
            stem,
            "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vset" | "vavrg"
        ),
        None => matches!(
            opcode,
            "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vset" | "vshl" | "vshr" | "vmad"
        ),
    }
}

/// An operand's selector, such as `.b3210` or `.h1`: the width of an element, and the indices from lowest to highest.
fn selector(operand: &Operand<'_>) -> Result<Option<(u8, Vec<u8>)>> {
    let Form::Name(_, Some(text)) = operand.form else {
        return Ok(None);
    };
    let indices = |digits: &[u8]| {
        digits
            .iter()
            .rev()
            .map(|digit| digit.wrapping_sub(b'0'))
            .collect()
    };
    match text.as_bytes() {
        [b'b', digits @ ..] if !digits.is_empty() => Ok(Some((8, indices(digits)))),
        [b'h', digits @ ..] if !digits.is_empty() => Ok(Some((16, indices(digits)))),
        _ => operand.at.error("expected a selector such as .b0 or .h1"),
    }
}

/// The one element that a scalar instruction's operand selects: its width and its first bit.
fn element(operand: &Operand<'_>) -> Result<(u8, u8)> {
    match selector(operand)? {
        None => Ok((32, 0)),
        Some((bits, indices)) if indices.len() == 1 && indices[0] < 32 / bits => {
            Ok((bits, indices[0] * bits))
        }
        _ => operand.at.error("expected one of .b0 to .b3, .h0 and .h1"),
    }
}

fn unselected<'a>(operand: &Operand<'a>) -> Operand<'a> {
    let form = match operand.form {
        Form::Name(name, _) => Form::Name(name, None),
        Form::Value(value) => Form::Value(value),
        _ => Form::List(Vec::new()),
    };
    Operand {
        at: operand.at,
        form,
    }
}

impl<'a> Decoder<'a, '_> {
    pub fn video(&mut self) -> Result<()> {
        let stem = self.opcode.trim_end_matches(['2', '4']);
        let to = if stem == "vset" {
            Type::U32
        } else {
            self.ty("u32 s32")?
        };
        let types = [self.ty("u32 s32")?, self.ty("u32 s32")?];
        if stem == "vmad" {
            return self.video_multiply_add(types);
        }
        let variant = match stem {
            "vset" => self
                .take(|name| outcomes(name, Class::Signed))
                .map_or_else(|| self.error("needs a comparison"), Ok)?,
            "vshl" | "vshr" => self.required(&["wrap", "clamp"])? as u8,
            _ => 0,
        };
        let formula = match stem {
            "vadd" => ADD.0,
            "vsub" => formula!(|a, b, _, _| a.wrapping_sub(b)),
            "vabsdiff" => formula!(|a, b, _, _| (a as i64).abs_diff(b as i64)),
            "vmin" => super::integer::MIN.0,
            "vmax" => super::integer::MAX.0,
            "vavrg" => formula!(|a, b, _, _| {
                let sum = a.wrapping_add(b) as i64;
                (sum.wrapping_add((sum >= 0).into()) >> 1) as u64
            }),
            "vset" => formula!(|a, b, _, m| holds(a as i64, b as i64, m.variant)),
            "vshl" => formula!(
                |a, b, _, m| match i128::from(a as i64) << super::bits::count(b, m) {
                    // Beyond 63 bits only the sign and the low word matter.
                    shifted if shifted > i64::MAX.into() =>
                        shifted as u64 & low_bits(62u8) | 1 << 62,
                    shifted => shifted as u64,
                }
            ),
            _ => formula!(|a, b, _, m| (a as i64 >> super::bits::count(b, m)) as u64),
        };
        let operation = (
            (formula, Flow::Mixes),
            Mode {
                variant,
                ..Mode::of(S64)
            },
        );
        match self.opcode.as_bytes() {
            [.., b'2'] => self.video_vector(16, operation, types, to),
            [.., b'4'] => self.video_vector(8, operation, types, to),
            _ => self.video_scalar(operation, types, to),
        }
    }

    fn step(&mut self, rule: Rule, ty: Type, variant: u8, sources: &[Input]) -> Input {
        let sources: Vec<_> = sources.iter().map(|&source| (source, 64)).collect();
        self.intermediate(
            rule,
            Mode {
                variant,
                ..Mode::of(ty)
            },
            &sources,
        )
    }

    fn selected(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Input> {
        let ((bits, first), word) = (element(operand)?, self.source(&unselected(operand), ty)?);
        Ok(self.step(EXTRACT, Type { bits, ..ty }, first, &[word]))
    }

    fn finish_video(&mut self, operand: &Operand<'a>, value: Input) -> Result<()> {
        let result = self.target(&unselected(operand), Type::B32)?;
        self.assign(result, value);
        Ok(())
    }

    fn video_scalar(
        &mut self,
        (rule, mode): (Rule, Mode),
        types: [Type; 2],
        to: Type,
    ) -> Result<()> {
        let secondary = self
            .one_of(&["add", "min", "max"])
            .map(|index| [ADD, super::integer::MIN, super::integer::MAX][index]);
        let (bits, first) = self.operands.first().map_or(Ok((32, 0)), element)?;
        let operands = self.operand_count(3 + usize::from(secondary.is_some() || bits < 32))?;
        let sources = [
            (self.selected(&operands[1], types[0])?, 64),
            (self.selected(&operands[2], types[1])?, 64),
        ];
        let mut value = self.intermediate(rule, mode, &sources);
        if self.flag("sat") {
            value = self.step(SATURATE, Type { bits, ..to }, 0, &[value]);
        }
        if let Some(c) = operands.get(3) {
            let c = self.selected(c, to)?;
            value = match secondary {
                Some(rule) => self.step(rule, S64, 0, &[value, c]),
                None => self.step(INSERT, Type { bits, ..to }, first, &[value, c]),
            };
        }
        self.finish_video(&operands[0], value)
    }

    fn video_vector(
        &mut self,
        bits: u8,
        (rule, mode): (Rule, Mode),
        types: [Type; 2],
        to: Type,
    ) -> Result<()> {
        let (accumulates, saturates, count) = (self.flag("add"), self.flag("sat"), 32 / bits);
        let [d, a, b, c] = self.operands()?;
        let indices =
            |operand: &Operand<'a>, default: std::ops::Range<u8>, limit: u8| match selector(
                operand,
            )? {
                None => Ok(default.collect::<Vec<_>>()),
                Some((width, indices))
                    if width == bits
                        && indices.iter().all(|&index| index < limit)
                        && (limit == count || indices.len() == count.into()) =>
                {
                    Ok(indices)
                }
                _ => operand
                    .at
                    .error("this selector does not suit the instruction"),
            };
        let (written, picks) = (
            indices(d, 0..count, count)?,
            [
                indices(a, 0..count, 2 * count)?,
                indices(b, count..2 * count, 2 * count)?,
            ],
        );
        let (words, both) = (
            [
                self.source(&unselected(a), Type::B32)?,
                self.source(&unselected(b), Type::B32)?,
            ],
            self.temporary(),
        );
        self.join(both, words, 32);
        let mut result = self.source(c, Type::B32)?;
        for index in written {
            let sources = [0, 1].map(|side| {
                (
                    self.step(
                        EXTRACT,
                        Type {
                            bits,
                            ..types[side]
                        },
                        picks[side][usize::from(index)] * bits,
                        &[Input::Register(both)],
                    ),
                    64,
                )
            });
            let mut value = self.intermediate(rule, mode, &sources);
            if saturates {
                value = self.step(SATURATE, Type { bits, ..to }, 0, &[value]);
            }
            result = self.step(
                if accumulates { ADD } else { INSERT },
                Type { bits, ..Type::B32 },
                index * bits,
                &[value, result],
            );
        }
        self.finish_video(d, result)
    }

    fn video_multiply_add(&mut self, types: [Type; 2]) -> Result<()> {
        const NEGATES_PRODUCT: u8 = 1;
        const NEGATES_ADDEND: u8 = 2;
        const PLUS_ONE: u8 = 4;
        const SATURATES: u8 = 8;
        let [d, a, b, c] = self.operands()?;
        let [(a, negated_a), (b, negated_b), (c, negated_c)] =
            [a, b, c].map(|operand| match &operand.form {
                Form::Negated(inner) => (&**inner, true),
                _ => (operand, false),
            });
        let negated = negated_a != negated_b;
        let to = if types.contains(&Type::S32) || negated || negated_c {
            Type::S32
        } else {
            Type::U32
        };
        let shift = self
            .one_of(&["shr7", "shr15"])
            .map_or(0, |index| [7, 15][index]);
        let flags = [
            (negated, NEGATES_PRODUCT),
            (negated_c, NEGATES_ADDEND),
            (self.flag("po"), PLUS_ONE),
            (self.flag("sat"), SATURATES),
        ];
        let variant = flags
            .into_iter()
            .filter(|(is_set, _)| *is_set)
            .fold(shift << 4, |variant, (_, flag)| variant | flag);
        let sources = [
            self.selected(a, types[0])?,
            self.selected(b, types[1])?,
            self.selected(c, to)?,
        ];
        let formula = formula!(|a, b, c, m| {
            let signed = |value: i128, flag: u8| if m.variant & flag != 0 { -value } else { value };
            let product = signed(S64.integer(a) * S64.integer(b), NEGATES_PRODUCT);
            let sum = (product
                + signed(S64.integer(c), NEGATES_ADDEND)
                + i128::from(m.variant & PLUS_ONE != 0))
                >> (m.variant >> 4);
            if m.variant & SATURATES != 0 {
                m.to.saturate(sum)
            } else {
                sum as u64
            }
        });
        let value = self.step((formula, Flow::Mixes), to, variant, &sources);
        self.finish_video(d, value)
    }
}
