//! Floats with Rust's meaning, from the operators that all devices agree on. Signs and NaNs are handled as bits.

use outrigger_ir::{Argument, Builder, Half, Op, Operator, Type, Value};
use outrigger_llvm::{self as llvm, FastMath, Predicate};

use super::number::Number;

/// The value of a float's bits.
pub fn value(b: &mut Builder, float: &Number) -> Value {
    let bits = float.whole(b);
    b.bitcast(bits, type_of(float.bits))
}

/// An operator on floats that gives a float.
pub fn apply(b: &mut Builder, operator: Operator, operands: &[&Number]) -> Number {
    let values: Vec<_> = operands.iter().map(|operand| value(b, operand)).collect();
    let result = b.apply(operator, &values);
    Number::of(b, operands[0].word, result)
}

/// Whether an instruction must round as the host does.
pub fn is_exact(instruction: llvm::Value) -> bool {
    !instruction
        .fast_math()
        .is_some_and(|liberties| liberties.allows(FastMath::CONTRACT))
}

/// The same bits, which a driver's optimiser can no longer relate to how they came about. Shading languages let it
/// regroup sums and assume that there is no NaN.
pub fn pin(b: &mut Builder, number: &Number) -> Number {
    with_zero(b, Operator::Xor, number)
}

/// Likewise, for a number that may be pinned already. Two of those would cancel.
pub fn pin_again(b: &mut Builder, number: &Number) -> Number {
    with_zero(b, Operator::Or, number)
}

fn with_zero(b: &mut Builder, operator: Operator, number: &Number) -> Number {
    let zero = b.define(Type::U32, Op::Argument(Argument::Zero, Half::Low));
    let (mut pinned, zero) = (number.clone(), b.convert(zero, number.limbs[0].ty()));
    pinned.limbs[0] = b.apply(operator, &[number.limbs[0], zero]);
    pinned
}

pub fn negate(b: &mut Builder, float: &Number) -> Number {
    float.bitwise(b, Operator::Xor, &sign(float))
}

pub fn abs(b: &mut Builder, float: &Number) -> Number {
    float.bitwise(b, Operator::And, &float.like((1 << (float.bits - 1)) - 1))
}

pub fn copysign(b: &mut Builder, size: &Number, signed: &Number) -> Number {
    let sign = signed.bitwise(b, Operator::And, &sign(signed));
    abs(b, size).bitwise(b, Operator::Or, &sign)
}

pub fn constant(word: Type, bits: u32, real: f64) -> Number {
    Number::constant(
        word,
        bits,
        if bits == 32 {
            (real as f32).to_bits().into()
        } else {
            real.to_bits().into()
        },
    )
}

pub fn is_nan(b: &mut Builder, float: &Number) -> Value {
    let size = abs(b, float);
    constant(float.word, float.bits, f64::INFINITY).is_less(b, &size)
}

/// `llvm.is.fpclass`.
pub fn is_in_class(b: &mut Builder, float: &Number, classes: u64) -> Value {
    let (size, is_negative, fraction) = (
        abs(b, float),
        float.is_negative(b),
        fraction_bits(float.bits),
    );
    let infinity = (1u128 << (float.bits - 1)) - (1 << fraction);
    // From where on a size is zero, subnormal, normal, infinite, a signalling NaN and a quiet one.
    let bands = [
        (0, 5, 6),
        (1, 4, 7),
        (1 << fraction, 3, 8),
        (infinity, 2, 9),
        (infinity + 1, 0, 0),
        (infinity + (1 << (fraction - 1)), 1, 1),
    ];
    bands.into_iter().fold(
        Type::Bool.constant(0),
        |below, (start, negative, positive)| {
            let own = b.select(
                is_negative,
                Type::Bool.constant(classes >> negative),
                Type::Bool.constant(classes >> positive),
            );
            let is_below = size.is_less(b, &size.like(start));
            b.select(is_below, below, own)
        },
    )
}

/// An `fcmp`. Its predicate's bits stand for equal, greater, less and unordered.
pub fn compare(
    b: &mut Builder,
    predicate: Predicate,
    left: &Number,
    right: &Number,
    is_exact: bool,
) -> Value {
    let is_inverted = predicate as u32 & 8 != 0;
    let [x, y] = [left, right].map(|float| value(b, float));
    let test = |b: &mut Builder, operator, operands: [Value; 2]| {
        let holds = b.apply(operator, &operands);
        let holds = Number::of(b, left.word, holds);
        if is_exact && left.word == Type::U32 {
            pin(b, &holds).limbs[0]
        } else {
            holds.limbs[0]
        }
    };
    let ordered = match (if is_inverted {
        !(predicate as u32)
    } else {
        predicate as u32
    }) & 7
    {
        0 => Type::Bool.constant(0),
        1 => test(b, Operator::Equal, [x, y]),
        2 => test(b, Operator::Less, [y, x]),
        3 => test(b, Operator::LessEqual, [y, x]),
        4 => test(b, Operator::Less, [x, y]),
        5 => test(b, Operator::LessEqual, [x, y]),
        6 => {
            let either = [
                test(b, Operator::Less, [x, y]),
                test(b, Operator::Less, [y, x]),
            ];
            b.apply(Operator::Or, &either)
        }
        _ => {
            let either = [is_nan(b, left), is_nan(b, right)];
            let unordered = b.apply(Operator::Or, &either);
            b.not(unordered)
        }
    };
    if is_inverted { b.not(ordered) } else { ordered }
}

/// One of LLVM's minima and maxima, by its name. Those that end in `num` prefer a number to a NaN.
pub fn extreme(b: &mut Builder, name: &str, left: &Number, right: &Number) -> Number {
    let is_minimum = name.starts_with("min");
    let is_beyond = compare(
        b,
        if is_minimum {
            Predicate::Olt
        } else {
            Predicate::Ogt
        },
        right,
        left,
        true,
    );
    let decides = is_nan(b, if name.ends_with("num") { left } else { right });
    let takes_right = b.or(is_beyond, decides);
    let chosen = Number::select(b, takes_right, right, left);
    if !name.contains("imum") {
        return chosen;
    }
    // -0 is below +0.
    let (is_tie, merged) = (
        compare(b, Predicate::Oeq, left, right, true),
        left.bitwise(
            b,
            if is_minimum {
                Operator::Or
            } else {
                Operator::And
            },
            right,
        ),
    );
    Number::select(b, is_tie, &merged, &chosen)
}

/// Rounds halves away from 0.
pub fn round(b: &mut Builder, float: &Number) -> Number {
    let half = constant(float.word, float.bits, 0.5);
    let (below_half, size) = (half.sub(b, &half.like(1)), abs(b, float));
    let raised = apply(b, Operator::Add, &[&size, &below_half]);
    let rounded = apply(b, Operator::Floor, &[&raised]);
    copysign(b, &rounded, float)
}

/// Converts to another width.
pub fn resize(b: &mut Builder, float: &Number, bits: u32) -> Number {
    let old = value(b, float);
    let new = b.convert(old, type_of(bits));
    Number::of(b, float.word, new)
}

/// `conversion` tells a signed integer from an unsigned one.
pub fn from_integer(b: &mut Builder, conversion: Operator, integer: &Number, bits: u32) -> Number {
    let (word, is_signed) = (integer.word, conversion == Operator::ConvertSigned);
    if integer.limbs.len() == 1 {
        let limb = if is_signed {
            integer.signed_limbs(b)[0]
        } else {
            integer.resize(b, integer.bits.max(32)).limbs[0]
        };
        let float = b.apply_as(type_of(bits), conversion, &[limb]);
        return Number::of(b, word, float);
    }
    if is_signed {
        let is_negative = integer.is_negative(b);
        let size = integer.negate_if(b, is_negative);
        let float = from_integer(b, Operator::Convert, &size, bits);
        let negated = negate(b, &float);
        return Number::select(b, is_negative, &negated, &float);
    }
    if integer.bits <= bits {
        // Both terms are exact, so only their sum rounds.
        let [low, high] = [0, 32].map(|start| {
            let half = integer.field(b, start, 32);
            from_integer(b, conversion, &half, bits)
        });
        let scaled = apply(
            b,
            Operator::Mul,
            &[&high, &constant(word, bits, 2f64.powi(32))],
        );
        let sum = apply(b, Operator::Add, &[&scaled, &low]);
        return pin(b, &sum);
    }
    // The top bits round as the whole does, if their last one also stands for all that were dropped.
    let dropped = integer.field(b, bits, integer.bits - bits).leading_zeros(b);
    let dropped = b.sub(Type::U32.constant((integer.bits - bits).into()), dropped);
    let top = integer.shift(b, Operator::Shr, dropped);
    let is_exact = top.shift(b, Operator::Shl, dropped).equals(b, integer);
    let sticky = Number::select(b, is_exact, &top.like(0), &top.like(1));
    let top = top.bitwise(b, Operator::Or, &sticky).resize(b, bits);
    let exponent = Number::of(b, word, dropped).resize(b, bits).shift_by(
        b,
        Operator::Shl,
        fraction_bits(bits),
    );
    from_integer(b, conversion, &top, bits).add(b, &exponent)
}

/// Rounds towards 0. A float that does not fit gives any value.
pub fn to_integer(b: &mut Builder, conversion: Operator, float: &Number, bits: u32) -> Number {
    let word = float.word;
    if bits <= word.bits() {
        let real = value(b, float);
        let limb = b.apply_as(
            if bits <= 32 { Type::U32 } else { word },
            conversion,
            &[real],
        );
        return Number::of(b, word, limb).resize(b, bits);
    }
    let (fraction, wide) = (fraction_bits(float.bits), bits.max(64));
    let one = Number::constant(word, wide, 1 << fraction);
    let significand = float
        .resize(b, fraction)
        .resize(b, wide)
        .bitwise(b, Operator::Or, &one);
    let exponent = float.field(b, fraction, float.bits - 1 - fraction).low(b);
    let bias = (1 << (float.bits - 2 - fraction)) - 1;
    let point = Type::U32.constant(bias + u64::from(fraction));
    let (up, down) = (b.sub(exponent, point), b.sub(point, exponent));
    let (raised, lowered) = (
        significand.shift(b, Operator::Shl, up),
        significand.shift(b, Operator::Shr, down),
    );
    let (has_fraction, is_tiny) = (
        b.less(exponent, point),
        b.with(Operator::Less, exponent, bias),
    );
    let size = Number::select(b, has_fraction, &lowered, &raised);
    let is_negative = float.is_negative(b);
    Number::select(b, is_tiny, &size.like(0), &size)
        .resize(b, bits)
        .negate_if(b, is_negative)
}

/// Rust's `as`.
pub fn to_integer_saturating(
    b: &mut Builder,
    conversion: Operator,
    float: &Number,
    bits: u32,
) -> Number {
    let (converted, is_signed) = (
        to_integer(b, conversion, float, bits),
        conversion == Operator::ConvertSigned,
    );
    let limit = constant(
        float.word,
        float.bits,
        2f64.powi((bits - u32::from(is_signed)) as i32),
    );
    let ones = converted.like(0).not(b);
    let highest = ones.shift_by(b, Operator::Shr, is_signed.into());
    let (is_negative, lowest) = (float.is_negative(b), highest.not(b));
    let (fits, extreme) = (
        abs(b, float).is_less(b, &limit),
        Number::select(b, is_negative, &lowest, &highest),
    );
    let limited = Number::select(b, fits, &converted, &extreme);
    let is_nan = is_nan(b, float);
    let is_zero = if is_signed {
        is_nan
    } else {
        b.or(is_nan, is_negative)
    };
    Number::select(b, is_zero, &converted.like(0), &limited)
}

fn sign(float: &Number) -> Number {
    float.like(1 << (float.bits - 1))
}

fn type_of(bits: u32) -> Type {
    if bits == 32 { Type::F32 } else { Type::F64 }
}

fn fraction_bits(bits: u32) -> u32 {
    if bits == 32 {
        f32::MANTISSA_DIGITS - 1
    } else {
        f64::MANTISSA_DIGITS - 1
    }
}
