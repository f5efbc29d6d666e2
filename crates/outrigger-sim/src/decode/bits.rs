//! Logic, shifts, bit fields and byte permutations.

use super::{Decoder, Rule};
use crate::program::op::{Flow, Input, Mode, formula};
use crate::ptx::Result;
use crate::ptx::types::{Type, low_bits};

pub const AND: Rule = (formula!(hot | a, b, _, _ | a & b), Flow::Moves(3));
pub const OR: Rule = (formula!(hot | a, b, _, _ | a | b), Flow::Moves(3));
pub const XOR: Rule = (formula!(hot | a, b, _, _ | a ^ b), Flow::Bitwise);

/// A 32-bit count, limited to 32 if the variant is 1 and taken modulo 32 if it is 0.
pub fn count(value: u64, mode: Mode) -> u32 {
    if mode.variant == 1 {
        (value as u32).min(32)
    } else {
        value as u32 % 32
    }
}

/// A field's position or length. The manual allows up to 255. Beyond that, ptxas wraps it only for 32-bit types.
fn field_bound(value: u64, ty: Type) -> u8 {
    if ty.bits == 64 {
        (value as u32).min(255) as u8
    } else {
        value as u8
    }
}

fn extract_field(a: u64, position: u64, length: u64, ty: Type) -> u64 {
    let (position, length) = (field_bound(position, ty), field_bound(length, ty));
    match (ty.integer(a) >> position.min(64)) as u64 {
        _ if length == 0 => 0,
        shifted => Type { bits: length, ..ty }.extend(shifted),
    }
}

fn find_nth_set(mask: u64, base: u64, offset: u64) -> u64 {
    let (base, offset) = (base as u32, offset as i32);
    let set = |position: &u32| *position < 32 && mask >> position & 1 == 1;
    let found = match offset {
        0 => Some(base).filter(set),
        1.. => (base..32).filter(set).nth(offset as usize - 1),
        _ => (0..=base.min(31))
            .rev()
            .filter(set)
            .nth(offset.unsigned_abs() as usize - 1),
    };
    found.unwrap_or(u32::MAX).into()
}

/// For each of `prmt`'s modes, the selectors that the low two bits of its third operand stand for.
const PERMUTATIONS: [(&str, [u16; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

fn permute(a: u64, b: u64, c: u64, mode: Mode) -> u64 {
    let bytes = (a & 0xffff_ffff | b << 32).to_le_bytes();
    let selectors = PERMUTATIONS
        .get(usize::from(mode.variant))
        .map_or(c as u16, |(_, table)| table[c as usize % 4]);
    let selected = [0, 4, 8, 12].map(|shift| {
        let byte = bytes[usize::from(selectors >> shift & 7)];
        if selectors >> shift & 8 == 0 {
            byte
        } else {
            (byte as i8 >> 7) as u8
        }
    });
    u32::from_le_bytes(selected).into()
}

impl Decoder<'_, '_> {
    pub fn logic(&mut self) -> Result<()> {
        if self.opcode == "lop3" {
            return self.lookup_logic();
        }
        let ty = self.ty(if self.opcode == "cnot" {
            "b16 b32 b64"
        } else {
            "pred b16 b32 b64"
        })?;
        let (rule, sources) = match self.opcode {
            "and" => (AND, 2),
            "or" => (OR, 2),
            "xor" => (XOR, 2),
            "not" => ((formula!(hot | a, _, _, _ | !a), Flow::Bitwise), 1),
            _ => (
                (
                    formula!(|a, _, _, m| (m.ty.extend(a) == 0).into()),
                    Flow::Equality,
                ),
                1,
            ),
        };
        self.plain(rule, Mode::of(ty), &[ty; 2][..sources])
    }

    fn lookup_logic(&mut self) -> Result<()> {
        let ty = self.ty("b32")?;
        let combiner = self.one_of(&["and", "or"]).map(|index| [AND, OR][index]);
        let operands = self.operand_count(5 + usize::from(combiner.is_some()))?;
        let sources = [
            (self.source(&operands[1], ty)?, 32),
            (self.source(&operands[2], ty)?, 32),
            (self.source(&operands[3], ty)?, 32),
        ];
        let mode = Mode {
            variant: self.immediate(&operands[4])? as u8,
            ..Mode::of(ty)
        };
        let formula = formula!(
            |a, b, c, m| (0..8)
                .filter(|row| m.variant >> row & 1 == 1)
                .fold(0, |bits, row| {
                    let term =
                        |value: u64, place: u8| if row & place == 0 { !value } else { value };
                    bits | term(a, 4) & term(b, 2) & term(c, 1)
                })
        );
        let [result, predicate] = self.target_pair(&operands[0], ty)?;
        self.compute(result, (formula, Flow::Bitwise), mode, &sources);
        if let Some(combiner) = combiner {
            let other = self.source(&operands[5], Type::PRED)?;
            let any = self.intermediate(
                (
                    formula!(|a, _, _, _| (a as u32 != 0).into()),
                    Flow::Equality,
                ),
                mode,
                &[(Input::Register(result), 32)],
            );
            self.compute(predicate, combiner, mode, &[(any, 1), (other, 1)]);
        }
        Ok(())
    }

    pub fn shift(&mut self) -> Result<()> {
        if self.opcode == "shf" {
            let ty = self.ty("b32")?;
            let formula = match self.required(&["l", "r"])? {
                0 => formula!(
                    hot | a,
                    b,
                    c,
                    m | (a & 0xffff_ffff | b << 32) << count(c, m) >> 32
                ),
                _ => formula!(
                    hot | a,
                    b,
                    c,
                    m | (a & 0xffff_ffff | b << 32) >> count(c, m)
                ),
            };
            let variant = self.required(&["wrap", "clamp"])? as u8;
            return self.plain(
                (formula, Flow::Moves(2)),
                Mode {
                    variant,
                    ..Mode::of(ty)
                },
                &[ty; 3],
            );
        }
        let left = self.opcode == "shl";
        let ty = self.ty(if left {
            "b16 b32 b64"
        } else {
            "b16 b32 b64 u16 u32 u64 s16 s32 s64"
        })?;
        let formula = match ty.is_signed() {
            _ if left => formula!(hot | a, b, _, _ | a.unbounded_shl(b as u32)),
            true => formula!(
                hot | a,
                b,
                _,
                m | (m.ty.extend(a) as i64).unbounded_shr(b as u32) as u64
            ),
            false => formula!(hot | a, b, _, m | m.ty.extend(a).unbounded_shr(b as u32)),
        };
        self.plain((formula, Flow::Moves(1)), Mode::of(ty), &[ty, Type::U32])
    }

    pub fn bit_scan(&mut self) -> Result<()> {
        let ty = self.ty(match self.opcode {
            "bfind" => "u32 u64 s32 s64",
            "fns" => "b32",
            _ => "b32 b64",
        })?;
        let mut mode = Mode {
            to: Type::U32,
            ..Mode::of(ty)
        };
        let formula =
            match self.opcode {
                "brev" => {
                    return self.plain(
                        (
                            formula!(|a, _, _, m| a.reverse_bits() >> (64 - m.ty.bits)),
                            Flow::Moves(3),
                        ),
                        Mode::of(ty),
                        &[ty],
                    );
                }
                "fns" => {
                    return self.plain(
                        (formula!(|a, b, c, _| find_nth_set(a, b, c)), Flow::Mixes),
                        mode,
                        &[ty; 3],
                    );
                }
                "popc" => formula!(|a, _, _, m| m.ty.extend(a).count_ones().into()),
                "clz" => formula!(|a, _, _, m| u64::from(m.ty.extend(a).leading_zeros())
                    - u64::from(64 - m.ty.bits)),
                _ => {
                    mode.variant = self.flag("shiftamt").into();
                    formula!(|a, _, _, m| {
                        let value = m.ty.integer(a);
                        match (if value < 0 { !value } else { value }).checked_ilog2() {
                            None => u32::MAX.into(),
                            Some(position) if m.variant == 1 => {
                                u64::from(m.ty.bits) - 1 - u64::from(position)
                            }
                            Some(position) => position.into(),
                        }
                    })
                }
            };
        self.plain((formula, Flow::Mixes), mode, &[ty])
    }

    pub fn bit_field(&mut self) -> Result<()> {
        match self.opcode {
            "bfe" => {
                let ty = self.ty("u32 u64 s32 s64")?;
                let rule = (
                    formula!(|a, b, c, m| extract_field(a, b, c, m.ty)),
                    Flow::Moves(1),
                );
                self.plain(rule, Mode::of(ty), &[ty, Type::U32, Type::U32])
            }
            "bfi" => {
                let ty = self.ty("b32 b64")?;
                let [f, a, b, position, length] = self.operands()?;
                let halves = [
                    self.source(position, Type::U32)?,
                    self.source(length, Type::U32)?,
                ];
                let field = self.temporary();
                self.join(field, halves, 32);
                let formula = formula!(|a, b, field, m| {
                    let position = field_bound(field, m.ty).into();
                    let mask = low_bits(field_bound(field >> 32, m.ty)).unbounded_shl(position);
                    b & !mask | a.unbounded_shl(position) & mask
                });
                let sources = [
                    (self.source(a, ty)?, ty.bits),
                    (self.source(b, ty)?, ty.bits),
                    (Input::Register(field), 64),
                ];
                let result = self.target(f, ty)?;
                self.compute(result, (formula, Flow::Moves(2)), Mode::of(ty), &sources);
                Ok(())
            }
            opcode => {
                let (ty, rule) = match opcode {
                    "bmsk" => (
                        self.ty("b32")?,
                        (
                            formula!(|a, b, _, m| low_bits(count(b, m)) << count(a, m)),
                            Flow::Mixes,
                        ),
                    ),
                    _ => (
                        self.ty("u32 s32")?,
                        (
                            formula!(|a, b, _, m| extract_field(a, 0, count(b, m).into(), m.ty)),
                            Flow::Moves(1),
                        ),
                    ),
                };
                let variant = self.required(&["wrap", "clamp"])? as u8;
                self.plain(
                    rule,
                    Mode {
                        variant,
                        ..Mode::of(ty)
                    },
                    &[ty, ty],
                )
            }
        }
    }

    pub fn permute(&mut self) -> Result<()> {
        let ty = self.ty("b32")?;
        let variant = self
            .one_of(&PERMUTATIONS.map(|(name, _)| name))
            .unwrap_or(PERMUTATIONS.len()) as u8;
        self.plain(
            (formula!(permute), Flow::Moves(2)),
            Mode {
                variant,
                ..Mode::of(ty)
            },
            &[ty; 3],
        )
    }
}
