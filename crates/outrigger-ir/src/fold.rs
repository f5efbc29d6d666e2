//! Simplifies an operator as it is built. Wide and narrow integers are written out in full and rely on this, since
//! most of their parts are constants.

use crate::Operator::{self, *};
use crate::{Builder, Type, Value};

/// A simpler value that equals the operator's result, if there is one.
pub fn fold(
    builder: &mut Builder,
    ty: Type,
    operator: Operator,
    operands: &[Value],
) -> Option<Value> {
    match *operands {
        [value] => unary(builder, ty, operator, value),
        [left, right] if !left.ty().is_float() => match (left.bits(), right.bits()) {
            (Some(a), Some(b)) => Some(ty.constant(evaluate(operator, left.ty().bits(), a, b)?)),
            (Some(_), None) if matches!(operator, Add | Mul | MulHigh | And | Or | Xor | Equal) => {
                binary(builder, ty, operator, right, left)
            }
            _ => binary(builder, ty, operator, left, right),
        },
        [condition, then, otherwise] if operator == Select => {
            match (condition.bits(), then.bits(), otherwise.bits()) {
                (Some(bits), ..) => Some(if bits != 0 { then } else { otherwise }),
                _ if then == otherwise => Some(then),
                (_, _, Some(0)) if ty == Type::Bool => Some(builder.and(condition, then)),
                (_, Some(1), _) if ty == Type::Bool => Some(builder.or(condition, otherwise)),
                _ => None,
            }
        }
        _ => None,
    }
}

fn unary(builder: &mut Builder, ty: Type, operator: Operator, value: Value) -> Option<Value> {
    let is_resize = operator == Convert && ty.is_integer() && value.ty().is_integer();
    if let Some(bits) = value.bits() {
        return Some(ty.constant(match operator {
            Not => !bits,
            LeadingZeros => (bits.leading_zeros() - (64 - ty.bits())).into(),
            CountOnes => bits.count_ones().into(),
            High => bits >> 32,
            _ if is_resize || operator == Bitcast => bits,
            _ => return None,
        }));
    }
    let inner = |operator, index: usize| {
        builder
            .operands_of(value, operator)
            .map(|operands| operands[index])
    };
    match operator {
        Bitcast if value.ty() == ty => Some(value),
        Not | Bitcast => inner(operator, 0),
        High => inner(Join, 1),
        _ if is_resize && ty == Type::U32 => inner(Join, 0)
            .or(inner(Convert, 0))
            .filter(|inner| inner.ty() == ty),
        _ => None,
    }
}

fn binary(
    builder: &mut Builder,
    ty: Type,
    operator: Operator,
    left: Value,
    right: Value,
) -> Option<Value> {
    let (zero, ones) = (ty.constant(0), ty.constant(u64::MAX));
    match (operator, right.bits()) {
        (Add | Sub | Or | Xor | Shl | Shr | ShrSigned, Some(0)) | (Mul | Div, Some(1)) => {
            Some(left)
        }
        (Mul | MulHigh | And | Less | Div | Rem, Some(0)) | (MulHigh | Rem, Some(1)) => Some(zero),
        (And, _) if right == ones || right == left => Some(left),
        (Or, _) if right == ones || right == left => Some(right),
        (Xor, _) if right == ones => Some(builder.not(left)),
        (Sub | Xor | Less | LessSigned, _) if left == right => Some(zero),
        (Equal | LessEqual, _) if left == right => Some(ones),
        (Shl | Shr | ShrSigned | Div | Rem, _) if left == zero => Some(zero),
        // Validators refuse such a shift, even where its result is never used.
        (Shl | Shr | ShrSigned, Some(amount)) if amount >= ty.bits().into() => Some(zero),
        (Mul, Some(factor)) if factor.is_power_of_two() => {
            Some(builder.with(Shl, left, factor.ilog2().into()))
        }
        (MulHigh, Some(factor)) if factor.is_power_of_two() => {
            Some(builder.with(Shr, left, (ty.bits() - factor.ilog2()).into()))
        }
        (Add | And, Some(outer)) => {
            let &[base, Value::Constant(_, inner)] = builder.operands_of(left, operator)? else {
                return None;
            };
            Some(builder.with(operator, base, evaluate(operator, ty.bits(), inner, outer)?))
        }
        (Join, _) => {
            let whole = builder.operands_of(right, High)?[0];
            (builder.operands_of(left, Convert)? == [whole]).then_some(whole)
        }
        _ => None,
    }
}

fn evaluate(operator: Operator, bits: u32, a: u64, b: u64) -> Option<u64> {
    let signed = |x: u64| (x << (64 - bits)).cast_signed() >> (64 - bits);
    let amount = b as u32 % bits;
    Some(match operator {
        Join => a | b << 32,
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        MulHigh => ((u128::from(a) * u128::from(b)) >> bits) as u64,
        Div => a.checked_div(b).unwrap_or(0),
        Rem => a.checked_rem(b).unwrap_or(0),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << amount,
        Shr => a >> amount,
        ShrSigned => (signed(a) >> amount).cast_unsigned(),
        Equal => (a == b).into(),
        Less => (a < b).into(),
        LessEqual => (a <= b).into(),
        LessSigned => (signed(a) < signed(b)).into(),
        _ => return None,
    })
}
