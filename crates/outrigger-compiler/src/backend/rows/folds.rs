//! Recognises a carried value that only gathers terms, by an operation that may be regrouped.

use outrigger_llvm::{Builder, FastMath, Opcode, TypeKind, Value};

use super::counted::{Carried, Counted};
use crate::analysis::flow::postorder;
use crate::ir::names;

/// The intrinsics that give one of their two operands, whatever the order.
const CHOICES: [&str; 10] = [
    "umin",
    "umax",
    "smin",
    "smax",
    "minnum",
    "maxnum",
    "minimum",
    "maximum",
    "minimumnum",
    "maximumnum",
];

pub struct Fold<'c> {
    operation: Operation<'c>,
    /// The instructions that the value goes through in a round.
    pub chain: Vec<Value<'c>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Operation<'c> {
    Binary(Opcode),
    /// One of the [`CHOICES`].
    Choice(Value<'c>),
}

impl<'c> Fold<'c> {
    pub fn of(counted: &Counted<'c>, carried: &Carried<'c>) -> Option<Self> {
        let Carried { phi, next, .. } = *carried;
        let is_number = matches!(
            phi.ty().kind(),
            TypeKind::Integer(_) | TypeKind::Float(32 | 64)
        );
        let chain = postorder(phi, |value| {
            let users = value.users().into_iter();
            users.filter(|&user| counted.body.defines(user)).collect()
        });
        let mut operations = Vec::new();
        for &link in chain.iter().filter(|&&link| link != phi) {
            let operands = link
                .callee()
                .map_or_else(|| link.operands(), |_| link.arguments());
            let carries = Vec::from_iter(operands.iter().map(|one| chain.contains(one)));
            match (link.opcode()?, &carries[..]) {
                (Opcode::Select, [false, true, true]) => {}
                (Opcode::Phi, _)
                    if link.block() != counted.body.header && !carries.contains(&false) => {}
                _ => operations.push(operation(link, &carries)?),
            }
        }
        let operation = *operations.first()?;
        (is_number && chain.contains(&next) && operations.iter().all(|&one| one == operation))
            .then_some(Fold { operation, chain })
    }

    /// What a lane starts with, and whether the loop's own start is then in the total.
    pub fn start(&self, start: Value<'c>) -> (Value<'c>, bool) {
        let ty = start.ty();
        match self.operation {
            Operation::Binary(Opcode::Add | Opcode::Xor) => (ty.zero(), false),
            Operation::Binary(Opcode::Mul) => (ty.constant(1), false),
            Operation::Binary(Opcode::FAdd) => (ty.real(-0.0), false),
            Operation::Binary(Opcode::FMul) => (ty.real(1.0), false),
            _ => (start, true),
        }
    }

    pub fn combine(&self, builder: &Builder<'c>, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        let result = match self.operation {
            Operation::Binary(opcode) => builder.binary(opcode, a, b),
            Operation::Choice(function) => builder.call(function, &[a, b]),
        };
        result.allow(FastMath::NO_SIGNED_ZEROS)
    }
}

/// What an instruction does to the value. `carries` says which of its operands have that in them.
fn operation<'c>(link: Value<'c>, carries: &[bool]) -> Option<Operation<'c>> {
    use Opcode::*;
    if link
        .fast_math()
        .is_some_and(|liberties| !liberties.allows(FastMath::SAFE))
    {
        return None;
    }
    let name = names::intrinsic(link).unwrap_or_default();
    Some(match (link.opcode()?, name.split('.').next()?, carries) {
        (opcode @ (Add | Mul | And | Or | Xor | FAdd | FMul), _, &[a, b]) if a != b => {
            Operation::Binary(opcode)
        }
        (Sub, _, [true, false]) => Operation::Binary(Add),
        (FSub, _, [true, false]) | (_, "fma" | "fmuladd", [false, false, true]) => {
            Operation::Binary(FAdd)
        }
        (_, name, &[a, b]) if a != b && CHOICES.contains(&name) => {
            Operation::Choice(link.callee()?)
        }
        _ => return None,
    })
}

/// Makes a link of an integer's chain anew, without what LLVM has found to hold of it in the loop's own order.
pub fn without_promises<'c>(builder: &Builder<'c>, copy: Value<'c>) -> Value<'c> {
    let new = match (copy.opcode(), copy.called_function()) {
        _ if copy.ty().integer_bits().is_none() => return copy,
        (_, Some(function)) => builder.call(function, &copy.arguments()),
        (Some(Opcode::Select) | None, _) => return copy,
        (Some(opcode), _) => builder.binary(opcode, copy.operand(0), copy.operand(1)),
    };
    copy.erase();
    new
}
