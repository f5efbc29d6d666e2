//! Checks the IR's invariants:
//!
//! - Each local is defined once, and is used only later in its block or in a block inside that one.
//! - Operands and results have the types that their operator asks for, and a variable keeps its type.
//! - `break` is inside a loop, and ends its block. Blocks nest at most [`DEEPEST`] deep.
//! - An access names a region or an array that the kernel has, and has a width that fits its value.
//! - Atomics are 4 or 8 bytes wide, and never private.
//! - Only a kernel of groups knows of groups, shared memory and barriers.

use std::collections::{HashMap, HashSet};

use crate::Operator::{self, *};
use crate::{
    Access, Argument, Block, Grain, Half, Index, Kernel, Memory, Op, Statement, Type, Update,
    Value, Variable,
};

/// The deepest nesting of blocks. It bounds the recursion of every pass and back end.
pub const DEEPEST: usize = 200;

/// Fails with the first invariant that a kernel breaks.
pub fn verify(kernel: &Kernel) -> Result<(), String> {
    let mut verifier = Verifier {
        kernel,
        visible: HashSet::new(),
        defined: HashSet::new(),
        variables: HashMap::new(),
        loops: 0,
    };
    verifier
        .block(&kernel.body, 1)
        .map_err(|why| format!("in `{}`: {why}", kernel.name))
}

struct Verifier<'k> {
    kernel: &'k Kernel,
    visible: HashSet<Value>,
    defined: HashSet<u32>,
    variables: HashMap<u32, Type>,
    loops: usize,
}

macro_rules! ensure {
    ($condition:expr, $($why:tt)*) => {
        if !$condition {
            return Err(format!($($why)*));
        }
    };
}

impl Verifier<'_> {
    fn block(&mut self, block: &Block, depth: usize) -> Result<(), String> {
        ensure!(depth <= DEEPEST, "blocks nest more than {DEEPEST} deep");
        for (position, statement) in block.iter().enumerate() {
            match statement {
                Statement::Let(result, op) => {
                    self.op(result.ty(), op)?;
                    ensure!(
                        matches!(*result, Value::Local(_, number) if self.defined.insert(number)),
                        "{result} is defined twice"
                    );
                    self.visible.insert(*result);
                }
                Statement::Set(variable, value) => self.variable(*variable, self.read(*value)?)?,
                Statement::Store(access, value) => self.access(access, self.read(*value)?)?,
                Statement::If(condition, then, otherwise) => {
                    ensure!(
                        self.read(*condition)? == Type::Bool,
                        "the condition {condition} is no `bool`"
                    );
                    self.block(then, depth + 1)?;
                    self.block(otherwise, depth + 1)?;
                }
                Statement::Loop(body) => {
                    self.loops += 1;
                    self.block(body, depth + 1)?;
                    self.loops -= 1;
                }
                Statement::Break => ensure!(
                    self.loops != 0 && position + 1 == block.len(),
                    "`break` must end a block inside a loop"
                ),
                Statement::Barrier => self.in_group("a barrier")?,
                Statement::Fence => {}
            }
        }
        for statement in block {
            if let Statement::Let(result, _) = statement {
                self.visible.remove(result);
            }
        }
        Ok(())
    }

    fn op(&mut self, ty: Type, op: &Op) -> Result<(), String> {
        let fits = match op {
            Op::Apply(operator, operands) => {
                has_signature(*operator, &self.read_all(operands)?, ty)
            }
            Op::Get(variable) => return self.variable(*variable, ty),
            Op::Argument(Argument::Start(3..) | Argument::Length(3..), _)
            | Op::Index(Index::Item(3..) | Index::Group(3..)) => false,
            Op::Argument(_, half) => ty == Type::U32 || (ty, *half) == (Type::U64, Half::Low),
            Op::Index(Index::Item(_)) => ty.is_integer(),
            Op::Index(_) => self.in_group("a group's index").map(|()| ty.is_integer())?,
            Op::Load(access) => return self.access(access, ty),
            Op::Atomic(update, access, operands) => {
                self.access(access, ty)?;
                let count = match update {
                    Update::Load => 0,
                    Update::CompareExchange => 2,
                    _ => 1,
                };
                access.bytes >= 4
                    && !matches!(access.memory, Memory::Private(_))
                    && self.read_all(operands)? == vec![ty; count]
            }
        };
        ensure!(fits, "`{op}` cannot give a `{}`", ty.name());
        Ok(())
    }

    fn access(&self, access: &Access, ty: Type) -> Result<(), String> {
        ensure!(
            matches!((access.bytes, ty), (1 | 2 | 4, Type::U32) | (8, Type::U64)),
            "`{access}` does not hold a `{}`",
            ty.name()
        );
        ensure!(
            self.read(access.offset)?.is_integer() && self.read(access.allocation)? == Type::U32,
            "`{access}` is no address"
        );
        match access.memory {
            Memory::Region(index) => ensure!(
                (index as usize) < self.kernel.regions.len(),
                "there is no region {index}"
            ),
            Memory::Private(index) => ensure!(
                (index as usize) < self.kernel.arrays.len(),
                "there is no array {index}"
            ),
            Memory::Shared => self.in_group("shared memory")?,
            Memory::Buffer(_) => {}
        }
        Ok(())
    }

    fn variable(&mut self, variable: Variable, ty: Type) -> Result<(), String> {
        ensure!(
            variable.0 == ty && *self.variables.entry(variable.1).or_insert(ty) == ty,
            "{variable} changes its type"
        );
        Ok(())
    }

    fn in_group(&self, what: &str) -> Result<(), String> {
        ensure!(
            self.kernel.grain == Grain::Groups,
            "a kernel of items uses {what}"
        );
        Ok(())
    }

    fn read(&self, value: Value) -> Result<Type, String> {
        ensure!(
            value.bits().is_some() || self.visible.contains(&value),
            "{value} is used outside its scope"
        );
        Ok(value.ty())
    }

    fn read_all(&self, values: &[Value]) -> Result<Vec<Type>, String> {
        values.iter().map(|&value| self.read(value)).collect()
    }
}

fn has_signature(operator: Operator, operands: &[Type], result: Type) -> bool {
    let all = |count: usize| operands.len() == count && operands.iter().all(|&ty| ty == result);
    let is_number = |ty: Type| ty != Type::Bool;
    match (operator, operands) {
        (Not, _) => all(1) && !result.is_float(),
        (LeadingZeros | CountOnes, _) => all(1) && result.is_integer(),
        (Sqrt | Floor | Ceil | Trunc | RoundEven, _) => all(1) && result.is_float(),
        (Exp2 | Log2 | Sin | Cos, _) => all(1) && result == Type::F32,
        (Convert, &[from]) => is_number(from) && is_number(result),
        (ConvertSigned, &[from]) => {
            is_number(from) && is_number(result) && from.is_float() != result.is_float()
        }
        (Bitcast, &[from]) => is_number(from) && from.bits() == result.bits(),
        (High, [Type::U64]) => result == Type::U32,
        (Join, [Type::U32, Type::U32]) => result == Type::U64,
        (Add | Sub | Mul | Div, _) => all(2) && is_number(result),
        (MulHigh | Rem | Shl | Shr | ShrSigned, _) => all(2) && result.is_integer(),
        (And | Or | Xor, _) => all(2) && !result.is_float(),
        (Equal | Less | LessEqual, &[left, right]) => {
            left == right && is_number(left) && result == Type::Bool
        }
        (LessSigned, &[left, right]) => left == right && left.is_integer() && result == Type::Bool,
        (Select, &[Type::Bool, then, otherwise]) => then == result && otherwise == result,
        (Fma | MulAdd, _) => all(3) && result.is_float(),
        _ => false,
    }
}
