//! Widens a `bf16` by a mere shift where only arithmetic gets the result.
//!
//! Crates also make a signalling NaN quiet, which costs more than the shift and the arithmetic together. rustc has inlined
//! that code and LLVM has reshaped it, so it is known by what it gives for each of the 65,536 values.

use std::collections::HashMap;

use outrigger_llvm::{Builder, Module, Opcode, Predicate, Value};

use crate::analysis::nans::any_nan_will_do;

/// No such conversion has more.
const MOST_STEPS: usize = 24;

pub fn widen_by_shifts(module: &Module) {
    let (types, mut verdicts) = (module.context(), HashMap::new());
    let word = types.integer(32);
    for float in module.instructions() {
        if !float.is(Opcode::BitCast) || float.ty() != types.f32() || float.operand(0).ty() != word
        {
            continue;
        }
        let Some((source, steps)) = Formula::of(float.operand(0)) else {
            continue;
        };
        if any_nan_will_do(float) && *verdicts.entry(steps).or_insert_with_key(|all| widens(all)) {
            let builder = Builder::before(float);
            let shifted =
                builder.binary(Opcode::Shl, builder.resize(source, word), word.constant(16));
            float.set_operand(0, shifted);
        }
    }
}

/// An operation on integers of up to 32 bits. Its operands are the results of earlier steps.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Source,
    Constant(u32),
    And(usize, usize),
    Or(usize, usize),
    Shift(usize, u32),
    IsAbove(usize, usize),
    Select(usize, usize, usize),
}

#[derive(Default)]
struct Formula<'c> {
    source: Option<Value<'c>>,
    steps: Vec<Step>,
}

impl<'c> Formula<'c> {
    /// The one `i16` that a number follows from, and how.
    fn of(number: Value<'c>) -> Option<(Value<'c>, Vec<Step>)> {
        let mut this = Formula::default();
        this.add(number, MOST_STEPS)?;
        Some((this.source?, this.steps))
    }

    fn add(&mut self, number: Value<'c>, depth: usize) -> Option<usize> {
        let bits = number.ty().integer_bits().filter(|&bits| bits <= 32)?;
        let depth = depth
            .checked_sub(1)
            .filter(|_| self.steps.len() < MOST_STEPS)?;
        let mut operand = |index| self.add(number.operand(index), depth);
        let has_constant = || number.operand(1).as_unsigned().is_some();
        let step = match (number.as_unsigned(), number.opcode()) {
            (Some(constant), _) => Step::Constant(constant as u32),
            (_, Some(Opcode::ZExt)) if number.operand(0).ty().integer_bits() == Some(16) => {
                return operand(0);
            }
            (_, Some(Opcode::And)) if has_constant() => Step::And(operand(0)?, operand(1)?),
            (_, Some(Opcode::Or)) if has_constant() => Step::Or(operand(0)?, operand(1)?),
            (_, Some(Opcode::Shl)) if bits == 32 && has_constant() => {
                let amount = number.operand(1).as_unsigned()? as u32;
                Step::Shift(operand(0)?, amount)
            }
            (_, Some(Opcode::ICmp)) => match number.predicate()? {
                Predicate::Ugt => Step::IsAbove(operand(0)?, operand(1)?),
                Predicate::Ult => Step::IsAbove(operand(1)?, operand(0)?),
                _ => return None,
            },
            // A choice between two values of `bf16` is a source.
            (_, Some(Opcode::Select)) if bits != 16 || is_one_or_of_other(number) => {
                Step::Select(operand(0)?, operand(1)?, operand(2)?)
            }
            _ if bits == 16 && *self.source.get_or_insert(number) == number => Step::Source,
            _ => return None,
        };
        self.steps.push(step);
        Some(self.steps.len() - 1)
    }
}

fn is_one_or_of_other(select: Value) -> bool {
    let sets_bits = |(one, other): (usize, usize)| {
        select.operand(one).is(Opcode::Or)
            && select.operand(one).operand(0) == select.operand(other)
    };
    [(1, 2), (2, 1)].into_iter().any(sets_bits)
}

/// Whether some steps give each `bf16` as an `f32`.
fn widens(steps: &[Step]) -> bool {
    let mut values = vec![0; steps.len()];
    (0..=u32::from(u16::MAX)).all(|source| {
        for (index, step) in steps.iter().enumerate() {
            values[index] = match *step {
                Step::Source => source,
                Step::Constant(constant) => constant,
                Step::And(a, b) => values[a] & values[b],
                Step::Or(a, b) => values[a] | values[b],
                Step::Shift(a, amount) => u32::unbounded_shl(values[a], amount),
                Step::IsAbove(a, b) => u32::from(values[a] > values[b]),
                Step::Select(condition, a, b) => values[if values[condition] != 0 { a } else { b }],
            };
        }
        let both = [values[steps.len() - 1], source << 16];
        both[0] == both[1] || both.into_iter().all(|bits| f32::from_bits(bits).is_nan())
    })
}
