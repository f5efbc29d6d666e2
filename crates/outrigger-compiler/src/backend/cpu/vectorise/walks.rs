//! Loops in which each item walks along a row of its own.
//!
//! An iterator moves a pointer and tests it against the row's end, so every lane seems to go its own way. With a counter in
//! their place the lanes go together. Unrolled, the loop then takes whole [pieces](super::pieces) of each row.

use outrigger_llvm::{Builder, Module, Opcode, Predicate, Value};

use super::Plan;
use super::access::Access;
use super::graph::Kind;
use super::pieces::PIECE_BYTES;
use crate::analysis::address;
use crate::analysis::sum::{Sum, add_up};
use crate::report::Error;

/// The most instructions of an unrolled loop.
const MOST_INSTRUCTIONS: usize = 400;

/// Turns each pointer that moves by a constant in each round into its start and a counter.
pub fn count_rounds<'c>(module: &Module<'c>, function: Value<'c>) {
    let (word, byte) = (module.context().integer(64), module.context().integer(8));
    let mut has_counted = false;
    for header in function.blocks() {
        for phi in header
            .phis()
            .into_iter()
            .filter(|phi| phi.ty().is_pointer())
        {
            let is_step =
                |edge: &(Value<'c>, _)| edge.0 != phi && address::split(module, edge.0).0 == phi;
            let (steps, starts): (Vec<_>, Vec<_>) = phi.incoming().into_iter().partition(is_step);
            let (&[(next, latch)], &[(start, before)]) = (&steps[..], &starts[..]) else {
                continue;
            };
            let counter = Builder::before(phi).phi(word);
            let first = header.instructions()[header.phis().len()];
            let (builder, step) = (Builder::before(first), address::split(module, next).1);
            counter.add_incoming(word.zero(), before);
            counter.add_incoming(
                builder.binary(Opcode::Add, counter, word.constant(1)),
                latch,
            );
            let distance = builder.binary(Opcode::Mul, counter, word.constant(step as u64));
            phi.replace(builder.index(byte, start, distance));
            has_counted = true;
        }
    }
    let is_test = |one: &Value| {
        one.is(Opcode::ICmp)
            && one.operand(0).ty().is_pointer()
            && matches!(one.predicate(), Some(Predicate::Eq | Predicate::Ne))
    };
    for test in function
        .instructions()
        .into_iter()
        .filter(|one| has_counted && is_test(one))
    {
        let difference = Sum::of(
            module,
            &[(test.operand(0), 1), (test.operand(1), -1)],
            |_| true,
        );
        if difference.terms.iter().all(|term| term.0.ty() == word) {
            let builder = Builder::before(test);
            let products = difference
                .terms
                .iter()
                .map(|&(value, factor)| [value, word.constant(factor as u64)]);
            let left = add_up(&builder, products).unwrap_or(word.zero());
            let right = word.constant(difference.constant.wrapping_neg() as u64);
            test.replace(builder.compare(test.predicate().expect("it is a test"), left, right));
        }
    }
}

impl<'c> Plan<'_, 'c> {
    /// Unrolls the loops whose rounds would then make up whole pieces, and says whether there were any. The plan is then void.
    pub(super) fn unroll_walks(&self) -> Result<bool, Error> {
        let mut has_any = false;
        for (index, node) in self.graph.nodes.iter().enumerate() {
            let is_alone =
                self.graph.is_header(index) && self.graph.nodes[index + 1].kind == Kind::Repeat;
            if !is_alone || node.edges.len() != 2 {
                continue;
            }
            let steps = node
                .instructions
                .iter()
                .filter_map(|&one| self.bytes_per_round(one));
            let rounds = steps.min().map_or(0, |bytes| PIECE_BYTES / bytes) as usize;
            let rounds = rounds.min(MOST_INSTRUCTIONS / node.instructions.len());
            if rounds >= 2 {
                node.instructions[node.instructions.len() - 1].unroll(1 << rounds.ilog2());
                has_any = true;
            }
        }
        if has_any {
            const ONLY_AS_ASKED: &str =
                "loop-unroll<O2;no-partial;no-peeling;no-runtime;no-upperbound;full-unroll-max=0>";
            self.module.run_passes_on(
                self.function,
                &format!("{ONLY_AS_ASKED},early-cse,adce,loop-simplify,lcssa"),
            )?;
        }
        Ok(has_any)
    }

    /// How far a scattered access moves in each round of the loop that its block is, if that is fixed.
    fn bytes_per_round(&self, access: Value<'c>) -> Option<u64> {
        let pointer = access.accessed_address()?;
        if !matches!(self.accesses.get(&access)?, Access::Scattered)
            || self.private.array_of(pointer).is_some()
        {
            return None;
        }
        let is_inside = |value: Value<'c>| {
            !value.is_constant() && value.opcode().is_some() && value.block() == access.block()
        };
        let terms = Sum::of_access(self.module, access).terms.into_iter();
        let mut steps = terms.filter(|term| is_inside(term.0)).map(|(phi, factor)| {
            let incoming = phi.is(Opcode::Phi).then(|| phi.incoming())?;
            let next = incoming
                .into_iter()
                .find(|edge| edge.1 == access.block())?
                .0;
            let step = Sum::of(self.module, &[(next, 1), (phi, -1)], is_inside);
            step.terms
                .is_empty()
                .then(|| step.constant.wrapping_mul(factor))
        });
        let bytes = steps.try_fold(0i64, |sum, step| Some(sum.wrapping_add(step?)))?;
        (bytes != 0).then(|| bytes.unsigned_abs())
    }
}
