//! Guesses the range of the loop variables that a shared array's size goes by, where no proof gives it.
//!
//! LLVM turns `<` into `!=` and moves the test before a loop out of sight, and users count down, halve and double. Such
//! a variable stays between its first value and its loop's limit. A kernel tests each size that rests on a guess.

use outrigger_abi::bounds::{Operator, Sign, Term};
use outrigger_llvm::{Block, Opcode, Value};

use super::counters::Edges;
use super::formulas::{Translated, Translator, operator_of, width};
use crate::ir::names;

/// What the formula of a loop's variable may rest on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// A proof that may fail at launch, and then leaves the variable without bounds.
    Hope,
    /// Only proofs that succeed.
    Proof,
    Guess,
}

impl<'c> Translator<'c> {
    /// The formula of an array's extent, and what it rests on.
    pub fn size(&mut self, value: Value<'c>) -> (Translated, Trust) {
        let mut attempt = |trust| {
            self.set_trust(trust);
            (self.translate(value), trust)
        };
        let proved = Some(attempt(Trust::Proof)).filter(|size| size.0.bounded);
        let (mut size, trust) = proved.unwrap_or_else(|| attempt(Trust::Guess));
        self.set_trust(Trust::Hope);
        if trust == Trust::Guess {
            size = self.at_least_zero(size, 64);
        }
        (size, trust)
    }

    fn set_trust(&mut self, trust: Trust) {
        self.done.clear();
        self.trust = trust;
    }

    /// The formula of a phi that is a loop's variable.
    pub(super) fn variable(&mut self, phi: Value<'c>) -> Option<Translated> {
        let proved = self.counter(phi);
        if self.trust != Trust::Guess || proved.is_some_and(|one| one.bounded) {
            return proved;
        }
        let edges = self.edges(phi)?;
        self.up_to_limits(phi, &edges)
            .or_else(|| self.in_step(phi, &edges))
    }

    fn up_to_limits(&mut self, phi: Value<'c>, edges: &Edges<'c>) -> Option<Translated> {
        let (bits, mut ends) = (width(phi)?, Vec::new());
        if shrinks(edges.next, phi) {
            ends.push(self.combine(bits, Term::Constant(0), &[]));
        }
        for (tested, limit) in self.exit_tests(phi, edges) {
            let limit = self.translate(limit);
            ends.push(limit);
            // What is tested before its step may pass the limit by that step.
            if let Some((operator, sign)) = operator_of(edges.next)
                && tested == phi
                && edges.next.operand(0) == phi
            {
                let step = self.translate(edges.next.operand(1));
                let term = Term::Binary(operator, sign, limit.id, step.id);
                ends.push(self.combine(bits, term, &[limit, step]));
            }
        }
        ends.retain(|end| end.bounded);
        let (start, either) = (
            self.translate(edges.start),
            self.combine(1, Term::Unknown, &[]),
        );
        let mut hull = |a: Translated, b: Translated| {
            self.combine(bits, Term::Select(either.id, a.id, b.id), &[a, b])
        };
        let limits = ends.into_iter().reduce(&mut hull)?;
        Some(hull(start, limits))
    }

    /// The comparisons that end the loop, each as the phi or its next value, and its limit.
    fn exit_tests(&self, phi: Value<'c>, edges: &Edges<'c>) -> Vec<(Value<'c>, Value<'c>)> {
        let tests = self.comparisons(edges.latch, edges.header).into_iter();
        let exits = tests.filter(|test| {
            self.dominators.dominates(edges.header, test.tested_in)
                && !test.tested_in.successors().into_iter().any(is_fault)
        });
        let sides = exits.filter_map(|test| match test.instruction.operands()[..] {
            [tested, limit] | [limit, tested] if tested == phi || tested == edges.next => {
                Some((tested, limit))
            }
            _ => None,
        });
        sides
            .filter(|sides| self.is_invariant(sides.1, edges.header))
            .collect()
    }

    /// The formula of a phi that takes a step each time that a tested one counts by one.
    fn in_step(&mut self, phi: Value<'c>, edges: &Edges<'c>) -> Option<Translated> {
        let (bits, stride) = (width(phi)?, step(phi, edges.next)?);
        let (leader, first, direction) = edges.header.phis().into_iter().find_map(|other| {
            let edges = self.edges(other).filter(|_| other != phi)?;
            let direction = step(other, edges.next)?.as_signed()?;
            let leads = direction.unsigned_abs() == 1 && !self.exit_tests(other, &edges).is_empty();
            leads.then_some((other, edges.start, direction))
        })?;
        let [now, first, start, stride] =
            [leader, first, edges.start, stride].map(|value| self.translate(value));
        let (ahead, behind) = if direction == 1 {
            (now, first)
        } else {
            (first, now)
        };
        let rounds = self.apply(Operator::Subtract, ahead, behind, width(leader)?);
        let rounds = self.at_least_zero(rounds, width(leader)?);
        let rounds = self.combine(bits, Term::Convert(Sign::Signed, rounds.id), &[rounds]);
        let distance = self.apply(Operator::Multiply, rounds, stride, bits);
        Some(self.apply(Operator::Add, start, distance, bits))
    }

    /// Intervals do not know of the tests that keep a value from being negative.
    fn at_least_zero(&mut self, value: Translated, bits: u32) -> Translated {
        let zero = self.combine(bits, Term::Constant(0), &[]);
        self.apply(Operator::Max, value, zero, bits)
    }

    fn apply(
        &mut self,
        operator: Operator,
        left: Translated,
        right: Translated,
        bits: u32,
    ) -> Translated {
        self.combine(
            bits,
            Term::Binary(operator, Sign::Signed, left.id, right.id),
            &[left, right],
        )
    }
}

fn is_fault(block: Block) -> bool {
    let mut callees = block
        .instructions()
        .into_iter()
        .filter_map(Value::called_function);
    callees.any(|callee| callee.name() == names::FAULT)
}

/// What a round adds.
fn step<'c>(phi: Value<'c>, next: Value<'c>) -> Option<Value<'c>> {
    match next.operands()[..] {
        [own, step] | [step, own]
            if own == phi && (next.is(Opcode::Add) || next.is_disjoint_or()) =>
        {
            Some(step)
        }
        _ => None,
    }
}

/// Whether a value is a phi divided by something, and perhaps rounded up.
fn shrinks<'c>(value: Value<'c>, phi: Value<'c>) -> bool {
    let divides = |value: Value<'c>| {
        let operator = operator_of(value).map(|operator| operator.0);
        matches!(operator, Some(Operator::Divide | Operator::ShiftRight))
            && (value.operand(0) == phi || step(phi, value.operand(0)).is_some())
    };
    let rounds_up = value.is(Opcode::Sub) || (value.is(Opcode::Add) && step(phi, value).is_none());
    divides(value) || (rounds_up && value.operands().into_iter().any(divides))
}
