//! Interval arithmetic on wrapping integers. Every result contains all the values that the operation can give.

use super::{Counter, Operator, Sign, Test};

/// The integers from `low` to `high`, taken modulo 2^`bits`.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    bits: u32,
    /// In the signed range, so that small negative numbers stay small.
    low: i128,
    high: i128,
}

impl Interval {
    /// The integers from `low` to `high`.
    pub fn new(bits: u32, low: i128, high: i128) -> Self {
        let modulus = 1i128 << bits;
        match high.checked_sub(low) {
            Some(span) if span < modulus => {
                let low = low << (128 - bits) >> (128 - bits);
                Interval {
                    bits,
                    low,
                    high: low + span,
                }
            }
            _ => Self::any(bits),
        }
    }

    /// One value, of which the low bits count.
    pub fn exactly(bits: u32, value: u64) -> Self {
        Self::new(bits, value.into(), value.into())
    }

    /// Every value.
    pub fn any(bits: u32) -> Self {
        Interval {
            bits,
            low: 0,
            high: (1 << bits) - 1,
        }
    }

    /// The least and the greatest value, read with the given sign.
    pub fn bounds(self, sign: Sign) -> (i128, i128) {
        let (min, max) = self.limits(sign);
        let shift = if self.low < min { 1 << self.bits } else { 0 };
        if self.high + shift > max {
            (min, max)
        } else {
            (self.low + shift, self.high + shift)
        }
    }

    /// The value of a condition, if it is known.
    pub fn truth(self) -> Option<bool> {
        (self.low == self.high).then_some(self.low != 0)
    }

    fn limits(self, sign: Sign) -> (i128, i128) {
        match sign {
            Sign::Unsigned => (0, (1 << self.bits) - 1),
            Sign::Signed => (-1 << (self.bits - 1), (1 << (self.bits - 1)) - 1),
        }
    }

    fn condition(always: bool, never: bool) -> Self {
        Self::new(1, always.into(), (!never).into())
    }

    pub(super) fn convert(self, sign: Sign, bits: u32) -> Self {
        let (low, high) = if bits > self.bits {
            self.bounds(sign)
        } else {
            (self.low, self.high)
        };
        Self::new(bits, low, high)
    }

    pub(super) fn equals(self, other: Self) -> Self {
        let apart = |sign| {
            let (a, b) = (self.bounds(sign), other.bounds(sign));
            a.1 < b.0 || b.1 < a.0
        };
        let same = [self.high, other.low, other.high] == [self.low; 3];
        Self::condition(same, apart(Sign::Unsigned) || apart(Sign::Signed))
    }

    pub(super) fn is_less(self, sign: Sign, other: Self) -> Self {
        let (a, b) = (self.bounds(sign), other.bounds(sign));
        Self::condition(a.1 < b.0, a.0 >= b.1)
    }

    pub(super) fn select(self, then: Self, otherwise: Self) -> Self {
        match self.truth() {
            Some(true) => then,
            Some(false) => otherwise,
            None => Self::new(
                then.bits,
                then.low.min(otherwise.low),
                then.high.max(otherwise.high),
            ),
        }
    }

    pub(super) fn overflows(self, operator: Operator, sign: Sign, other: Self) -> Self {
        let (min, max) = self.limits(sign);
        let exact = exact(operator, self.bounds(sign), other.bounds(sign));
        Self::condition(
            false,
            exact.is_some_and(|(low, high)| min <= low && high <= max),
        )
    }

    pub(super) fn apply(self, operator: Operator, sign: Sign, other: Self) -> Self {
        let (a, b) = (self.bounds(sign), other.bounds(sign));
        let (min, max) = self.limits(sign);
        let (raw, other_raw) = ((self.low, self.high), (other.low, other.high));
        let shift = other.bounds(Sign::Unsigned);
        let shift = (shift.1 < self.bits.into()).then_some(shift);
        let saturate = |(low, high): (i128, i128)| (low.clamp(min, max), high.clamp(min, max));
        let result = match operator {
            Operator::Add | Operator::Subtract | Operator::Multiply => {
                exact(operator, raw, other_raw)
            }
            Operator::SaturatingAdd => exact(Operator::Add, a, b).map(saturate),
            Operator::SaturatingSubtract => exact(Operator::Subtract, a, b).map(saturate),
            Operator::Divide if b.0 > 0 => corners(a, b, i128::checked_div),
            Operator::Remainder if a.0 >= 0 && a.1 < b.0 => Some(a),
            Operator::Remainder if b.0 > 0 => Some((a.0.clamp(1 - b.1, 0), a.1.clamp(0, b.1 - 1))),
            Operator::Divide | Operator::Remainder => None,
            Operator::ShiftLeft => {
                shift.and_then(|by| corners(raw, by, |x, by| x.checked_mul(1 << by)))
            }
            Operator::ShiftRight => shift.and_then(|by| corners(a, by, |x, by| Some(x >> by))),
            Operator::Min => Some((a.0.min(b.0), a.1.min(b.1))),
            Operator::Max => Some((a.0.max(b.0), a.1.max(b.1))),
            Operator::And | Operator::Or | Operator::Xor => Some(bitwise(
                operator,
                self.bounds(Sign::Unsigned),
                other.bounds(Sign::Unsigned),
            )),
        };
        result.map_or(Self::any(self.bits), |(low, high)| {
            Self::new(self.bits, low, high)
        })
    }

    /// The values of a loop's variable at the start of each round.
    pub(super) fn count(counter: &Counter, start: Self, step: Self, limit: Self) -> Self {
        let (first, step) = (start.bounds(counter.sign), step.bounds(Sign::Signed));
        let limit = limit.bounds(counter.sign);
        let greatest_passing = match counter.test {
            Test::Below => limit.1 - 1,
            Test::AtMost => limit.1,
            // It cannot step over a limit that lies ahead.
            Test::Differs
                if step == (1, 1) && first.1 + i128::from(counter.after_step) <= limit.0 =>
            {
                limit.1 - 1
            }
            Test::Differs => return Self::any(start.bits),
        };
        let (last, greatest_sum) = if counter.after_step {
            let last = first.1.max(greatest_passing);
            (last, last + step.1)
        } else {
            let last = first.1.max(greatest_passing + step.1);
            (last, last)
        };
        let only_rises = step.0 >= 0 && greatest_sum <= start.limits(counter.sign).1;
        if only_rises {
            Self::new(start.bits, first.0, last)
        } else {
            Self::any(start.bits)
        }
    }
}

type Bounds = (i128, i128);

/// A sum, difference or product, without wrapping.
fn exact(operator: Operator, a: Bounds, b: Bounds) -> Option<Bounds> {
    match operator {
        Operator::Add => Some((a.0 + b.0, a.1 + b.1)),
        Operator::Subtract => Some((a.0 - b.1, a.1 - b.0)),
        Operator::Multiply => corners(a, b, i128::checked_mul),
        _ => None,
    }
}

/// The bounds of an operation that is monotonic in each operand.
fn corners(a: Bounds, b: Bounds, apply: impl Fn(i128, i128) -> Option<i128>) -> Option<Bounds> {
    let values = [
        apply(a.0, b.0)?,
        apply(a.0, b.1)?,
        apply(a.1, b.0)?,
        apply(a.1, b.1)?,
    ];
    Some((values.into_iter().min()?, values.into_iter().max()?))
}

fn bitwise(operator: Operator, a: Bounds, b: Bounds) -> Bounds {
    let filled = |x: i128| (x as u128 + 1).next_power_of_two() as i128 - 1;
    let single = |x: i128| (x, x);
    // A mask of low bits that covers the other operand leaves it as it is.
    let keeps = |mask: Bounds, x: Bounds| mask.0 == mask.1 && mask.0 & filled(x.1) == filled(x.1);
    match operator {
        Operator::And if a.0 == a.1 && b.0 == b.1 => single(a.0 & b.0),
        Operator::And if keeps(b, a) => a,
        Operator::And => (0, a.1.min(b.1)),
        Operator::Or if a.0 == a.1 && b.0 == b.1 => single(a.0 | b.0),
        Operator::Or => (a.0.max(b.0), filled(a.1.max(b.1)).min(a.1 + b.1)),
        _ if a.0 == a.1 && b.0 == b.1 => single(a.0 ^ b.0),
        _ => (0, filled(a.1.max(b.1))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bounds::FormulaId;

    const BITS: u32 = 3;
    const SIGNS: [Sign; 2] = [Sign::Unsigned, Sign::Signed];

    fn all_intervals() -> impl Iterator<Item = Interval> + Clone {
        (0..8).flat_map(|low| (0..8).map(move |span| Interval::new(BITS, low, low + span)))
    }

    fn members(interval: Interval, sign: Sign) -> impl Iterator<Item = i128> {
        (interval.low..=interval.high).map(move |x| wrap(x, sign))
    }

    fn wrap(x: i128, sign: Sign) -> i128 {
        if sign == Sign::Signed {
            (x + 4).rem_euclid(8) - 4
        } else {
            x.rem_euclid(8)
        }
    }

    fn contains(interval: Interval, x: i128) -> bool {
        (x - interval.low).rem_euclid(1 << interval.bits) <= interval.high - interval.low
    }

    /// `None` where LLVM leaves the result undefined.
    fn concrete(operator: Operator, sign: Sign, x: i128, y: i128) -> Option<i128> {
        let (min, max) = Interval::any(BITS).limits(sign);
        let shift = (0..3).contains(&y);
        match operator {
            Operator::Add => Some(x + y),
            Operator::Subtract => Some(x - y),
            Operator::Multiply => Some(x * y),
            Operator::Divide => x.checked_div(y),
            Operator::Remainder => x.checked_rem(y),
            Operator::ShiftLeft => shift.then(|| x << y),
            Operator::ShiftRight => shift.then(|| x >> y),
            Operator::And => Some(x & y),
            Operator::Or => Some(x | y),
            Operator::Xor => Some(x ^ y),
            Operator::Min => Some(x.min(y)),
            Operator::Max => Some(x.max(y)),
            Operator::SaturatingAdd => Some((x + y).clamp(min, max)),
            Operator::SaturatingSubtract => Some((x - y).clamp(min, max)),
        }
    }

    #[test]
    fn every_operation_contains_its_results() {
        use Operator::*;
        let operators = [
            Add,
            Subtract,
            Multiply,
            Divide,
            Remainder,
            ShiftLeft,
            ShiftRight,
            And,
            Or,
            Xor,
            Min,
            Max,
            SaturatingAdd,
            SaturatingSubtract,
        ];
        for (a, b, sign) in all_intervals()
            .flat_map(|a| all_intervals().flat_map(move |b| SIGNS.map(|sign| (a, b, sign))))
        {
            let results = operators.map(|operator| {
                (
                    operator,
                    a.apply(operator, sign, b),
                    a.overflows(operator, sign, b),
                )
            });
            for (x, y) in members(a, sign).flat_map(|x| members(b, sign).map(move |y| (x, y))) {
                for (operator, result, overflows) in results {
                    let Some(exact) = concrete(operator, sign, x, y) else {
                        continue;
                    };
                    assert!(
                        contains(result, exact),
                        "{x} {operator:?} {y} in {a:?} {b:?}"
                    );
                    assert!(contains(overflows, (wrap(exact, sign) != exact).into()));
                }
                assert!(
                    contains(a.equals(b), (x == y).into())
                        && contains(a.is_less(sign, b), (x < y).into())
                );
                assert!(
                    [x, y]
                        .iter()
                        .all(|&either| contains(Interval::any(1).select(a, b), either))
                );
                assert!(contains(a.convert(sign, 2), x) && contains(a.convert(sign, 5), x));
            }
        }
    }

    #[test]
    fn a_counter_contains_every_value_of_its_loop() {
        let id = FormulaId(0);
        for (sign, test) in SIGNS
            .into_iter()
            .flat_map(|sign| [Test::Below, Test::AtMost, Test::Differs].map(|test| (sign, test)))
        {
            for (after_step, step) in [false, true]
                .into_iter()
                .flat_map(|after| [-1, 0, 1, 2].map(|step| (after, step)))
            {
                let counter = Counter {
                    start: id,
                    step: id,
                    limit: id,
                    sign,
                    test,
                    after_step,
                };
                for (starts, limits) in all_intervals()
                    .step_by(3)
                    .flat_map(|a| all_intervals().step_by(3).map(move |b| (a, b)))
                {
                    let result =
                        Interval::count(&counter, starts, Interval::new(BITS, step, step), limits);
                    for (mut x, limit) in members(starts, sign)
                        .flat_map(|x| members(limits, sign).map(move |y| (x, y)))
                    {
                        for _ in 0..8 {
                            assert!(
                                contains(result, x),
                                "{counter:?} {starts:?} {step} {limits:?}"
                            );
                            let next = wrap(x + step, sign);
                            let tested = if after_step { next } else { x };
                            let again = match test {
                                Test::Below => tested < limit,
                                Test::AtMost => tested <= limit,
                                Test::Differs => tested != limit,
                            };
                            x = if again { next } else { break };
                        }
                    }
                }
            }
        }
    }

    #[test]
    fn wide_products_do_not_overflow_the_arithmetic_itself() {
        let any = Interval::any(64);
        assert_eq!(
            any.apply(Operator::Multiply, Sign::Unsigned, any)
                .bounds(Sign::Unsigned),
            (0, u64::MAX.into())
        );
        let below = Interval::new(64, 2, 100).apply(
            Operator::Add,
            Sign::Unsigned,
            Interval::exactly(64, u64::MAX),
        );
        assert_eq!(below.bounds(Sign::Unsigned), (1, 99));
    }
}
