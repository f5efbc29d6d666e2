//! Writes the item function's integers down as formulas.

use std::collections::HashMap;

use outrigger_abi::bounds::{Formula, FormulaId, Formulas, Guard, Operator, Sign, Term};
use outrigger_llvm::{Kind, Opcode, Predicate, Value};

use super::Assumption;
use super::guesses::Trust;
use crate::analysis::flow::Dominators;
use crate::ir::markers::Marker;
use crate::ir::names;

/// A longer chain of operations counts as unknown, which bounds both the recursion here and the work of each launch.
const MOST_DEPTH: usize = 48;

/// A value's formula, with what can be told of it without evaluating it.
#[derive(Clone, Copy)]
pub struct Translated {
    pub id: FormulaId,
    /// Its interval is likely to be tight enough to prove something.
    pub bounded: bool,
    /// It depends on the item's index.
    pub varies: bool,
    /// It is an index, scaled and shifted by what does not vary, and perhaps clamped.
    pub shifted_index: bool,
    /// It is made with nothing that hashes use, so it is probably small.
    pub tame: bool,
}

pub struct Translator<'c> {
    pub dominators: Dominators<'c>,
    parameters: Vec<Value<'c>>,
    /// How many of them come before the indices.
    captured: usize,
    formulas: Vec<Formula>,
    ids: HashMap<Formula, FormulaId>,
    /// `None` while a value is being translated, which a loop's variable may find.
    pub(super) done: HashMap<Value<'c>, Option<Translated>>,
    pub(super) trust: Trust,
    depth: usize,
}

impl<'c> Translator<'c> {
    pub fn new(item: Value<'c>, captured: usize) -> Self {
        let (formulas, ids, done) = Default::default();
        Translator {
            dominators: Dominators::of(item),
            parameters: item.parameters(),
            captured,
            formulas,
            ids,
            done,
            trust: Trust::Hope,
            depth: 0,
        }
    }

    pub fn finish(self) -> Formulas {
        Formulas(self.formulas)
    }

    pub fn formulas(&self) -> Formulas {
        Formulas(self.formulas.clone())
    }

    pub fn captured(&self) -> usize {
        self.captured
    }

    /// What must be proved for an assumption to hold.
    pub(super) fn require(&mut self, value: Value<'c>, assumption: Assumption<'c>) -> Guard {
        const LIMIT: u64 = 1 << 31;
        match assumption {
            Assumption::Truth(truth) => vec![(self.translate(value).id, truth)],
            Assumption::Unclamped(operand) => {
                let (operator, sign) = clamp_of(value).expect("only a clamp is unclamped");
                let [kept, limit] =
                    [operand, 1 - operand].map(|index| self.translate(value.operand(index)).id);
                let bites = if operator == Operator::Min {
                    Term::Less(sign, limit, kept)
                } else {
                    Term::Less(sign, kept, limit)
                };
                vec![(self.add(1, bites), false)]
            }
            Assumption::Widened(wide) => {
                let (wide, high) = (self.translate(wide).id, self.add(64, Term::Constant(LIMIT)));
                vec![(self.add(1, Term::Less(Sign::Unsigned, wide, high)), true)]
            }
            Assumption::Narrow => {
                let (high, low) = (
                    self.add(64, Term::Constant(LIMIT)),
                    self.add(64, Term::Constant(LIMIT.wrapping_neg())),
                );
                let operands: Vec<_> = value
                    .operands()
                    .into_iter()
                    .map(|operand| self.translate(operand).id)
                    .collect();
                let tests = operands
                    .into_iter()
                    .flat_map(|id| match value.is(Opcode::SiToFp) {
                        true => vec![
                            (Term::Less(Sign::Signed, id, high), true),
                            (Term::Less(Sign::Signed, id, low), false),
                        ],
                        false => vec![(Term::Less(Sign::Unsigned, id, high), true)],
                    });
                tests
                    .map(|(term, truth)| (self.add(1, term), truth))
                    .collect()
            }
        }
    }

    /// Anything but an integer of up to 64 bits is unknown.
    pub fn translate(&mut self, value: Value<'c>) -> Translated {
        let bits = width(value);
        match self.done.get(&value) {
            Some(&Some(known)) => return known,
            None if bits.is_some() && self.depth < MOST_DEPTH => {}
            _ => return self.unknown(bits.unwrap_or(64)),
        }
        let bits = bits.unwrap_or(64);
        self.done.insert(value, None);
        self.depth += 1;
        let result = self
            .translate_new(value, bits)
            .unwrap_or_else(|| self.unknown(bits));
        self.depth -= 1;
        self.done.insert(value, Some(result));
        result
    }

    fn translate_new(&mut self, value: Value<'c>, bits: u32) -> Option<Translated> {
        if let Some(constant) = value.as_unsigned() {
            return Some(self.combine(bits, Term::Constant(constant), &[]));
        }
        if value.kind() == Kind::Parameter {
            let position = self
                .parameters
                .iter()
                .position(|&parameter| parameter == value)?;
            let axis = position.checked_sub(self.captured);
            let leaf = self.combine(
                bits,
                axis.map_or(Term::Parameter(position), Term::Index),
                &[],
            );
            return Some(Translated {
                varies: axis.is_some(),
                shifted_index: axis.is_some(),
                ..leaf
            });
        }
        if let Some(length) = self.length_of_range(value, bits) {
            return Some(length);
        }
        if let Some((operator, sign)) = operator_of(value).or_else(|| clamp_of(value)) {
            return Some(self.binary(operator, sign, value));
        }
        match value.opcode()? {
            Opcode::Freeze => Some(self.translate(value.operand(0))),
            opcode @ (Opcode::Trunc | Opcode::ZExt | Opcode::SExt) => {
                width(value.operand(0))?;
                let (from, sign) = (
                    self.translate(value.operand(0)),
                    if opcode == Opcode::SExt {
                        Sign::Signed
                    } else {
                        Sign::Unsigned
                    },
                );
                let bounded = from.bounded || width(value.operand(0)) == Some(1);
                Some(Translated {
                    id: self.add(bits, Term::Convert(sign, from.id)),
                    bounded,
                    ..from
                })
            }
            Opcode::ICmp => self.compare(value),
            Opcode::Select => {
                let [condition, then, otherwise] =
                    [0, 1, 2].map(|index| self.translate(value.operand(index)));
                let chosen = self.combine(
                    bits,
                    Term::Select(condition.id, then.id, otherwise.id),
                    &[then, otherwise],
                );
                let shifted_index = condition.bounded
                    && (then.shifted_index || otherwise.shifted_index)
                    && !(then.varies && otherwise.varies);
                Some(Translated {
                    varies: chosen.varies || condition.varies,
                    shifted_index,
                    ..chosen
                })
            }
            Opcode::ExtractValue => self.with_overflow(value),
            Opcode::Call if Marker::of(value) == Some(Marker::ThreadIndex) => {
                Some(self.thread_index(value.operand(0)))
            }
            Opcode::Phi => self.variable(value).or_else(|| self.merge(value)),
            _ => None,
        }
    }

    fn binary(&mut self, operator: Operator, sign: Sign, instruction: Value<'c>) -> Translated {
        use Operator::*;
        let [left, right] = [0, 1].map(|index| self.translate(instruction.operand(index)));
        let bits = width(instruction.operand(0)).unwrap_or(64);
        let result = self.combine(
            bits,
            Term::Binary(operator, sign, left.id, right.id),
            &[left, right],
        );
        let limited = match (operator, sign) {
            (Remainder, Sign::Unsigned) => right.bounded,
            (And | Min, Sign::Unsigned) => bits > 1 && (left.bounded || right.bounded),
            _ => false,
        };
        let shifts = |moved: Translated, by: Translated| moved.shifted_index && !by.varies;
        let shifted_index = match operator {
            Add | Multiply | Min | Max => shifts(left, right) || shifts(right, left),
            Subtract | SaturatingSubtract | ShiftLeft => shifts(left, right),
            _ => false,
        };
        let is_large = instruction
            .operand(1)
            .as_signed()
            .is_some_and(|constant| constant.unsigned_abs() > 1 << 16);
        let scrambles = operator == Xor || (operator == Multiply && is_large);
        Translated {
            bounded: result.bounded || limited,
            shifted_index,
            tame: result.tame && !scrambles,
            ..result
        }
    }

    /// `(start..start + length).len()`, whose interval would otherwise be as wide as that of `start`.
    fn length_of_range(&mut self, value: Value<'c>, bits: u32) -> Option<Translated> {
        (clamp_of(value)? == (Operator::SaturatingSubtract, Sign::Unsigned)).then_some(())?;
        let (end, start) = (value.operand(0), value.operand(1));
        let terms = end.is(Opcode::Add).then(|| end.operands())?;
        let length = terms[1 - terms.iter().position(|&term| term == start)?];
        let [start, length] = [start, length].map(|value| self.translate(value));
        let wraps = Term::Overflows(Operator::Add, Sign::Unsigned, start.id, length.id);
        let (wraps, zero) = (self.add(1, wraps), self.add(bits, Term::Constant(0)));
        Some(self.combine(bits, Term::Select(wraps, zero, length.id), &[start, length]))
    }

    fn compare(&mut self, comparison: Value<'c>) -> Option<Translated> {
        width(comparison.operand(0))?;
        let [a, b] = [0, 1].map(|index| self.operand_of(comparison, index));
        let (term, inverted) = match relation(comparison.predicate()?) {
            Relation::Equal(truth) => (Term::Equal(a.id, b.id), !truth),
            Relation::Less {
                sign,
                swapped: false,
                truth,
            } => (Term::Less(sign, a.id, b.id), !truth),
            Relation::Less {
                sign,
                swapped: true,
                truth,
            } => (Term::Less(sign, b.id, a.id), !truth),
        };
        let result = self.combine(1, term, &[a, b]);
        if !inverted {
            return Some(result);
        }
        let one = self.add(1, Term::Constant(1));
        Some(self.combine(
            1,
            Term::Binary(Operator::Xor, Sign::Unsigned, result.id, one),
            &[result],
        ))
    }

    /// A field of the result of `llvm.uadd.with.overflow` or its like.
    fn with_overflow(&mut self, field: Value<'c>) -> Option<Translated> {
        let (call, name) = (field.operand(0), names::intrinsic(field.operand(0))?);
        let (operation, _) = name
            .split_once(".with.overflow.")
            .filter(|_| width(call.operand(0)).is_some())?;
        let sign = if operation.starts_with('s') {
            Sign::Signed
        } else {
            Sign::Unsigned
        };
        let operator = match &operation[1..] {
            "add" => Operator::Add,
            "sub" => Operator::Subtract,
            _ => Operator::Multiply,
        };
        if field.indices() == [0] {
            return Some(self.binary(operator, sign, call));
        }
        let [left, right] = [0, 1].map(|index| self.translate(call.operand(index)));
        Some(self.combine(
            1,
            Term::Overflows(operator, sign, left.id, right.id),
            &[left, right],
        ))
    }

    /// Any index below a thread loop's extent. Like a counter, it is the same for every item.
    fn thread_index(&mut self, extent: Value<'c>) -> Translated {
        let (extent, one, any) = (
            self.translate(extent),
            self.add(64, Term::Constant(1)),
            self.add(64, Term::Unknown),
        );
        let last = self.add(
            64,
            Term::Binary(Operator::SaturatingSubtract, Sign::Unsigned, extent.id, one),
        );
        Translated {
            varies: false,
            ..self.combine(
                64,
                Term::Binary(Operator::Min, Sign::Unsigned, any, last),
                &[extent],
            )
        }
    }

    /// Any of a phi's values.
    fn merge(&mut self, phi: Value<'c>) -> Option<Translated> {
        let (bits, either) = (width(phi)?, self.add(1, Term::Unknown));
        let values: Vec<_> = phi
            .operands()
            .into_iter()
            .map(|value| self.translate(value))
            .collect();
        values
            .into_iter()
            .reduce(|a, b| self.combine(bits, Term::Select(either, a.id, b.id), &[a, b]))
    }

    /// A formula with the facts that all its operands share.
    pub fn combine(&mut self, bits: u32, term: Term, operands: &[Translated]) -> Translated {
        Translated {
            id: self.add(bits, term),
            bounded: operands.iter().all(|operand| operand.bounded),
            varies: operands.iter().any(|operand| operand.varies),
            shifted_index: false,
            tame: operands.iter().all(|operand| operand.tame),
        }
    }

    fn unknown(&mut self, bits: u32) -> Translated {
        Translated {
            id: self.add(bits, Term::Unknown),
            bounded: false,
            varies: true,
            shifted_index: false,
            tame: true,
        }
    }

    fn add(&mut self, bits: u32, term: Term) -> FormulaId {
        *self
            .ids
            .entry(Formula { bits, term })
            .or_insert_with_key(|formula| {
                self.formulas.push(formula.clone());
                FormulaId(self.formulas.len() as u32 - 1)
            })
    }
}

pub fn width(value: Value) -> Option<u32> {
    value.ty().integer_bits().filter(|&bits| bits <= 64)
}

/// An integer comparison, as the truth of `a == b`, or of `a < b` or, swapped, `b < a`.
#[derive(Clone, Copy)]
pub enum Relation {
    Equal(bool),
    Less {
        sign: Sign,
        swapped: bool,
        truth: bool,
    },
}

pub fn relation(predicate: Predicate) -> Relation {
    use Predicate::*;
    let sign = if matches!(predicate, Slt | Sle | Sgt | Sge) {
        Sign::Signed
    } else {
        Sign::Unsigned
    };
    match predicate {
        Eq | Ne => Relation::Equal(predicate == Eq),
        _ => Relation::Less {
            sign,
            swapped: matches!(predicate, Ugt | Sgt | Ule | Sle),
            truth: matches!(predicate, Ult | Slt | Ugt | Sgt),
        },
    }
}

pub fn operator_of(value: Value) -> Option<(Operator, Sign)> {
    let sign = if matches!(value.opcode()?, Opcode::SDiv | Opcode::SRem | Opcode::AShr) {
        Sign::Signed
    } else {
        Sign::Unsigned
    };
    let operator = match value.opcode()? {
        Opcode::Add => Operator::Add,
        Opcode::Or if value.is_disjoint_or() => Operator::Add,
        Opcode::Sub => Operator::Subtract,
        Opcode::Mul => Operator::Multiply,
        Opcode::UDiv | Opcode::SDiv => Operator::Divide,
        Opcode::URem | Opcode::SRem => Operator::Remainder,
        Opcode::Shl => Operator::ShiftLeft,
        Opcode::LShr | Opcode::AShr => Operator::ShiftRight,
        Opcode::And => Operator::And,
        Opcode::Or => Operator::Or,
        Opcode::Xor => Operator::Xor,
        _ => return None,
    };
    Some((operator, sign))
}

/// The operator of a call of `llvm.umin` or its like.
pub fn clamp_of(value: Value) -> Option<(Operator, Sign)> {
    let name = names::intrinsic(value)?;
    let operator = match name.rsplit_once('.')?.0 {
        "umin" | "smin" => Operator::Min,
        "umax" | "smax" => Operator::Max,
        "usub.sat" | "ssub.sat" => Operator::SaturatingSubtract,
        "uadd.sat" | "sadd.sat" => Operator::SaturatingAdd,
        _ => return None,
    };
    Some((
        operator,
        if name.starts_with('s') {
            Sign::Signed
        } else {
            Sign::Unsigned
        },
    ))
}
