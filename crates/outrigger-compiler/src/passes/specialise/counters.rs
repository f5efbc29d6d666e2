//! Recognises the variables of loops inside the item function.

use outrigger_abi::bounds::{Counter, Sign, Term, Test};
use outrigger_llvm::{Block, Opcode, Value};

use super::checks::conjuncts;
use super::formulas::{Relation, Translated, Translator, relation, width};

impl<'c> Translator<'c> {
    /// The formula of a phi that rises by a step each round, until a test fails.
    pub(super) fn counter(&mut self, phi: Value<'c>) -> Option<Translated> {
        let header = phi.block();
        let (back, entering): (Vec<_>, Vec<_>) = phi
            .incoming()
            .into_iter()
            .partition(|edge| self.dominators.dominates(header, edge.1));
        let (&[(next, latch)], &[(start, before)]) = (&back[..], &entering[..]) else {
            return None;
        };
        let step = step_of(phi, next)?;

        let in_loop = self
            .comparisons(latch, header)
            .into_iter()
            .filter(|one| self.dominators.dominates(header, one.tested_in));
        let (limit, sign, mut test, after_step) = in_loop.into_iter().find_map(|one| {
            [(next, true), (phi, false)]
                .into_iter()
                .find_map(|(tested, after)| {
                    one.bounds(tested)
                        .map(|(limit, sign, test)| (limit, sign, test, after))
                })
        })?;
        let mut sign = sign.unwrap_or(if start.as_signed().is_some_and(|start| start < 0) {
            Sign::Signed
        } else {
            Sign::Unsigned
        });
        if test == Test::Differs {
            let is_invariant = limit.opcode().is_none()
                || limit.is_constant()
                || !self.dominators.dominates(header, limit.block());
            is_invariant.then_some(())?;
            // Counting by ones from below the limit, `!=` is `<`.
            let ahead = self
                .comparisons(before, header)
                .into_iter()
                .find_map(|one| match one.bounds(start) {
                    Some((other, sign, Test::Below)) if other == limit => sign,
                    _ => one
                        .bounds(limit)
                        .filter(|other| {
                            other.0 == start
                                && other.2 == Test::Differs
                                && start.as_unsigned() == Some(0)
                        })
                        .map(|_| Sign::Unsigned),
                });
            if let Some(entry_sign) = ahead.filter(|_| step.as_unsigned() == Some(1)) {
                (sign, test) = (entry_sign, Test::Below);
            }
        }

        let [start, step, limit] = [start, step, limit].map(|value| self.translate(value));
        let counter = Counter {
            start: start.id,
            step: step.id,
            limit: limit.id,
            sign,
            test,
            after_step,
        };
        let result = self.combine(width(phi)?, Term::Counter(counter), &[start, limit]);
        Some(Translated {
            bounded: result.bounded && step.bounded,
            ..result
        })
    }

    /// The comparisons that are known on an edge, the nearest first.
    fn comparisons(&self, from: Block<'c>, to: Block<'c>) -> Vec<Comparison<'c>> {
        let conditions = self.dominators.conditions(from, to);
        let parts = conditions.flat_map(|(tested_in, condition, truth)| {
            conjuncts(condition, truth)
                .into_iter()
                .map(move |part| (tested_in, part))
        });
        let comparisons =
            parts.filter(|(_, part)| part.0.is(Opcode::ICmp) && !part.0.is_constant());
        comparisons
            .map(|(tested_in, (instruction, holds))| Comparison {
                tested_in,
                instruction,
                holds,
            })
            .collect()
    }
}

/// What a round adds, unless it counts down.
fn step_of<'c>(phi: Value<'c>, next: Value<'c>) -> Option<Value<'c>> {
    let operands =
        Some(next.operands()).filter(|_| next.is(Opcode::Add) || next.is_disjoint_or())?;
    let step = operands[1 - operands.iter().position(|&operand| operand == phi)?];
    step.as_signed().is_none_or(|step| step > 0).then_some(step)
}

struct Comparison<'c> {
    tested_in: Block<'c>,
    instruction: Value<'c>,
    holds: bool,
}

impl<'c> Comparison<'c> {
    /// The limit that it sets a value from above, or that it says the value differs from.
    fn bounds(&self, value: Value<'c>) -> Option<(Value<'c>, Option<Sign>, Test)> {
        let operands = self.instruction.operands();
        let position = operands.iter().position(|&operand| operand == value)?;
        let other = operands[1 - position];
        match relation(self.instruction.predicate()?) {
            Relation::Equal(truth) => (truth != self.holds).then_some((other, None, Test::Differs)),
            Relation::Less {
                sign,
                swapped,
                truth,
            } => match (position == usize::from(swapped), truth == self.holds) {
                (true, true) => Some((other, Some(sign), Test::Below)),
                (false, false) => Some((other, Some(sign), Test::AtMost)),
                _ => None,
            },
        }
    }
}
