//! Tightens a check's formula by the tests that lead to it, as in `if x < width { row[x] }`.

use outrigger_abi::bounds::{Operator, Sign, Term, Test};
use outrigger_llvm::{Opcode, Value};

use super::formulas::{Translated, Translator, operator_of, width};

/// How many operations may lie between a tested value and the check.
const MOST_DEPTH: usize = 6;

impl<'c> Translator<'c> {
    /// The formula of a comparison's operand, which holds only where that comparison is made.
    pub(super) fn operand_of(&mut self, comparison: Value<'c>, index: usize) -> Translated {
        let (block, operand) = (comparison.block(), comparison.operand(index));
        // That `a[j]` has passed says nothing of use about `a[j + 1]`, and a guard that cannot be proved costs the whole variant.
        let (mut limits, other) = (self.upper_limits(block), comparison.operand(1 - index));
        limits.retain(|&(value, limit, _)| {
            limit != other || value == operand || self.translate(value).bounded
        });
        self.below(operand, &limits, MOST_DEPTH)
            .unwrap_or_else(|| self.translate(operand))
    }

    /// Gives nothing unless a limit applies to the value or to what it is made of.
    fn below(
        &mut self,
        value: Value<'c>,
        limits: &[(Value<'c>, Value<'c>, Test)],
        depth: usize,
    ) -> Option<Translated> {
        let bits = width(value)?;
        if let Some(&(_, limit, test)) = limits.iter().find(|one| one.0 == value) {
            let (own, limit) = (self.translate(value), self.translate(limit));
            let margin = self.combine(bits, Term::Constant((test == Test::Below).into()), &[]);
            let most = self.combine(
                bits,
                Term::Binary(
                    Operator::SaturatingSubtract,
                    Sign::Unsigned,
                    limit.id,
                    margin.id,
                ),
                &[],
            );
            let least = self.combine(
                bits,
                Term::Binary(Operator::Min, Sign::Unsigned, own.id, most.id),
                &[],
            );
            return Some(Translated {
                id: least.id,
                bounded: own.bounded || limit.bounded,
                ..own
            });
        }
        // A phi may hold a value from an earlier round than the one that was tested, so the search stops there.
        let is_extension = value.is(Opcode::ZExt) && !value.is_constant();
        let (operator, depth) = (operator_of(value), depth.checked_sub(1)?);
        if is_extension {
            let from = self.below(value.operand(0), limits, depth)?;
            return Some(self.combine(bits, Term::Convert(Sign::Unsigned, from.id), &[from]));
        }
        let (operator, sign) = operator?;
        let limited = [0, 1].map(|index| self.below(value.operand(index), limits, depth));
        limited[0].or(limited[1])?;
        let [left, right] = [0, 1]
            .map(|index| limited[index].unwrap_or_else(|| self.translate(value.operand(index))));
        let (own, result) = (
            self.translate(value),
            self.combine(
                bits,
                Term::Binary(operator, sign, left.id, right.id),
                &[left, right],
            ),
        );
        Some(Translated {
            id: result.id,
            bounded: own.bounded || result.bounded,
            ..own
        })
    }
}
