//! Recognises the variables of loops inside the item function.

use outrigger_abi::bounds::{Counter, Operator, Sign, Term, Test};
use outrigger_llvm::{Block, Opcode, Value};

use super::checks::conjuncts;
use super::formulas::{Relation, Translated, Translator, relation, width};
use super::guesses::Trust;

/// The two ways into a loop's header, and what a phi gets on each.
pub(super) struct Edges<'c> {
    pub header: Block<'c>,
    pub start: Value<'c>,
    pub before: Block<'c>,
    pub next: Value<'c>,
    pub latch: Block<'c>,
}

impl<'c> Translator<'c> {
    pub(super) fn edges(&self, phi: Value<'c>) -> Option<Edges<'c>> {
        let header = phi.block();
        let (back, entering): (Vec<_>, Vec<_>) = phi
            .incoming()
            .into_iter()
            .partition(|edge| self.dominators.dominates(header, edge.1));
        let (&[(next, latch)], &[(start, before)]) = (&back[..], &entering[..]) else {
            return None;
        };
        Some(Edges {
            header,
            start,
            before,
            next,
            latch,
        })
    }

    /// Whether a value is the same in all rounds of the loop that has this header.
    pub(super) fn is_invariant(&self, value: Value<'c>, header: Block<'c>) -> bool {
        value.opcode().is_none()
            || value.is_constant()
            || !self.dominators.dominates(header, value.block())
    }

    /// The formula of a phi that rises by a step each round, until a test fails.
    pub(super) fn counter(&mut self, phi: Value<'c>) -> Option<Translated> {
        let Edges {
            header,
            start,
            before,
            next,
            latch,
        } = self.edges(phi)?;
        let step = step_of(phi, next)?;
        if let Some(rounds) = self.countdown(latch, header) {
            return self.follower(start, step, rounds);
        }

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
            self.is_invariant(limit, header).then_some(())?;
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

        // Whether `!=` stops it can only be told at launch.
        let is_sure = test != Test::Differs || self.trust == Trust::Hope;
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
            bounded: result.bounded && step.bounded && is_sure,
            ..result
        })
    }

    /// The number of rounds of a loop that counts them down to 0, as `step_by` does.
    fn countdown(&self, latch: Block<'c>, header: Block<'c>) -> Option<Value<'c>> {
        header.phis().into_iter().find_map(|phi| {
            let (left, rounds) = match phi.incoming()[..] {
                [(left, from), (rounds, _)] | [(rounds, _), (left, from)] if from == latch => {
                    (left, rounds)
                }
                _ => return None,
            };
            let falls = left.is(Opcode::Add)
                && left.operand(0) == phi
                && left.operand(1).as_signed() == Some(-1);
            let stops = |one: Comparison<'c>| {
                one.bounds(left).is_some_and(|(limit, _, test)| {
                    test == Test::Differs && limit.as_unsigned() == Some(0)
                })
            };
            (falls && self.comparisons(latch, header).into_iter().any(stops)).then_some(rounds)
        })
    }

    /// What rises by a constant step in each of so many rounds. 0 rounds wrap around to all that their type can count.
    fn follower(
        &mut self,
        start: Value<'c>,
        step: Value<'c>,
        rounds: Value<'c>,
    ) -> Option<Translated> {
        let bits =
            width(start).filter(|&bits| width(rounds) == Some(bits) && step.is_constant())?;
        let [start, step, rounds] = [start, step, rounds].map(|value| self.translate(value));
        let [one, any] =
            [Term::Constant(1), Term::Unknown].map(|term| self.combine(bits, term, &[]));
        let mut apply = |operator, left: Translated, right: Translated| {
            self.combine(
                bits,
                Term::Binary(operator, Sign::Unsigned, left.id, right.id),
                &[left, right],
            )
        };
        let last = apply(Operator::Subtract, rounds, one);
        let round = apply(Operator::Min, any, last);
        let distance = apply(Operator::Multiply, round, step);
        Some(apply(Operator::Add, start, distance))
    }

    /// The values that are known to be below, or at most, another in a block, as unsigned numbers.
    pub(super) fn upper_limits(&self, block: Block<'c>) -> Vec<(Value<'c>, Value<'c>, Test)> {
        let entered =
            self.dominators
                .chain(block)
                .find_map(|block| match block.predecessors()[..] {
                    [only] => Some((only, block)),
                    _ => None,
                });
        let known = entered
            .into_iter()
            .flat_map(|(from, to)| self.comparisons(from, to));
        let limit = |one: Comparison<'c>| {
            one.instruction
                .operands()
                .into_iter()
                .find_map(|value| match one.bounds(value)? {
                    (limit, Some(Sign::Unsigned), test) if !value.is_constant() => {
                        Some((value, limit, test))
                    }
                    _ => None,
                })
        };
        known.filter_map(limit).collect()
    }

    /// The comparisons that are known on an edge, the nearest first.
    pub(super) fn comparisons(&self, from: Block<'c>, to: Block<'c>) -> Vec<Comparison<'c>> {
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

pub(super) struct Comparison<'c> {
    pub tested_in: Block<'c>,
    pub instruction: Value<'c>,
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
