//! The pure functions.

use ::naga::{
    BinaryOperator as Binary, Expression, MathFunction as Math, Scalar, ScalarKind, UnaryOperator,
};
use outrigger_ir::{Operator, Type, Value};

use super::{Expr, Writer, scalar};

impl Writer {
    pub(super) fn apply(&mut self, ty: Type, operator: Operator, operands: &[Value]) -> Expr {
        let (from, values): (_, Vec<_>) = (
            operands[0].ty(),
            operands
                .iter()
                .map(|&operand| self.value(operand))
                .collect(),
        );
        let (first, mut last) = (values[0], values[values.len() - 1]);
        let math = |fun| Expression::Math {
            fun,
            arg: first,
            arg1: values.get(1).copied(),
            arg2: values.get(2).copied(),
            arg3: None,
        };
        if ty == Type::U64
            && matches!(
                operator,
                Operator::Shl | Operator::Shr | Operator::ShrSigned
            )
        {
            last = self.convert(last, Scalar::U32);
        }
        let binary = |op| Expression::Binary {
            op,
            left: first,
            right: last,
        };
        let expression = match operator {
            Operator::Not => Expression::Unary {
                op: if ty == Type::Bool {
                    UnaryOperator::LogicalNot
                } else {
                    UnaryOperator::BitwiseNot
                },
                expr: first,
            },
            Operator::LeadingZeros => math(Math::CountLeadingZeros),
            Operator::CountOnes => math(Math::CountOneBits),
            Operator::Sqrt => math(Math::Sqrt),
            Operator::Floor => math(Math::Floor),
            Operator::Ceil => math(Math::Ceil),
            Operator::Trunc => math(Math::Trunc),
            Operator::RoundEven => math(Math::Round),
            Operator::Exp2 => math(Math::Exp2),
            Operator::Log2 => math(Math::Log2),
            Operator::Sin => math(Math::Sin),
            Operator::Cos => math(Math::Cos),
            Operator::Fma => math(Math::Fma),
            Operator::MulAdd => Expression::Binary {
                op: Binary::Add,
                left: self.binary(Binary::Multiply, first, values[1]),
                right: last,
            },
            Operator::Convert => return self.convert(first, scalar(ty)),
            Operator::ConvertSigned if ty.is_float() => Expression::As {
                expr: self.bitcast(first, signed(from)),
                target: scalar(ty),
            },
            Operator::ConvertSigned => {
                let integer = self.convert(first, signed(ty));
                return self.bitcast(integer, scalar(ty));
            }
            Operator::Bitcast => return self.bitcast(first, scalar(ty)),
            Operator::High => return self.high(first),
            Operator::Join => {
                let [low, high] = [first, last].map(|half| self.convert(half, Scalar::U64));
                Expression::Binary {
                    op: Binary::InclusiveOr,
                    left: low,
                    right: self.with(Binary::ShiftLeft, high, 32),
                }
            }
            Operator::Add => binary(Binary::Add),
            Operator::Sub => binary(Binary::Subtract),
            Operator::Mul => binary(Binary::Multiply),
            Operator::MulHigh => return self.multiply_high(first, last),
            Operator::Div => binary(Binary::Divide),
            Operator::Rem => binary(Binary::Modulo),
            Operator::And => binary(if ty == Type::Bool {
                Binary::LogicalAnd
            } else {
                Binary::And
            }),
            Operator::Or => binary(if ty == Type::Bool {
                Binary::LogicalOr
            } else {
                Binary::InclusiveOr
            }),
            Operator::Xor => binary(if ty == Type::Bool {
                Binary::NotEqual
            } else {
                Binary::ExclusiveOr
            }),
            Operator::Shl => binary(Binary::ShiftLeft),
            Operator::Shr => binary(Binary::ShiftRight),
            Operator::ShrSigned => {
                let integer = self.bitcast(first, signed(ty));
                let shifted = self.binary(Binary::ShiftRight, integer, last);
                return self.bitcast(shifted, scalar(ty));
            }
            Operator::Equal => binary(Binary::Equal),
            Operator::Less => binary(Binary::Less),
            Operator::LessEqual => binary(Binary::LessEqual),
            Operator::LessSigned => Expression::Binary {
                op: Binary::Less,
                left: self.bitcast(first, signed(from)),
                right: self.bitcast(last, signed(from)),
            },
            Operator::Select => Expression::Select {
                condition: first,
                accept: values[1],
                reject: last,
            },
        };
        self.add(expression)
    }

    /// The upper half of the product of two `u32`s.
    fn multiply_high(&mut self, left: Expr, right: Expr) -> Expr {
        if self.dialect.has_u64 {
            let [left, right] = [left, right].map(|factor| self.convert(factor, Scalar::U64));
            let product = self.binary(Binary::Multiply, left, right);
            return self.high(product);
        }
        let halves = |this: &mut Self, word| {
            [
                this.with(Binary::And, word, 0xffff),
                this.with(Binary::ShiftRight, word, 16),
            ]
        };
        let multiply_add = |this: &mut Self, a, b, c| {
            let product = this.binary(Binary::Multiply, a, b);
            this.binary(Binary::Add, product, c)
        };
        let ([a_low, a_high], [b_low, b_high]) = (halves(self, left), halves(self, right));
        let lowest = self.binary(Binary::Multiply, a_low, b_low);
        let carry = self.with(Binary::ShiftRight, lowest, 16);
        let middle = multiply_add(self, a_high, b_low, carry);
        let [middle, first_carry] = halves(self, middle);
        let middle = multiply_add(self, a_low, b_high, middle);
        let second_carry = self.with(Binary::ShiftRight, middle, 16);
        let highest = multiply_add(self, a_high, b_high, first_carry);
        self.binary(Binary::Add, highest, second_carry)
    }

    fn high(&mut self, whole: Expr) -> Expr {
        let shifted = self.with(Binary::ShiftRight, whole, 32);
        self.convert(shifted, Scalar::U32)
    }

    pub(super) fn binary(&mut self, op: Binary, left: Expr, right: Expr) -> Expr {
        self.add(Expression::Binary { op, left, right })
    }

    fn with(&mut self, op: Binary, left: Expr, right: u32) -> Expr {
        let right = self.word(right);
        self.binary(op, left, right)
    }

    fn convert(&mut self, expr: Expr, target: Scalar) -> Expr {
        self.add(Expression::As { expr, target })
    }

    pub(super) fn bitcast(&mut self, expr: Expr, target: Scalar) -> Expr {
        let ty = self.scalar_type(target);
        self.add(Expression::Bitcast { expr, ty })
    }
}

fn signed(ty: Type) -> Scalar {
    Scalar {
        kind: ScalarKind::Sint,
        ..scalar(ty)
    }
}
