//! What calls and atomics mean to a gang.

use outrigger_llvm::{Opcode, Value};

use super::Obstacle;
use super::graph::Graph;
use super::private::{Private, is_plain_access};
use crate::analysis::address;
use crate::analysis::calls::{callees, is_indirect};
use crate::analysis::flow::postorder;
use crate::ir::names::{self, Known};

/// The types that name the vector form of an intrinsic.
#[derive(Clone, Copy)]
pub enum Overload {
    Result,
    Operand,
    ResultAndOperand,
}

/// An intrinsic that also takes vectors, and works lane by lane.
#[derive(Clone, Copy)]
pub struct Lanewise {
    /// Without `llvm.` or its types.
    pub name: &'static str,
    pub overload: Overload,
    /// Whether its last argument is a constant that stays a scalar.
    pub has_flag: bool,
}

pub fn lanewise(call: Value) -> Option<Lanewise> {
    const TABLE: [(Overload, bool, &str); 5] = [
        (
            Overload::Result,
            false,
            "sqrt fabs fma fmuladd floor ceil trunc rint nearbyint round roundeven copysign canonicalize minnum maxnum \
             minimum maximum minimumnum maximumnum smin smax umin umax ctpop bswap bitreverse fshl fshr \
             sadd.sat uadd.sat ssub.sat usub.sat",
        ),
        (Overload::Result, true, "abs ctlz cttz"),
        (
            Overload::Operand,
            false,
            "sadd.with.overflow uadd.with.overflow ssub.with.overflow usub.with.overflow smul.with.overflow \
             umul.with.overflow",
        ),
        (Overload::Operand, true, "is.fpclass"),
        (
            Overload::ResultAndOperand,
            false,
            "fptosi.sat fptoui.sat scmp ucmp",
        ),
    ];
    let called = names::intrinsic(call)?;
    TABLE.into_iter().find_map(|(overload, has_flag, names)| {
        let is_called = |name: &&str| {
            called
                .strip_prefix(name)
                .is_some_and(|rest| rest.starts_with('.'))
        };
        Some(Lanewise {
            name: names.split(' ').find(is_called)?,
            overload,
            has_flag,
        })
    })
}

/// Whether an instruction must run once for each lane, in turn.
pub fn is_serial(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::Call) => lanewise(instruction).is_none() && !is_pure(instruction),
        Some(Opcode::Fence) => true,
        _ => instruction.accessed_address().is_some() && !is_plain_access(instruction),
    }
}

/// Whether it calls a function whose result follows from numbers alone.
pub fn is_pure(call: Value) -> bool {
    let is_local = |pointer: Value| address::origin(pointer).is(Opcode::Alloca);
    let is_quiet = |instruction: Value| match (instruction.opcode(), instruction.called_function())
    {
        (Some(Opcode::Call), Some(callee)) if callee.is_declaration() => {
            match names::intrinsic(instruction) {
                Some(name) => !name.starts_with("mem") || is_local(instruction.operand(0)),
                None => false,
            }
        }
        (Some(Opcode::Store), _) => is_local(instruction.operand(1)),
        _ => instruction.ordering().is_none() && !is_indirect(instruction),
    };
    call.called_function().is_some_and(|callee| {
        !callee.is_declaration()
            && !call
                .arguments()
                .iter()
                .any(|argument| argument.ty().is_pointer())
            && postorder(callee, callees)
                .into_iter()
                .flat_map(Value::instructions)
                .all(is_quiet)
    })
}

/// Whether an instruction may change what outlives its item.
pub fn has_effect<'c>(instruction: Value<'c>, private: &Private<'c>) -> bool {
    let is_private = |pointer| {
        private.array_of(pointer).is_some() || address::origin(pointer).is(Opcode::Alloca)
    };
    match instruction.opcode() {
        Some(Opcode::Load) => false,
        Some(Opcode::Store) => !is_private(instruction.operand(1)),
        _ if names::intrinsic(instruction).is_some_and(|name| name.starts_with("mem")) => {
            !is_private(instruction.operand(0))
        }
        _ => is_serial(instruction),
    }
}

/// Lanes move in step, so one that waited for another, as for a lock, would wait for ever.
pub fn check(graph: &Graph) -> Result<(), Obstacle> {
    const MAY_WAIT: &str = "it reads atomics in a loop, where an item could wait for another";
    let reads_atomic = |one: Value| one.ordering().is_some() && !one.users().is_empty();
    for (node, instruction) in graph.instructions() {
        if graph.depth(node) != 0 && reads_atomic(instruction) {
            return Err(MAY_WAIT.into());
        }
        check_callee(instruction)?;
        let callee = instruction
            .called_function()
            .filter(|callee| !callee.is_declaration());
        for inner in callee
            .into_iter()
            .flat_map(|callee| postorder(callee, callees))
            .flat_map(Value::instructions)
        {
            check_callee(inner)?;
            if reads_atomic(inner) {
                return Err(MAY_WAIT.into());
            }
        }
    }
    Ok(())
}

fn check_callee(instruction: Value) -> Result<(), Obstacle> {
    match instruction.called_function() {
        None if instruction.callee().is_some() => {
            Err("it calls a function through a pointer".into())
        }
        Some(callee) if callee.is_declaration() && names::intrinsic(instruction).is_none() => {
            Err(match Known::of(callee) {
                Some(Known::Heap) => "it uses the heap".into(),
                Some(Known::Write) => "it prints".into(),
                _ => format!("it calls `{}`", names::path(&callee.name())),
            })
        }
        _ => Ok(()),
    }
}
