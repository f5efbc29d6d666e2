//! Lowers calls, all of which are of LLVM's intrinsics or of ours by now.

use std::f64::consts::{LN_2, LOG2_E, LOG10_2};

use outrigger_ir::{Builder, Index, Op, Operator, Statement, Type, address};
use outrigger_llvm::{Module, On, Opcode, Value, memory};

use super::copies::{self, Filling};
use super::function::{Lowering, unsupported};
use super::instructions::arithmetic;
use super::number::Number;
use super::{divide, floats};
use crate::ir::markers::Marker;
use crate::ir::{edit, names};
use crate::report::Refusal;

/// The start of the name of a declaration that stands for a device's own math function. Its C name follows.
const NATIVE: &str = "outrigger.native.";

/// Whether the loop is one over blocks.
pub fn uses_groups(module: &Module) -> bool {
    [
        Marker::Thread,
        Marker::Threads,
        Marker::Barrier,
        Marker::Shared,
    ]
    .into_iter()
    .any(|marker| !marker.calls(module).is_empty())
}

/// Puts the device's own functions in place of those that a loop allows to be approximated.
pub fn declare_approximations(module: &Module) {
    for name in ["expf", "exp2f", "logf", "log2f", "log10f", "sinf", "cosf"] {
        if let Some(exact) = module.global(&format!("{}{name}", names::APPROXIMABLE)) {
            let native = edit::declare(
                module,
                &format!("{NATIVE}{name}"),
                exact.contents_type(),
                &[("memory", memory::NONE), ("willreturn", 0)],
            );
            for call in exact.calls() {
                call.replace(outrigger_llvm::Builder::before(call).call(native, &call.arguments()));
            }
        }
    }
}

impl<'c> Lowering<'_, 'c> {
    pub fn call(&mut self, call: Value<'c>) -> Result<Vec<Number>, Refusal> {
        let name = call
            .called_function()
            .ok_or_else(|| unsupported("a call through a pointer"))?
            .name();
        let (arguments, shape, word) = (call.arguments(), self.zeros(call.ty())?, self.word);
        let words: Vec<_> = name
            .strip_prefix("llvm.")
            .unwrap_or_default()
            .split('.')
            .collect();
        match (Marker::named(&name), &words[..]) {
            (Some(marker @ (Marker::Thread | Marker::Threads)), _) => {
                let index = self.b.define(
                    Type::U32,
                    Op::Index(if marker == Marker::Thread {
                        Index::Thread
                    } else {
                        Index::Threads
                    }),
                );
                return Ok(vec![Number::of(&mut self.b, word, index)]);
            }
            (Some(Marker::Shared), _) => {
                return Ok(vec![
                    shape[0].like(address::join(address::SHARED, 0).into()),
                ]);
            }
            (Some(Marker::Barrier), _) => self.b.push(Statement::Barrier),
            (
                _,
                ["assume" | "lifetime" | "dbg" | "sideeffect", ..]
                | ["is", "constant", ..]
                | ["experimental", "noalias", ..],
            ) => {}
            (_, [kind @ ("memcpy" | "memmove" | "memset"), ..]) => {
                let mut pointer = |index: usize| {
                    self.pointer(
                        arguments[index],
                        call.attribute_number(On::Parameter(index), "align")
                            .unwrap_or(1) as u32,
                    )
                };
                let target = pointer(0)?;
                let source = match *kind {
                    "memcpy" => Filling::Apart(pointer(1)?),
                    "memmove" => Filling::Overlapping(pointer(1)?),
                    _ => Filling::Byte(self.scalar(arguments[1])?),
                };
                let length = self.scalar(arguments[2])?;
                copies::copy(&mut self.b, &target, &source, &length);
            }
            (_, ["vector", "reduce", operation, ..]) => {
                let lanes = arguments
                    .iter()
                    .map(|&argument| self.value(argument))
                    .collect::<Result<Vec<_>, _>>()?
                    .concat();
                let reduced = lanes[1..].iter().try_fold(lanes[0].clone(), |total, lane| {
                    reduce(&mut self.b, operation, total, lane.clone())
                });
                return Ok(vec![
                    reduced.ok_or_else(|| unsupported(&format!("`{name}`")))?,
                ]);
            }
            _ => {
                let unknown = || unsupported(&format!("the function `{}`", names::path(&name)));
                if shape.is_empty() || arguments.is_empty() {
                    return Err(unknown());
                }
                return self.each_lane(&arguments, &shape, |b, lane| {
                    let result = match name.strip_prefix(NATIVE) {
                        Some(function) => Some(vec![approximate(b, function, &lane[0])]),
                        None => on_integers(b, &words, lane, shape[0].bits).or_else(|| {
                            Some(vec![on_floats(b, call, &words, lane, shape[0].bits)?])
                        }),
                    };
                    result.ok_or_else(unknown)
                });
            }
        }
        Ok(shape)
    }
}

fn reduce(b: &mut Builder, operation: &str, x: Number, y: Number) -> Option<Number> {
    let opcode = match operation {
        "add" => Opcode::Add,
        "mul" => Opcode::Mul,
        "and" => Opcode::And,
        "or" => Opcode::Or,
        "xor" => Opcode::Xor,
        "fadd" | "fmul" => {
            let result = floats::apply(
                b,
                if operation == "fadd" {
                    Operator::Add
                } else {
                    Operator::Mul
                },
                &[&x, &y],
            );
            return Some(floats::pin(b, &result));
        }
        "fmin" | "fmax" => {
            return Some(floats::extreme(
                b,
                &format!("{}num", &operation[1..]),
                &x,
                &y,
            ));
        }
        "fminimum" | "fmaximum" => return Some(floats::extreme(b, &operation[1..], &x, &y)),
        _ => return on_integers(b, &[operation], &[x, y], 0)?.pop(),
    };
    arithmetic(b, opcode, &x, &y)
}

/// `words` is the intrinsic's name, and `bits` is the width of its result.
fn on_integers(
    b: &mut Builder,
    words: &[&str],
    operands: &[Number],
    bits: u32,
) -> Option<Vec<Number>> {
    let (name, x) = (*words.first()?, &operands[0]);
    let less = |b: &mut Builder, x: &Number, y| {
        if name.starts_with('s') {
            x.is_less_signed(b, y)
        } else {
            x.is_less(b, y)
        }
    };
    let count = |b: &mut Builder, count| Number::of(b, x.word, count).resize(b, bits);
    Some(vec![match (words, operands) {
        (["expect", ..], _) => x.clone(),
        (["ptrmask", ..], [_, mask]) => x.bitwise(b, Operator::And, mask),
        (["umin" | "smin" | "umax" | "smax", ..], [_, y]) => {
            let takes_first = if name.ends_with("min") {
                less(b, x, y)
            } else {
                less(b, y, x)
            };
            Number::select(b, takes_first, x, y)
        }
        (["ucmp" | "scmp", ..], [_, y]) => {
            let [above, below] = [less(b, y, x), less(b, x, y)].map(|holds| count(b, holds));
            above.sub(b, &below)
        }
        (["abs", ..], _) => {
            let is_negative = x.is_negative(b);
            x.negate_if(b, is_negative)
        }
        (["ctpop" | "ctlz" | "cttz", ..], _) => {
            let found = match name {
                "ctpop" => x.count_ones(b),
                "ctlz" => x.leading_zeros(b),
                _ => {
                    let zeros = x.not(b);
                    x.sub(b, &x.like(1))
                        .bitwise(b, Operator::And, &zeros)
                        .count_ones(b)
                }
            };
            count(b, found)
        }
        (["bswap", ..], _) => reverse_bytes(b, x),
        (["bitreverse", ..], _) => reverse_bits(b, x),
        (["fshl" | "fshr", ..], [_, y, amount]) => {
            // One side moves by the amount. The other moves by the rest of the width, in two steps as that may be all.
            let amount = if bits.is_power_of_two() {
                amount.low(b)
            } else {
                divide::unsigned(b, amount, &x.like(bits.into()))[1].low(b)
            };
            let amount = divide::reduce(b, amount, bits);
            let rest = b.sub(Type::U32.constant((bits - 1).into()), amount);
            let [(own, forward), (other, backward)] = if name == "fshl" {
                [(x, Operator::Shl), (y, Operator::Shr)]
            } else {
                [(y, Operator::Shr), (x, Operator::Shl)]
            };
            let entering = match rest.bits().filter(|_| amount.bits() != Some(0)) {
                Some(rest) => other.shift_by(b, backward, rest as u32 + 1),
                None => other.shift_by(b, backward, 1).shift(b, backward, rest),
            };
            own.shift(b, forward, amount)
                .bitwise(b, Operator::Or, &entering)
        }
        ([_, "with", "overflow", ..], [_, y]) => {
            let (result, overflows) = checked(b, name, x, y)?;
            return Some(vec![result, Number::of(b, x.word, overflows)]);
        }
        ([_, "sat", ..], [_, y]) => {
            let ((result, overflows), ones) = (checked(b, name, x, y)?, x.like(0).not(b));
            let limit = match name {
                "usub" => x.like(0),
                "uadd" | "ushl" => ones,
                _ => {
                    let sign = x.shift_by(b, Operator::ShrSigned, bits - 1);
                    ones.shift_by(b, Operator::Shr, 1)
                        .bitwise(b, Operator::Xor, &sign)
                }
            };
            Number::select(b, overflows, &limit, &result)
        }
        _ => return None,
    }])
}

/// The wrapped result of an operation such as `sadd`, and whether it differs from the true one.
fn checked(
    b: &mut Builder,
    name: &str,
    x: &Number,
    y: &Number,
) -> Option<(Number, outrigger_ir::Value)> {
    let is_signed = name.starts_with('s');
    let widen = |b: &mut Builder, number: &Number| {
        if is_signed {
            number.resize_signed(b, 2 * x.bits)
        } else {
            number.resize(b, 2 * x.bits)
        }
    };
    Some(match name {
        "uadd" => {
            let sum = x.add(b, y);
            (sum.clone(), sum.is_less(b, y))
        }
        "usub" => (x.sub(b, y), x.is_less(b, y)),
        "sadd" | "ssub" => {
            let result = if name == "sadd" {
                x.add(b, y)
            } else {
                x.sub(b, y)
            };
            let (before, after) = if name == "sadd" {
                (x, &result)
            } else {
                (&result, x)
            };
            let tests = [after.is_less_signed(b, before), y.is_negative(b)];
            (result, b.apply(Operator::Xor, &tests))
        }
        "umul" | "smul" | "ushl" | "sshl" => {
            let [wide_x, wide_y] = [x, y].map(|number| widen(b, number));
            let exact = arithmetic(
                b,
                if name.ends_with("mul") {
                    Opcode::Mul
                } else {
                    Opcode::Shl
                },
                &wide_x,
                &wide_y,
            )?;
            let result = exact.resize(b, x.bits);
            let fits = widen(b, &result).equals(b, &exact);
            (result, b.not(fits))
        }
        _ => return None,
    })
}

fn reverse_bytes(b: &mut Builder, x: &Number) -> Number {
    let bytes: Vec<_> = (0..x.bits / 8)
        .rev()
        .map(|index| x.field(b, 8 * index, 8))
        .collect();
    Number::concatenate(b, &bytes)
}

fn reverse_bits(b: &mut Builder, x: &Number) -> Number {
    let padded = x.resize(b, x.bits.next_multiple_of(8));
    let mut reversed = reverse_bytes(b, &padded);
    for limb in &mut reversed.limbs {
        for (step, mask) in [
            (4, 0x0f0f_0f0f_0f0f_0f0f),
            (2, 0x3333_3333_3333_3333),
            (1, 0x5555_5555_5555_5555),
        ] {
            let (low, high) = (
                b.with(Operator::And, *limb, mask),
                b.with(Operator::And, *limb, !mask),
            );
            let swapped = [
                b.with(Operator::Shl, low, step),
                b.with(Operator::Shr, high, step),
            ];
            *limb = b.apply(Operator::Or, &swapped);
        }
    }
    reversed.field(b, padded.bits - x.bits, x.bits)
}

fn on_floats(
    b: &mut Builder,
    call: Value,
    words: &[&str],
    operands: &[Number],
    bits: u32,
) -> Option<Number> {
    let operator = match (words, operands) {
        (["sqrt", ..], _) => Operator::Sqrt,
        (["floor", ..], _) => Operator::Floor,
        (["ceil", ..], _) => Operator::Ceil,
        (["trunc", ..], _) => Operator::Trunc,
        (["rint" | "nearbyint" | "roundeven", ..], _) => Operator::RoundEven,
        (["fma", ..], _) => Operator::Fma,
        (["fmuladd", ..], _) => Operator::MulAdd,
        (["canonicalize", ..], [x]) => return Some(x.clone()),
        (["fabs", ..], [x]) => return Some(floats::abs(b, x)),
        (["round", ..], [x]) => return Some(floats::round(b, x)),
        (["copysign", ..], [x, y]) => return Some(floats::copysign(b, x, y)),
        (
            [
                "minnum" | "maxnum" | "minimum" | "maximum" | "minimumnum" | "maximumnum",
                ..,
            ],
            [x, y],
        ) => return Some(floats::extreme(b, words[0], x, y)),
        (["fptoui", "sat", ..], [x]) => {
            return Some(floats::to_integer_saturating(b, Operator::Convert, x, bits));
        }
        (["fptosi", "sat", ..], [x]) => {
            return Some(floats::to_integer_saturating(
                b,
                Operator::ConvertSigned,
                x,
                bits,
            ));
        }
        (["is", "fpclass", ..], [x, classes]) => {
            let holds = floats::is_in_class(b, x, classes.limbs[0].bits()?);
            return Some(Number::of(b, x.word, holds));
        }
        _ => return None,
    };
    let result = floats::apply(b, operator, &operands.iter().collect::<Vec<_>>());
    // A driver would approximate `1 / sqrt(x)`, and take `x - floor(x)` to be below 1.
    let pins = floats::is_exact(call) && result.word == Type::U32;
    Some(if pins {
        floats::pin(b, &result)
    } else {
        result
    })
}

fn approximate(b: &mut Builder, function: &str, x: &Number) -> Number {
    let (before, operator, after) = match function {
        "expf" => (LOG2_E, Operator::Exp2, 1.0),
        "exp2f" => (1.0, Operator::Exp2, 1.0),
        "logf" => (1.0, Operator::Log2, LN_2),
        "log2f" => (1.0, Operator::Log2, 1.0),
        "log10f" => (1.0, Operator::Log2, LOG10_2),
        "sinf" => (1.0, Operator::Sin, 1.0),
        _ => (1.0, Operator::Cos, 1.0),
    };
    let scale = |b: &mut Builder, x: Number, by: f64| {
        if by == 1.0 {
            x
        } else {
            floats::apply(
                b,
                Operator::Mul,
                &[&x, &floats::constant(x.word, x.bits, by)],
            )
        }
    };
    let argument = scale(b, x.clone(), before);
    let result = floats::apply(b, operator, &[&argument]);
    scale(b, result, after)
}
