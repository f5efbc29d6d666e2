//! Gives `min` and `max` of floats the host's choice between 0 and -0.
//!
//! Rust leaves that open, and each target has its own. x86-64's instructions give their second operand in a tie, so the
//! host's choice follows from the order in which LLVM hands the operands to them. Arm's put -0 below 0.

use outrigger_llvm::{Builder, FastMath, Kind, Module, Opcode, Predicate, Value};

use crate::analysis::constant::float_constant;
use crate::ir::names;
use crate::platform::Processor;

/// A call of one of the intrinsics that prefer a number to a NaN.
struct Extreme<'c> {
    /// Whether one operand is better than another.
    beats: Predicate,
    operands: [Value<'c>; 2],
    /// `minnum` and `maxnum`, which Rust used up to 1.95.
    is_older: bool,
}

/// Must come before any optimisation, which would swap operands and find constants that the host's code has not.
pub fn settle_ties(module: &Module) {
    if Processor::of(&module.triple()) == Some(Processor::Aarch64) {
        return order_zeros(module);
    }
    // All is decided first, since one call may be another's operand.
    let decide = |call| {
        let Extreme {
            beats,
            operands,
            is_older,
        } = extreme(call)?;
        let [first, second] = operands.map(|operand| is_never_nan(module, operand, call, DEPTH));
        // An operand that cannot be a NaN goes second, since that one is also the result of a comparison with a NaN.
        let second_wins = if is_older { second } else { second || !first };
        let winner_is_number = if second_wins { second } else { first };
        may_tie(module, operands).then_some((
            call,
            beats,
            usize::from(second_wins),
            winner_is_number,
        ))
    };
    let plans: Vec<_> = module
        .instructions()
        .into_iter()
        .filter_map(decide)
        .collect();
    for (call, beats, winner, winner_is_number) in plans {
        let builder = Builder::before(call);
        let (mut kept, other) = (call.operand(winner), call.operand(1 - winner));
        if !winner_is_number {
            kept = builder.select(
                builder.compare(Predicate::Unordered, kept, kept),
                other,
                kept,
            );
        }
        call.replace(builder.select(builder.compare(beats, other, kept), other, kept));
    }
}

fn order_zeros(module: &Module) {
    for call in module.instructions() {
        if let Some(Extreme {
            beats, operands, ..
        }) = extreme(call).filter(|one| may_tie(module, one.operands))
        {
            let name = match beats {
                Predicate::Olt => "llvm.minimumnum",
                _ => "llvm.maximumnum",
            };
            call.replace(
                Builder::before(call).call(module.intrinsic(name, &[call.ty()]), &operands),
            );
        }
    }
}

fn extreme(value: Value) -> Option<Extreme> {
    let name = names::intrinsic(value)?;
    let (beats, is_older) = match name.split('.').next()? {
        "minnum" => (Predicate::Olt, true),
        "maxnum" => (Predicate::Ogt, true),
        "minimumnum" => (Predicate::Olt, false),
        "maximumnum" => (Predicate::Ogt, false),
        _ => return None,
    };
    // Without `nsz`, the newer ones put -0 below 0 on every target.
    let is_open = is_older || value.fast_math()?.allows(FastMath::NO_SIGNED_ZEROS);
    is_open.then(|| Extreme {
        beats,
        operands: [0, 1].map(|index| value.operand(index)),
        is_older,
    })
}

/// Whether the operands may be zeros of different signs. The others keep the intrinsic, which is faster on a GPU.
fn may_tie<'c>(module: &Module<'c>, operands: [Value<'c>; 2]) -> bool {
    let is_not_zero = |operand| float_constant(module, operand).is_some_and(|number| number != 0.0);
    let is_size = |operand| names::intrinsic(operand).is_some_and(|name| name.starts_with("fabs."));
    !operands.into_iter().any(is_not_zero) && !operands.into_iter().all(is_size)
}

/// How far the host's code generator looks.
const DEPTH: usize = 6;

/// Whether the host's code generator knows that. It sees only constants and the user's block.
fn is_never_nan<'c>(module: &Module<'c>, value: Value<'c>, user: Value<'c>, depth: usize) -> bool {
    if value.kind() != Kind::Instruction {
        return float_constant(module, value).is_some_and(|number| !number.is_nan());
    }
    if depth == 0 || value.block() != user.block() {
        return false;
    }
    let operand = |index| is_never_nan(module, value.operand(index), user, depth - 1);
    let intrinsic = names::intrinsic(value).unwrap_or_default();
    match (value.opcode(), intrinsic.split('.').next()) {
        (Some(Opcode::SiToFp | Opcode::UiToFp), _) => true,
        (Some(Opcode::FNeg | Opcode::FpExt | Opcode::FpTrunc), _)
        | (_, Some("fabs" | "copysign" | "floor" | "ceil" | "trunc" | "round" | "roundeven")) => {
            operand(0)
        }
        (Some(Opcode::Select), _) => operand(1) && operand(2),
        _ => extreme(value).is_some() && (operand(0) || operand(1)),
    }
}
