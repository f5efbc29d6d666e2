//! Integers of any width, as lists of the integers that the target has.

use outrigger_ir::{Builder, Operator, Type, Value};

/// An integer. The bits of its last limb beyond its width are 0.
#[derive(Clone, Debug)]
pub struct Number {
    pub bits: u32,
    /// The target's widest integer, which is the type of the limbs if there are over 32 bits.
    pub word: Type,
    /// The lowest first. A single bit is a `bool`.
    pub limbs: Vec<Value>,
}

impl Number {
    pub fn constant(word: Type, bits: u32, value: u128) -> Self {
        let ty = limb_type(word, bits);
        let value = if bits < 128 {
            value & ((1 << bits) - 1)
        } else {
            value
        };
        let limb = |index| ty.constant(value.checked_shr(index * ty.bits()).unwrap_or(0) as u64);
        Number {
            bits,
            word,
            limbs: (0..bits.div_ceil(ty.bits())).map(limb).collect(),
        }
    }

    /// The bits of a value of any type.
    pub fn of(b: &mut Builder, word: Type, value: Value) -> Self {
        let bits = value.ty().bits();
        let value = if value.ty().is_float() {
            b.bitcast(value, limb_type(Type::U64, bits))
        } else {
            value
        };
        let is_split = bits > word.bits();
        let limbs = if is_split {
            vec![b.convert(value, word), b.apply(Operator::High, &[value])]
        } else {
            vec![value]
        };
        Number { bits, word, limbs }
    }

    /// A number of up to 64 bits as one value.
    pub fn whole(&self, b: &mut Builder) -> Value {
        if self.limbs.len() == 1 {
            self.limbs[0]
        } else {
            b.apply(Operator::Join, &self.limbs)
        }
    }

    /// Its lowest 32 bits.
    pub fn low(&self, b: &mut Builder) -> Value {
        b.convert(self.limbs[0], Type::U32)
    }

    /// A constant of the same width.
    pub fn like(&self, value: u128) -> Self {
        Number::constant(self.word, self.bits, value)
    }

    /// Other limbs at the same width.
    pub fn with_limbs(&self, limbs: Vec<Value>) -> Self {
        Number {
            bits: self.bits,
            word: self.word,
            limbs,
        }
    }

    fn limb_bits(&self) -> u32 {
        self.limbs[0].ty().bits()
    }

    /// The bits of the last limb that are not its own.
    fn spare_bits(&self) -> u32 {
        self.limbs.len() as u32 * self.limb_bits() - self.bits
    }

    /// Clears the spare bits.
    fn trimmed(mut self, b: &mut Builder) -> Self {
        let (mask, last) = (
            u64::MAX >> (64 - self.limb_bits() + self.spare_bits()),
            self.limbs.len() - 1,
        );
        self.limbs[last] = b.with(Operator::And, self.limbs[last], mask);
        self
    }

    /// Its limbs, with copies of its sign in the spare bits.
    pub fn signed_limbs(&self, b: &mut Builder) -> Vec<Value> {
        if self.bits == 1 {
            return vec![b.select(
                self.limbs[0],
                Type::U32.constant(u64::MAX),
                Type::U32.constant(0),
            )];
        }
        let (mut limbs, last) = (self.limbs.clone(), self.limbs.len() - 1);
        let raised = b.with(Operator::Shl, limbs[last], self.spare_bits().into());
        limbs[last] = b.with(Operator::ShrSigned, raised, self.spare_bits().into());
        limbs
    }

    /// Truncates or zero-extends.
    pub fn resize(&self, b: &mut Builder, bits: u32) -> Self {
        let mut result = Number::constant(self.word, bits, 0);
        result
            .limbs
            .iter_mut()
            .zip(&self.limbs)
            .for_each(|(limb, &own)| *limb = b.convert(own, limb.ty()));
        if bits < self.bits {
            result.trimmed(b)
        } else {
            result
        }
    }

    /// Truncates or sign-extends.
    pub fn resize_signed(&self, b: &mut Builder, bits: u32) -> Self {
        if bits <= self.bits {
            return self.resize(b, bits);
        }
        let (mut limbs, ty) = (self.signed_limbs(b), limb_type(self.word, bits));
        if limbs[0].ty() != ty {
            let wide = b.convert(limbs[0], ty);
            let raised = b.with(Operator::Shl, wide, 32);
            limbs[0] = b.with(Operator::ShrSigned, raised, 32);
        }
        let sign = b.with(
            Operator::ShrSigned,
            limbs[limbs.len() - 1],
            (ty.bits() - 1).into(),
        );
        limbs.resize(bits.div_ceil(ty.bits()) as usize, sign);
        Number {
            bits,
            word: self.word,
            limbs,
        }
        .trimmed(b)
    }

    /// Some of its bits.
    pub fn field(&self, b: &mut Builder, start: u32, bits: u32) -> Self {
        self.shift_by(b, Operator::Shr, start).resize(b, bits)
    }

    /// Numbers side by side, the lowest first.
    pub fn concatenate(b: &mut Builder, parts: &[Number]) -> Self {
        let bits = parts.iter().map(|part| part.bits).sum();
        let (mut whole, mut start) = (Number::constant(parts[0].word, bits, 0), 0);
        for part in parts {
            let placed = part.resize(b, bits).shift_by(b, Operator::Shl, start);
            (whole, start) = (whole.bitwise(b, Operator::Or, &placed), start + part.bits);
        }
        whole
    }

    /// `and`, `or` or `xor`.
    pub fn bitwise(&self, b: &mut Builder, operator: Operator, other: &Self) -> Self {
        self.with_limbs(
            self.limbs
                .iter()
                .zip(&other.limbs)
                .map(|(&left, &right)| b.apply(operator, &[left, right]))
                .collect(),
        )
    }

    pub fn not(&self, b: &mut Builder) -> Self {
        self.with_limbs(self.limbs.iter().map(|&limb| b.not(limb)).collect())
            .trimmed(b)
    }

    pub fn select(b: &mut Builder, condition: Value, then: &Self, otherwise: &Self) -> Self {
        then.with_limbs(
            then.limbs
                .iter()
                .zip(&otherwise.limbs)
                .map(|(&then, &otherwise)| b.select(condition, then, otherwise))
                .collect(),
        )
    }

    pub fn add(&self, b: &mut Builder, other: &Self) -> Self {
        self.ripple(b, Operator::Add, other)
    }

    pub fn sub(&self, b: &mut Builder, other: &Self) -> Self {
        self.ripple(b, Operator::Sub, other)
    }

    fn ripple(&self, b: &mut Builder, operator: Operator, other: &Self) -> Self {
        if self.bits == 1 {
            return self.bitwise(b, Operator::Xor, other);
        }
        let (mut limbs, mut carry) = (Vec::new(), Type::Bool.constant(0));
        for (&left, &right) in self.limbs.iter().zip(&other.limbs) {
            let is_last = limbs.len() + 1 == self.limbs.len();
            let (mut limb, incoming) = (left, b.convert(carry, left.ty()));
            carry = Type::Bool.constant(0);
            for term in [right, incoming] {
                let next = b.apply(operator, &[limb, term]);
                if !is_last {
                    let wrapped = b.less(
                        if operator == Operator::Add {
                            next
                        } else {
                            limb
                        },
                        term,
                    );
                    carry = b.or(carry, wrapped);
                }
                limb = next;
            }
            limbs.push(limb);
        }
        self.with_limbs(limbs).trimmed(b)
    }

    pub fn mul(&self, b: &mut Builder, other: &Self) -> Self {
        if self.bits == 1 {
            return self.bitwise(b, Operator::And, other);
        }
        let mut sum = self.like(0);
        for (start, &factor) in other.limbs.iter().enumerate() {
            for (operator, start) in [(Operator::Mul, start), (Operator::MulHigh, start + 1)] {
                let mut row = self.like(0);
                row.limbs
                    .iter_mut()
                    .skip(start)
                    .zip(&self.limbs)
                    .for_each(|(limb, &own)| *limb = b.apply(operator, &[own, factor]));
                // The spare bits of a row do no harm, since a sum clears them.
                sum = if start < sum.limbs.len() {
                    sum.add(b, &row)
                } else {
                    sum
                };
            }
        }
        sum
    }

    /// Negates it if a condition holds.
    pub fn negate_if(&self, b: &mut Builder, condition: Value) -> Self {
        let negated = self.like(0).sub(b, self);
        Number::select(b, condition, &negated, self)
    }

    pub fn shift_by(&self, b: &mut Builder, operator: Operator, amount: u32) -> Self {
        self.shift(b, operator, Type::U32.constant(amount.into()))
    }

    /// `shl`, `shr` or `shr_signed` by a `u32` that is less than the width.
    pub fn shift(&self, b: &mut Builder, operator: Operator, amount: Value) -> Self {
        if self.bits == 1 || amount.bits() == Some(0) {
            return self.clone();
        }
        let (width, ty, is_left) = (
            self.limb_bits(),
            self.limbs[0].ty(),
            operator == Operator::Shl,
        );
        // The limbs go in the order in which their bits move on, and `fill` comes in after the last.
        let mut limbs = if operator == Operator::ShrSigned {
            self.signed_limbs(b)
        } else {
            self.limbs.clone()
        };
        let count = limbs.len();
        let fill = if operator == Operator::ShrSigned && count > 1 {
            b.with(operator, limbs[count - 1], (width - 1).into())
        } else {
            ty.constant(0)
        };
        if is_left {
            limbs.reverse();
        }
        for step in (0..)
            .map(|power| 1 << power)
            .take_while(|&step| step < count)
        {
            let bit = b.with(Operator::And, amount, (step as u32 * width).into());
            let stays = b.with(Operator::Equal, bit, 0);
            limbs = (0..count)
                .map(|index| {
                    b.select(
                        stays,
                        limbs[index],
                        limbs.get(index + step).copied().unwrap_or(fill),
                    )
                })
                .collect();
        }
        let within = b.with(Operator::And, amount, (width - 1).into());
        let within = b.convert(within, ty);
        let (forward, backward) = if is_left {
            (Operator::Shl, Operator::Shr)
        } else {
            (Operator::Shr, Operator::Shl)
        };
        for index in 0..count - 1 {
            let (own, entering) = (
                b.apply(forward, &[limbs[index], within]),
                spill(b, backward, limbs[index + 1], within),
            );
            limbs[index] = b.or(own, entering);
        }
        limbs[count - 1] = b.apply(operator, &[limbs[count - 1], within]);
        if is_left {
            limbs.reverse();
        }
        if operator == Operator::Shr {
            self.with_limbs(limbs)
        } else {
            self.with_limbs(limbs).trimmed(b)
        }
    }

    pub fn equals(&self, b: &mut Builder, other: &Self) -> Value {
        if self.bits == 1 {
            let differs = b.xor(self.limbs[0], other.limbs[0]);
            return b.not(differs);
        }
        self.limbs
            .iter()
            .zip(&other.limbs)
            .fold(Type::Bool.constant(1), |all, (&left, &right)| {
                let equal = b.equal(left, right);
                b.and(all, equal)
            })
    }

    pub fn is_zero(&self, b: &mut Builder) -> Value {
        self.equals(b, &self.like(0))
    }

    pub fn is_negative(&self, b: &mut Builder) -> Value {
        self.is_less_signed(b, &self.like(0))
    }

    pub fn is_less(&self, b: &mut Builder, other: &Self) -> Value {
        let [left, right] = [self, other].map(|number| number.resize(b, number.bits.max(2)).limbs);
        compare(b, Operator::Less, &left, &right)
    }

    pub fn is_less_signed(&self, b: &mut Builder, other: &Self) -> Value {
        let [left, right] = [self, other].map(|number| number.signed_limbs(b));
        compare(b, Operator::LessSigned, &left, &right)
    }

    /// As a `u32`.
    pub fn count_ones(&self, b: &mut Builder) -> Value {
        self.resize(b, self.bits.max(2)).limbs.into_iter().fold(
            Type::U32.constant(0),
            |total, limb| {
                let count = b.apply(Operator::CountOnes, &[limb]);
                let count = b.convert(count, Type::U32);
                b.add(total, count)
            },
        )
    }

    /// As a `u32`.
    pub fn leading_zeros(&self, b: &mut Builder) -> Value {
        let wide = self.resize(b, self.bits.max(2));
        let with_spare = wide
            .limbs
            .iter()
            .fold(Type::U32.constant(0), |below, &limb| {
                let (own, is_zero) = (
                    b.apply(Operator::LeadingZeros, &[limb]),
                    b.with(Operator::Equal, limb, 0),
                );
                let (own, below) = (
                    b.convert(own, Type::U32),
                    b.select(is_zero, below, Type::U32.constant(0)),
                );
                b.add(own, below)
            });
        b.with(
            Operator::Sub,
            with_spare,
            (wide.spare_bits() + wide.bits - self.bits).into(),
        )
    }
}

fn limb_type(word: Type, bits: u32) -> Type {
    match bits {
        1 => Type::Bool,
        ..=32 => Type::U32,
        _ => word,
    }
}

/// Shifts by the value's width less `amount`, which gives 0 for an amount of 0.
pub fn spill(b: &mut Builder, operator: Operator, value: Value, amount: Value) -> Value {
    let width = u64::from(value.ty().bits());
    if let Some(amount) = amount.bits() {
        return if amount == 0 {
            value.ty().constant(0)
        } else {
            b.with(operator, value, width - amount)
        };
    }
    let (once, rest) = (
        b.with(operator, value, 1),
        b.with(Operator::Xor, amount, width - 1),
    );
    b.apply(operator, &[once, rest])
}

/// `<` on limbs, with `top` for the last of them.
fn compare(b: &mut Builder, top: Operator, left: &[Value], right: &[Value]) -> Value {
    (0..left.len()).fold(Type::Bool.constant(0), |below, index| {
        let less = b.apply(
            if index + 1 == left.len() {
                top
            } else {
                Operator::Less
            },
            &[left[index], right[index]],
        );
        let equal = b.equal(left[index], right[index]);
        let tied = b.and(equal, below);
        b.or(less, tied)
    })
}
