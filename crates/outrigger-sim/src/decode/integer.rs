//! Integer arithmetic, with the carry flag.

use super::{Decoder, Rule};
use crate::program::op::{Flow, Input, Mode, Register, formula};
use crate::ptx::Result;
use crate::ptx::types::Type;

const INTEGERS: &str = "u16 u32 u64 s16 s32 s64";
const WITH_PAIRS: &str = "u16 u32 u64 s16 s32 s64 u16x2 s16x2";

pub const ADD: Rule = (formula!(hot | a, b, _, _ | a.wrapping_add(b)), Flow::Sum);
pub const MIN: Rule = (
    formula!(
        hot | a,
        b,
        _,
        m | if rank(a, m.ty) < rank(b, m.ty) { a } else { b }
    ),
    Flow::Mixes,
);
pub const MAX: Rule = (
    formula!(
        hot | a,
        b,
        _,
        m | if rank(a, m.ty) > rank(b, m.ty) { a } else { b }
    ),
    Flow::Mixes,
);
const SATURATED: Rule = (
    formula!(|a, b, _, m| m.ty.saturate(signed_sum(a, b, m))),
    Flow::Mixes,
);

/// `a + b`, or `a - b` if the variant is 1.
fn signed_sum(a: u64, b: u64, mode: Mode) -> i128 {
    let addend = mode.ty.integer(b);
    mode.ty.integer(a) + if mode.variant == 1 { -addend } else { addend }
}

/// `a + b + carry`, or `a + !b + carry` if the variant is 1.
///
/// The manual says that a subtraction leaves a borrow in the flag. ptxas leaves its opposite, and nvcc's own 128-bit
/// division counts on that. Only a chain that mixes additions and subtractions can tell.
fn carried_sum(a: u64, b: u64, carry: u64, mode: Mode) -> i128 {
    mode.ty.integer(a)
        + mode.ty.integer(if mode.variant == 1 { !b } else { b })
        + i128::from(carry & 1)
}

/// Orders the values of a type.
#[inline]
fn rank(value: u64, ty: Type) -> u64 {
    ty.extend(value) ^ u64::from(ty.is_signed()) << 63
}

fn high_product(a: u64, b: u64, ty: Type) -> u64 {
    (ty.integer(a).wrapping_mul(ty.integer(b)) >> ty.bits) as u64
}

impl Decoder<'_, '_> {
    pub fn sum(&mut self) -> Result<()> {
        let (carry_in, carry_out) = (self.opcode.ends_with('c'), self.flag("cc"));
        let subtracts = self.opcode.starts_with("sub");
        let ty = self.ty(if carry_in || carry_out {
            "u32 s32 u64 s64"
        } else if subtracts {
            INTEGERS
        } else {
            WITH_PAIRS
        })?;
        let mode = Mode {
            variant: subtracts.into(),
            ..Mode::of(ty)
        };
        if carry_in || carry_out {
            let [d, a, b] = self.operands()?;
            let (result, terms) = (
                self.target(d, ty)?,
                [self.source(a, ty)?, self.source(b, ty)?],
            );
            self.carry_chain(result, terms, mode, [carry_in, carry_out]);
            return Ok(());
        }
        let rule = match subtracts {
            _ if ty == Type::S32 && self.flag("sat") => SATURATED,
            true => (formula!(hot | a, b, _, _ | a.wrapping_sub(b)), Flow::Sum),
            false => ADD,
        };
        self.plain(rule, mode, &[ty, ty])
    }

    fn carry_chain(
        &mut self,
        result: Register,
        [a, b]: [Input; 2],
        mode: Mode,
        [carry_in, carry_out]: [bool; 2],
    ) {
        let bits = mode.ty.bits;
        let mode = Mode {
            ty: Type { bits, ..Type::B64 },
            ..mode
        };
        let carry = if carry_in {
            Input::Register(self.carry)
        } else {
            self.constant(mode.variant.into())
        };
        let operands = [(a, bits), (b, bits), (carry, 1)];
        let sum = self.intermediate(
            (
                formula!(|a, b, c, m| carried_sum(a, b, c, m) as u64),
                Flow::Sum,
            ),
            mode,
            &operands,
        );
        if carry_out {
            let rule = (
                formula!(|a, b, c, m| (carried_sum(a, b, c, m) >> m.ty.bits) as u64 & 1),
                Flow::Order,
            );
            self.compute(self.carry, rule, mode, &operands);
        }
        self.assign(result, sum);
    }

    pub fn product(&mut self) -> Result<()> {
        const LOW: usize = 0;
        const HIGH: usize = 1;
        let (narrow, adds) = (self.opcode.ends_with("24"), self.opcode.starts_with("mad"));
        let (carry_in, carry_out) = (self.opcode == "madc", adds && !narrow && self.flag("cc"));
        let carries = carry_in || carry_out;
        let part = self.required(if narrow || carries {
            &["lo", "hi"]
        } else {
            &["lo", "hi", "wide"]
        })?;
        let ty = self.ty(match part {
            _ if narrow => "u32 s32",
            _ if carries => "u32 s32 u64 s64",
            LOW | HIGH => INTEGERS,
            _ => "u16 u32 s16 s32",
        })?;
        let to = Type {
            bits: if part > HIGH { 2 * ty.bits } else { ty.bits },
            ..ty
        };
        let mode = Mode {
            ty: Type {
                bits: if narrow { 24 } else { ty.bits },
                ..ty
            },
            to,
            ..Mode::of(ty)
        };
        let rule: Rule = match (part, narrow) {
            (LOW, false) => (
                formula!(hot | a, b, c, _ | a.wrapping_mul(b).wrapping_add(c)),
                Flow::Product,
            ),
            (HIGH, false) => (
                formula!(|a, b, c, m| high_product(a, b, m.ty).wrapping_add(c)),
                Flow::Mixes,
            ),
            (HIGH, true) => (
                formula!(
                    |a, b, c, m| (m.ty.extend(a).wrapping_mul(m.ty.extend(b)) >> 16)
                        .wrapping_add(c)
                ),
                Flow::Mixes,
            ),
            _ => (
                formula!(
                    hot | a,
                    b,
                    c,
                    m | m.ty.extend(a).wrapping_mul(m.ty.extend(b)).wrapping_add(c)
                ),
                Flow::Product,
            ),
        };
        let saturates = adds && !carries && part == HIGH && ty == Type::S32 && self.flag("sat");
        if !carries && !saturates {
            return self.plain(rule, mode, &[ty, ty, to][..2 + usize::from(adds)]);
        }
        let [d, a, b, c] = self.operands()?;
        let factors = [
            (self.source(a, ty)?, ty.bits),
            (self.source(b, ty)?, ty.bits),
        ];
        let (product, addend) = (self.intermediate(rule, mode, &factors), self.source(c, ty)?);
        let result = self.target(d, ty)?;
        if saturates {
            self.compute(
                result,
                SATURATED,
                Mode::of(ty),
                &[(product, 32), (addend, 32)],
            );
        } else {
            self.carry_chain(
                result,
                [product, addend],
                Mode::of(ty),
                [carry_in, carry_out],
            );
        }
        Ok(())
    }

    pub fn integer_arithmetic(&mut self) -> Result<()> {
        let ty = self.ty(match self.opcode {
            "abs" | "neg" => "s16 s32 s64",
            "min" | "max" => WITH_PAIRS,
            _ => INTEGERS,
        })?;
        let relu = matches!(self.opcode, "min" | "max")
            && ty.is_signed()
            && ty.total_bits() == 32
            && self.flag("relu");
        // The manual leaves division by zero to the machine. Cards give all ones.
        let (formula, sources) = match (self.opcode, ty.is_signed()) {
            ("div", false) => (
                formula!(|a, b, _, m| m
                    .ty
                    .extend(a)
                    .checked_div(m.ty.extend(b))
                    .unwrap_or(u64::MAX)),
                2,
            ),
            ("rem", false) => (
                formula!(|a, b, _, m| m
                    .ty
                    .extend(a)
                    .checked_rem(m.ty.extend(b))
                    .unwrap_or(u64::MAX)),
                2,
            ),
            ("div", true) => (
                formula!(
                    |a, b, _, m| m.ty.integer(a).checked_div(m.ty.integer(b)).unwrap_or(-1) as u64
                ),
                2,
            ),
            ("rem", true) => (
                formula!(
                    |a, b, _, m| m.ty.integer(a).checked_rem(m.ty.integer(b)).unwrap_or(-1) as u64
                ),
                2,
            ),
            ("abs", _) => (
                formula!(|a, _, _, m| (m.ty.extend(a) as i64).unsigned_abs()),
                1,
            ),
            ("neg", _) => (formula!(|a, _, _, _| a.wrapping_neg()), 1),
            ("min", _) if relu => (
                formula!(|a, b, _, m| m.ty.integer(a).min(m.ty.integer(b)).max(0) as u64),
                2,
            ),
            ("max", _) if relu => (
                formula!(|a, b, _, m| m.ty.integer(a).max(m.ty.integer(b)).max(0) as u64),
                2,
            ),
            ("min", _) => (MIN.0, 2),
            ("max", _) => (MAX.0, 2),
            _ => (
                formula!(
                    |a, b, c, m| (m.ty.integer(a).abs_diff(m.ty.integer(b)) as u64).wrapping_add(c)
                ),
                3,
            ),
        };
        self.plain((formula, Flow::Mixes), Mode::of(ty), &[ty; 3][..sources])
    }

    pub fn dot_product(&mut self) -> Result<()> {
        let (a, b) = (self.ty("u32 s32")?, self.ty("u32 s32")?);
        // The variant is the first bit of `b` that is used.
        let (bits, variant) = if self.opcode == "dp4a" {
            (8, 0)
        } else {
            (16, 16 * self.required(&["lo", "hi"])? as u8)
        };
        let formula = formula!(|a, b, c, m| (0..32 / m.ty.bits).fold(c, |sum, index| {
            let (a, b) = (
                m.ty.extend(a >> (index * m.ty.bits)),
                m.to.extend(b >> (m.variant + 8 * index)),
            );
            sum.wrapping_add(a.wrapping_mul(b))
        }));
        let mode = Mode {
            to: Type { bits: 8, ..b },
            variant,
            ..Mode::of(Type { bits, ..a })
        };
        self.plain((formula, Flow::Mixes), mode, &[a, b, Type::B32])
    }
}
