//! Compares two formulas that both grow with the index, such as the ends of `i * width..(i + 1) * width`. Their intervals
//! overlap, but the index drops out of their difference.

use super::{FormulaId, Formulas, Interval, Operator, Sign, Term};

/// How many formulas are looked through, which bounds the work of each launch.
const MOST_STEPS: usize = 24;

impl Formulas {
    /// Whether `left < right`, given the values of the earlier formulas.
    pub(super) fn is_less(
        &self,
        values: &[Interval],
        sign: Sign,
        [left, right]: [FormulaId; 2],
    ) -> Interval {
        let of = |id: FormulaId| values[id.index()];
        let plain = of(left).is_less(sign, of(right));
        // The difference of such numbers does not wrap, so its sign tells.
        let is_small = |id: FormulaId| {
            self.0[id.index()].bits == 64 && of(id).bounds(Sign::Unsigned).1 < 1 << 62
        };
        if plain.truth().is_some() || !is_small(left) || !is_small(right) {
            return plain;
        }
        self.difference(values, left, right)
            .is_less(Sign::Signed, Interval::exactly(64, 0))
    }

    fn difference(&self, values: &[Interval], left: FormulaId, right: FormulaId) -> Interval {
        let exact = |id: FormulaId| {
            let (low, high) = values[id.index()].bounds(Sign::Unsigned);
            (low == high).then_some(low as u64)
        };
        let add = |sum: Interval, id: FormulaId, factor: u64| {
            let product = values[id.index()].apply(
                Operator::Multiply,
                Sign::Signed,
                Interval::exactly(64, factor),
            );
            sum.apply(Operator::Add, Sign::Signed, product)
        };
        // Only an index is sure to have one value wherever its formula stands.
        let (mut rest, mut indices) = (Interval::exactly(64, 0), [(left, 0u64); 3]);
        let (mut pending, mut steps) = (vec![(left, 1u64), (right, u64::MAX)], 0..MOST_STEPS);
        while let Some((id, factor)) = pending.pop() {
            match self.0[id.index()].term {
                Term::Index(axis) => indices[axis] = (id, indices[axis].1.wrapping_add(factor)),
                Term::Binary(operator, _, a, b) if steps.next().is_some() => {
                    match (operator, exact(a), exact(b)) {
                        (Operator::Add, ..) => pending.extend([(a, factor), (b, factor)]),
                        (Operator::Subtract, ..) => {
                            pending.extend([(a, factor), (b, factor.wrapping_neg())])
                        }
                        (Operator::Multiply, _, Some(by)) => {
                            pending.push((a, factor.wrapping_mul(by)))
                        }
                        (Operator::Multiply, Some(by), _) => {
                            pending.push((b, factor.wrapping_mul(by)))
                        }
                        (Operator::ShiftLeft, _, Some(by @ ..64)) => {
                            pending.push((a, factor << by))
                        }
                        _ => rest = add(rest, id, factor),
                    }
                }
                _ => rest = add(rest, id, factor),
            }
        }
        indices
            .into_iter()
            .fold(rest, |sum, (id, factor)| add(sum, id, factor))
    }
}

#[cfg(test)]
mod tests {
    use super::super::Formula;
    use super::*;
    use crate::kernel::Tile;

    #[test]
    fn a_row_ends_after_it_starts_unless_that_wraps() {
        let binary = |operator, left, right| {
            Term::Binary(operator, Sign::Unsigned, FormulaId(left), FormulaId(right))
        };
        let terms = [
            Term::Index(0),
            Term::Parameter(0),
            Term::Parameter(1),
            binary(Operator::Add, 0, 2),
            binary(Operator::Multiply, 0, 1),
            binary(Operator::Multiply, 3, 1),
            Term::Less(Sign::Unsigned, FormulaId(5), FormulaId(4)),
        ];
        let formulas = Formulas(terms.map(|term| Formula { bits: 64, term }).into());
        let tile = Tile {
            start: [1, 0, 0],
            end: [100, 1, 1],
        };
        let is_reversed = |width, rows| formulas.evaluate(&[width, rows], &tile)[6].truth();
        assert_eq!(is_reversed(384, 1), Some(false));
        assert_eq!(is_reversed(384, u64::MAX), Some(true));
        assert_eq!(is_reversed(1 << 58, 1), None);
    }
}
