//! Follows a pointer forwards to all that is computed from it, and backwards to all that it may be computed from.

use outrigger_llvm::{Opcode, Value};

use super::flow::postorder;
use crate::ir::markers::{Marker, ThreadLoop};
use crate::ir::names;

/// A pointer, and each value that holds its address, in thread loops too.
pub fn from(root: Value) -> Vec<Value> {
    postorder(root, |value| {
        value
            .users()
            .into_iter()
            .flat_map(|user| carriers(user, value).unwrap_or_default())
            .collect()
    })
}

/// Whether the memory at a pointer can be reached by a pointer that is not visibly [derived](from) from it.
pub fn escapes(root: Value) -> bool {
    from(root).into_iter().any(|value| {
        value
            .users()
            .into_iter()
            .any(|user| carriers(user, value).is_none())
    })
}

/// The values in which an instruction passes an address on, or `None` if it hides it.
fn carriers<'c>(user: Value<'c>, address: Value<'c>) -> Option<Vec<Value<'c>>> {
    if let Some(threads) = ThreadLoop::of(user) {
        return Some(threads.parameters_for(address));
    }
    let passes_on = match user.opcode()? {
        Opcode::Load | Opcode::ICmp | Opcode::Switch => false,
        Opcode::Sub
            if user
                .operands()
                .iter()
                .all(|operand| operand.is(Opcode::PtrToInt)) =>
        {
            false
        }
        Opcode::Store => (user.operand(0) != address).then_some(false)?,
        Opcode::AtomicUpdate | Opcode::CompareExchange => {
            (!user.operands()[1..].contains(&address)).then_some(false)?
        }
        Opcode::Call | Opcode::Invoke => match Marker::of(user) {
            Some(marker) => marker == Marker::OwnSlot,
            None => names::intrinsic(user)
                .filter(|_| !user.ty().is_pointer())
                .map(|_| crate::ir::edit::is_value(user))?,
        },
        Opcode::IntToPtr | Opcode::Return | Opcode::InsertValue | Opcode::InsertElement => {
            return None;
        }
        _ => true,
    };
    Some(passes_on.then_some(user).into_iter().collect())
}

/// What a pointer may be an offset from, within its function. It stops at a thread's own slot.
pub fn roots(pointer: Value) -> Vec<Value> {
    fn sources(pointer: Value) -> Vec<Value> {
        match pointer.opcode() {
            Some(Opcode::GetElementPtr | Opcode::AddrSpaceCast | Opcode::Freeze) => {
                vec![pointer.operand(0)]
            }
            Some(Opcode::Select) => pointer.operands()[1..].into(),
            Some(Opcode::Phi) => pointer.operands(),
            _ => Vec::new(),
        }
    }
    postorder(pointer, sources)
        .into_iter()
        .filter(|&value| sources(value).is_empty())
        .collect()
}
