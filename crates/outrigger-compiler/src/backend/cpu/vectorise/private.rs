//! Lays out the locals that stay in memory, of which each lane needs its own.
//!
//! An array whose accesses all have one size is *interleaved*: the lanes' copies of an element lie side by side, so a
//! uniform index is one vector access. Its pointers are computed as if there were one copy, and each access scales the
//! offset. Any other local has its copies one after the other, and its address is linear in the lane.

use std::collections::{HashMap, HashSet};

use outrigger_llvm::{Module, Opcode, Type, Value};

use super::Obstacle;
use crate::analysis::flow::postorder;

pub struct Private<'c> {
    /// The bytes of one lane's locals.
    pub bytes: u64,
    /// The array that each pointer into an interleaved one belongs to.
    interleaved: HashMap<Value<'c>, Value<'c>>,
}

impl<'c> Private<'c> {
    pub fn of(module: &Module<'c>, function: Value<'c>) -> Result<Self, Obstacle> {
        let (mut bytes, mut interleaved) = (0, HashMap::new());
        for local in function
            .instructions()
            .into_iter()
            .filter(|one| one.is(Opcode::Alloca))
        {
            if local.block() != function.blocks()[0] || local.operand(0).as_unsigned() != Some(1) {
                return Err("the size of one of its locals is only known at run time".into());
            }
            bytes += padded_size(module, local);
            let pointers = pointers_into(local);
            if can_interleave(module, local, &pointers) {
                interleaved.extend(pointers.into_iter().map(|pointer| (pointer, local)));
            }
        }
        Ok(Private { bytes, interleaved })
    }

    /// The interleaved array that a pointer leads into.
    pub fn array_of(&self, pointer: Value<'c>) -> Option<Value<'c>> {
        self.interleaved.get(&pointer).copied()
    }
}

/// The distance between the lanes' copies of a local that is not interleaved.
pub fn padded_size<'c>(module: &Module<'c>, local: Value<'c>) -> u64 {
    module
        .size_of(local.allocated_type())
        .max(1)
        .next_multiple_of(local.alignment().into())
}

/// The type that a load or a store moves.
pub fn accessed_type(access: Value) -> Type {
    if access.is(Opcode::Store) {
        access.operand(0).ty()
    } else {
        access.ty()
    }
}

/// Whether it is a load or a store that is neither atomic nor volatile.
pub fn is_plain_access(instruction: Value) -> bool {
    matches!(instruction.opcode(), Some(Opcode::Load | Opcode::Store))
        && instruction.ordering().is_none()
        && !instruction.is_volatile()
}

/// The size of the smallest load or store of a local.
pub fn narrowest_access<'c>(module: &Module<'c>, local: Value<'c>) -> Option<u64> {
    let accesses = pointers_into(local)
        .into_iter()
        .flat_map(Value::users)
        .filter(|&user| is_plain_access(user));
    accesses
        .map(|access| module.access_size_of(accessed_type(access)))
        .filter(|size| size.is_power_of_two())
        .min()
}

fn pointers_into(local: Value) -> HashSet<Value> {
    fn derived(pointer: Value) -> Vec<Value> {
        let mut users = pointer.users();
        users.retain(|user| {
            matches!(
                user.opcode(),
                Some(Opcode::GetElementPtr | Opcode::Phi | Opcode::Select)
            )
        });
        users
    }
    postorder(local, derived).into_iter().collect()
}

fn can_interleave<'c>(
    module: &Module<'c>,
    local: Value<'c>,
    pointers: &HashSet<Value<'c>>,
) -> bool {
    let element = narrowest_access(module, local);
    let mut users = pointers.iter().flat_map(|pointer| pointer.users());
    users.all(|user| match user.opcode() {
        Some(Opcode::GetElementPtr | Opcode::Phi | Opcode::Select | Opcode::ICmp) => user
            .operands()
            .iter()
            .all(|operand| !operand.ty().is_pointer() || pointers.contains(operand)),
        // Aligned accesses of one size never overlap in part.
        _ if is_plain_access(user) => {
            let (size, escapes) = (
                module.access_size_of(accessed_type(user)),
                user.is(Opcode::Store) && pointers.contains(&user.operand(0)),
            );
            !escapes
                && Some(size) == element
                && u64::from(user.alignment().min(local.alignment())) >= size
        }
        _ => false,
    })
}
