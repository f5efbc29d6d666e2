//! Writes NEON's instructions out lane by lane, as Arm's manual defines them.
//!
//! Every aarch64 processor has NEON, so crates such as `glam` and `memchr` use it without a test. `std::arch` makes
//! ordinary vector code of most instructions. These are the common ones that it leaves to LLVM's intrinsics.

use outrigger_llvm::{Builder, Module, Opcode, Predicate, Type, TypeKind, Value};

/// Replaces a call of `llvm.NAME`, if it is one of those.
pub fn replace<'c>(module: &Module<'c>, call: Value<'c>, name: &str) {
    let Some(mnemonic) = name
        .strip_prefix("aarch64.neon.")
        .and_then(|rest| rest.split('.').next())
    else {
        return;
    };
    let lanes = Lanes {
        module,
        builder: Builder::before(call),
    };
    let Some(form) = form(mnemonic) else {
        return;
    };
    let operands = Vec::from_iter(call.arguments().into_iter().map(|one| lanes.split(one)));
    let item = match call.ty().kind() {
        TypeKind::Vector(_) => call.ty().item(),
        _ => call.ty(),
    };
    let results = lanes.compute(form, &operands, item);
    call.replace(lanes.join(&results, call.ty()));
}

#[derive(Clone, Copy)]
enum Sign {
    Signed,
    Unsigned,
}

impl Sign {
    fn right_shift(self) -> Opcode {
        match self {
            Sign::Signed => Opcode::AShr,
            Sign::Unsigned => Opcode::LShr,
        }
    }
}

/// What is made of two lanes.
#[derive(Clone, Copy)]
enum Operation {
    Binary(Opcode),
    Intrinsic(&'static str),
    /// `|a - b|`.
    Distance(Sign),
    FloatDistance,
    /// `(a + b + carry) / 2`, without overflow.
    Mean(Sign, u64),
    /// To the left by the low byte of the second, or to the right if that is negative.
    Shift(Sign, Rounding),
    /// The upper half of `2 * a * b`, clamped.
    DoubledHigh(Rounding),
}

/// What becomes of the bits that are shifted out.
#[derive(Clone, Copy, PartialEq)]
enum Rounding {
    Down,
    Nearest,
}

/// Which lanes meet.
#[derive(Clone, Copy)]
enum Form {
    /// Those of one index in two vectors.
    Each(Operation),
    /// Neighbours, in two vectors one after the other.
    Pairs(Operation),
    /// Neighbours, then their results, until one is left.
    Across(Operation),
    /// Sums of neighbours or of all, in the result's wider lanes.
    WidePairs(Sign),
    WideSum(Sign),
    /// Each lane, clamped to the narrower result. The signs are the operand's and the result's.
    Narrow(Sign, Sign),
    /// The same after a shift to the right by the second operand. Without the result's sign, it is cut and not clamped.
    ShiftNarrow(Sign, Option<Sign>, Rounding),
    WideProduct(Sign),
    /// Floats as integers, by the intrinsics that round and that convert.
    ToInteger(&'static str, &'static str),
    Absolute,
    /// `-a` and `|a|`, clamped.
    ClampedNegative,
    ClampedAbsolute,
    /// Bytes of the first operands by the indices in the last, or 0.
    Table,
}

fn form(mnemonic: &str) -> Option<Form> {
    use Operation::{Binary, Distance, DoubledHigh, FloatDistance, Intrinsic, Mean, Shift};
    use Rounding::{Down, Nearest};
    use Sign::{Signed, Unsigned};
    let extreme = |name| {
        Some(Intrinsic(match name {
            "fmax" => "llvm.maximum",
            "fmin" => "llvm.minimum",
            "fmaxnm" => "llvm.maximumnum",
            "fminnm" => "llvm.minimumnum",
            "smax" => "llvm.smax",
            "smin" => "llvm.smin",
            "umax" => "llvm.umax",
            "umin" => "llvm.umin",
            _ => return None,
        }))
    };
    Some(match mnemonic {
        "addp" => Form::Pairs(Binary(Opcode::Add)),
        "faddp" => Form::Pairs(Binary(Opcode::FAdd)),
        "faddv" => Form::Across(Binary(Opcode::FAdd)),
        "saddlp" => Form::WidePairs(Signed),
        "uaddlp" => Form::WidePairs(Unsigned),
        "saddlv" => Form::WideSum(Signed),
        "uaddlv" => Form::WideSum(Unsigned),
        "sqadd" => Form::Each(Intrinsic("llvm.sadd.sat")),
        "uqadd" => Form::Each(Intrinsic("llvm.uadd.sat")),
        "sqsub" => Form::Each(Intrinsic("llvm.ssub.sat")),
        "uqsub" => Form::Each(Intrinsic("llvm.usub.sat")),
        "sabd" => Form::Each(Distance(Signed)),
        "uabd" => Form::Each(Distance(Unsigned)),
        "fabd" => Form::Each(FloatDistance),
        "shadd" => Form::Each(Mean(Signed, 0)),
        "uhadd" => Form::Each(Mean(Unsigned, 0)),
        "srhadd" => Form::Each(Mean(Signed, 1)),
        "urhadd" => Form::Each(Mean(Unsigned, 1)),
        "sshl" => Form::Each(Shift(Signed, Down)),
        "ushl" => Form::Each(Shift(Unsigned, Down)),
        "srshl" => Form::Each(Shift(Signed, Nearest)),
        "urshl" => Form::Each(Shift(Unsigned, Nearest)),
        "sqdmulh" => Form::Each(DoubledHigh(Down)),
        "sqrdmulh" => Form::Each(DoubledHigh(Nearest)),
        "smull" => Form::WideProduct(Signed),
        "umull" => Form::WideProduct(Unsigned),
        "rshrn" => Form::ShiftNarrow(Unsigned, None, Nearest),
        "sqshrn" => Form::ShiftNarrow(Signed, Some(Signed), Down),
        "sqshrun" => Form::ShiftNarrow(Signed, Some(Unsigned), Down),
        "uqshrn" => Form::ShiftNarrow(Unsigned, Some(Unsigned), Down),
        "sqrshrn" => Form::ShiftNarrow(Signed, Some(Signed), Nearest),
        "sqrshrun" => Form::ShiftNarrow(Signed, Some(Unsigned), Nearest),
        "uqrshrn" => Form::ShiftNarrow(Unsigned, Some(Unsigned), Nearest),
        _ if let Some(rest) = mnemonic.strip_prefix("fcvt") => to_integer(rest)?,
        "sqxtn" => Form::Narrow(Signed, Signed),
        "sqxtun" => Form::Narrow(Signed, Unsigned),
        "uqxtn" => Form::Narrow(Unsigned, Unsigned),
        "abs" => Form::Absolute,
        "sqneg" => Form::ClampedNegative,
        "sqabs" => Form::ClampedAbsolute,
        "tbl1" | "tbl2" | "tbl3" | "tbl4" => Form::Table,
        _ => match mnemonic.split_at_checked(mnemonic.len().checked_sub(1)?)? {
            (name, "p") => Form::Pairs(extreme(name)?),
            (name, "v") => Form::Across(extreme(name)?),
            _ => Form::Each(extreme(mnemonic)?),
        },
    })
}

/// The form of `fcvt` with a letter for the rounding and one for the sign.
fn to_integer(letters: &str) -> Option<Form> {
    let (rounding, sign) = letters.split_at_checked(1)?;
    let rounding = match rounding {
        "a" => "llvm.round",
        "m" => "llvm.floor",
        "n" => "llvm.roundeven",
        "p" => "llvm.ceil",
        "z" => "llvm.trunc",
        _ => return None,
    };
    match sign {
        "s" => Some(Form::ToInteger(rounding, "llvm.fptosi.sat")),
        "u" => Some(Form::ToInteger(rounding, "llvm.fptoui.sat")),
        _ => None,
    }
}

struct Lanes<'a, 'c> {
    module: &'a Module<'c>,
    builder: Builder<'c>,
}

impl<'c> Lanes<'_, 'c> {
    /// The lanes of the result, which are of type `item`.
    fn compute(&self, form: Form, operands: &[Vec<Value<'c>>], item: Type<'c>) -> Vec<Value<'c>> {
        let (builder, first, add) = (&self.builder, &operands[0], Operation::Binary(Opcode::Add));
        let widened = |sign| Vec::from_iter(first.iter().map(|&one| self.resize(one, sign, item)));
        let negative = |one| self.call("llvm.ssub.sat", &[item.zero(), one]);
        match form {
            Form::Each(operation) => {
                let both = first.iter().zip(&operands[1]);
                both.map(|(&a, &b)| self.apply(operation, a, b)).collect()
            }
            Form::Pairs(operation) => self.pairs(operation, &operands.concat()),
            Form::Across(operation) => self.across(operation, first.clone()),
            Form::WidePairs(sign) => self.pairs(add, &widened(sign)),
            Form::WideSum(sign) => self.across(add, widened(sign)),
            Form::Narrow(from, to) => first
                .iter()
                .map(|&one| self.narrow(one, from, to, item))
                .collect(),
            Form::ShiftNarrow(from, to, rounding) => {
                let count = operands[1][0];
                let count = builder.binary(Opcode::Sub, count.ty().zero(), count);
                let narrow = |&one| {
                    let shifted = self.shift(one, count, from, rounding);
                    match to {
                        Some(to) => self.narrow(shifted, from, to, item),
                        None => builder.resize(shifted, item),
                    }
                };
                first.iter().map(narrow).collect()
            }
            Form::WideProduct(sign) => {
                let both = widened(sign).into_iter().zip(&operands[1]);
                both.map(|(a, &b)| builder.binary(Opcode::Mul, a, self.resize(b, sign, item)))
                    .collect()
            }
            Form::ToInteger(rounding, conversion) => {
                let conversion = self.module.intrinsic(conversion, &[item, first[0].ty()]);
                let convert = |&one| builder.call(conversion, &[self.call(rounding, &[one])]);
                first.iter().map(convert).collect()
            }
            Form::Absolute => {
                let distance = Operation::Distance(Sign::Signed);
                first
                    .iter()
                    .map(|&one| self.apply(distance, one, item.zero()))
                    .collect()
            }
            Form::ClampedNegative => first.iter().map(|&one| negative(one)).collect(),
            Form::ClampedAbsolute => {
                let size = |&one| self.call("llvm.smax", &[one, negative(one)]);
                first.iter().map(size).collect()
            }
            Form::Table => {
                let (indices, tables) = operands.split_last().expect("it has operands");
                let look_up = |&index| {
                    let bytes = tables.iter().flatten().zip(0..);
                    bytes.fold(item.zero(), |found, (&byte, place)| {
                        let is_it = builder.compare(Predicate::Eq, index, item.constant(place));
                        builder.select(is_it, byte, found)
                    })
                };
                indices.iter().map(look_up).collect()
            }
        }
    }

    fn apply(&self, operation: Operation, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        let (builder, ty) = (&self.builder, a.ty());
        match operation {
            Operation::Binary(opcode) => builder.binary(opcode, a, b),
            Operation::Intrinsic(name) => self.call(name, &[a, b]),
            Operation::FloatDistance => {
                self.call("llvm.fabs", &[builder.binary(Opcode::FSub, a, b)])
            }
            Operation::Distance(sign) => {
                let names = match sign {
                    Sign::Signed => ["llvm.smax", "llvm.smin"],
                    Sign::Unsigned => ["llvm.umax", "llvm.umin"],
                };
                let [high, low] = names.map(|name| self.call(name, &[a, b]));
                builder.binary(Opcode::Sub, high, low)
            }
            Operation::Mean(sign, carry) => {
                let half = builder.binary(
                    sign.right_shift(),
                    builder.binary(Opcode::Xor, a, b),
                    ty.constant(1),
                );
                match carry {
                    0 => builder.binary(Opcode::Add, builder.binary(Opcode::And, a, b), half),
                    _ => builder.binary(Opcode::Sub, builder.binary(Opcode::Or, a, b), half),
                }
            }
            Operation::Shift(sign, rounding) => self.shift(a, b, sign, rounding),
            Operation::DoubledHigh(rounding) => {
                let wide = self.module.context().integer(2 * bits(ty) as u32);
                let [a, b] = [a, b].map(|one| builder.resize_signed(one, wide));
                let count = wide.constant((1u8.wrapping_sub(bits(ty) as u8)).into());
                let product = builder.binary(Opcode::Mul, a, b);
                let high = self.shift(product, count, Sign::Signed, rounding);
                self.narrow(high, Sign::Signed, Sign::Signed, ty)
            }
        }
    }

    fn shift(
        &self,
        value: Value<'c>,
        count: Value<'c>,
        sign: Sign,
        rounding: Rounding,
    ) -> Value<'c> {
        let (builder, ty, byte) = (&self.builder, value.ty(), self.module.context().integer(8));
        let (count, most) = (builder.resize(count, byte), byte.constant(bits(ty) - 1));
        let by = |opcode, count| {
            let within = builder.resize(self.call("llvm.umin", &[count, most]), ty);
            let shifted = builder.binary(opcode, value, within);
            match opcode {
                Opcode::AShr => shifted,
                _ => builder.select(
                    builder.compare(Predicate::Ugt, count, most),
                    ty.zero(),
                    shifted,
                ),
            }
        };
        let back = builder.binary(Opcode::Sub, byte.zero(), count);
        let mut right = by(sign.right_shift(), back);
        if rounding == Rounding::Nearest {
            let before = by(
                sign.right_shift(),
                builder.binary(Opcode::Sub, back, byte.constant(1)),
            );
            let last_out = builder.binary(Opcode::And, before, ty.constant(1));
            right = builder.binary(Opcode::Add, right, last_out);
        }
        let is_right = builder.compare(Predicate::Slt, count, byte.zero());
        builder.select(is_right, right, by(Opcode::Shl, count))
    }

    fn pairs(&self, operation: Operation, lanes: &[Value<'c>]) -> Vec<Value<'c>> {
        let pairs = lanes.as_chunks().0.iter();
        pairs.map(|&[a, b]| self.apply(operation, a, b)).collect()
    }

    fn across(&self, operation: Operation, mut lanes: Vec<Value<'c>>) -> Vec<Value<'c>> {
        while lanes.len() > 1 {
            lanes = self.pairs(operation, &lanes);
        }
        lanes
    }

    fn narrow(&self, value: Value<'c>, from: Sign, to: Sign, item: Type<'c>) -> Value<'c> {
        let (ty, all) = (value.ty(), u64::MAX >> (64 - bits(item)));
        let [least, most] = match to {
            Sign::Signed => [!(all >> 1) & u64::MAX >> (64 - bits(ty)), all >> 1],
            Sign::Unsigned => [0, all],
        };
        let clamped = match from {
            Sign::Signed => {
                let raised = self.call("llvm.smax", &[value, ty.constant(least)]);
                self.call("llvm.smin", &[raised, ty.constant(most)])
            }
            Sign::Unsigned => self.call("llvm.umin", &[value, ty.constant(most)]),
        };
        self.builder.resize(clamped, item)
    }

    fn resize(&self, value: Value<'c>, sign: Sign, to: Type<'c>) -> Value<'c> {
        match sign {
            Sign::Signed => self.builder.resize_signed(value, to),
            Sign::Unsigned => self.builder.resize(value, to),
        }
    }

    fn call(&self, name: &str, arguments: &[Value<'c>]) -> Value<'c> {
        let intrinsic = self.module.intrinsic(name, &[arguments[0].ty()]);
        self.builder.call(intrinsic, arguments)
    }

    fn index(&self, lane: u64) -> Value<'c> {
        self.module.context().integer(32).constant(lane)
    }

    fn split(&self, value: Value<'c>) -> Vec<Value<'c>> {
        let TypeKind::Vector(length) = value.ty().kind() else {
            return vec![value];
        };
        let lanes = (0..length.into()).map(|lane| self.builder.lane(value, self.index(lane)));
        lanes.collect()
    }

    fn join(&self, lanes: &[Value<'c>], ty: Type<'c>) -> Value<'c> {
        match ty.kind() {
            TypeKind::Vector(_) => (0..).zip(lanes).fold(ty.poison(), |all, (lane, &value)| {
                self.builder.with_lane(all, self.index(lane), value)
            }),
            // LLVM has an extreme of narrow lanes in an `i32`, of which only the lane's bits mean anything.
            TypeKind::Integer(_) => self.builder.resize(lanes[0], ty),
            _ => lanes[0],
        }
    }
}

fn bits(ty: Type) -> u64 {
    ty.integer_bits().expect("the lanes are integers").into()
}
