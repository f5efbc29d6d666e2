//! Where a pointer comes from.

use std::collections::HashSet;

use outrigger_llvm::{Kind, Module, Opcode, TypeKind, Value};

use crate::ir::markers::Marker;
use crate::ir::names;

/// Memory that an instruction reads or writes.
pub struct Access<'c> {
    pub address: Value<'c>,
    pub is_write: bool,
}

/// Any that it writes comes first.
pub fn accesses(instruction: Value) -> Vec<Access> {
    let name = names::intrinsic(instruction).unwrap_or_default();
    let addresses = match name.split('.').next() {
        Some("memcpy" | "memmove") => instruction.arguments()[..2].into(),
        _ if Marker::of(instruction) == Some(Marker::CopyChunk) => {
            instruction.arguments()[..2].into()
        }
        Some("memset") => vec![instruction.operand(0)],
        _ => Vec::from_iter(instruction.accessed_address()),
    };
    let access = |(index, address)| Access {
        address,
        is_write: index == 0 && !instruction.is(Opcode::Load),
    };
    addresses.into_iter().enumerate().map(access).collect()
}

/// A pointer as a base and a constant number of bytes from it.
pub fn split<'c>(module: &Module<'c>, pointer: Value<'c>) -> (Value<'c>, i64) {
    match constant_step(module, pointer) {
        Some(step) => {
            let (base, offset) = split(module, pointer.operand(0));
            (base, offset.wrapping_add(step))
        }
        None => (pointer, 0),
    }
}

/// The pointer that another is at any distance from.
pub fn origin(mut pointer: Value) -> Value {
    while pointer.is(Opcode::GetElementPtr) || pointer.is(Opcode::AddrSpaceCast) {
        pointer = pointer.operand(0);
    }
    pointer
}

/// The bytes that a `getelementptr` with constant indices adds.
pub fn constant_step<'c>(module: &Module<'c>, pointer: Value<'c>) -> Option<i64> {
    if !pointer.is(Opcode::GetElementPtr) {
        return None;
    }
    let (mut ty, mut offset) = (pointer.indexed_type().array(0), 0i64);
    for index in &pointer.operands()[1..] {
        let index = index.as_signed()?;
        let step;
        (step, ty) = match ty.kind() {
            TypeKind::Struct => (
                module.offset_of(ty, index as usize) as i64,
                ty.fields()[index as usize],
            ),
            _ => (
                index.wrapping_mul(module.size_of(ty.item()) as i64),
                ty.item(),
            ),
        };
        offset = offset.wrapping_add(step);
    }
    Some(offset)
}

/// The loads at constant distances from a pointer, with those distances.
pub fn loads_from<'c>(module: &Module<'c>, pointer: Value<'c>) -> Vec<(i64, Value<'c>)> {
    let mut loads = Vec::new();
    for user in pointer.users() {
        if user.is(Opcode::Load) {
            loads.push((0, user));
        } else if let Some(step) = constant_step(module, user) {
            loads.extend(
                loads_from(module, user)
                    .into_iter()
                    .map(|(offset, load)| (offset.wrapping_add(step), load)),
            );
        }
    }
    loads
}

/// The values that an address may be at some distance from.
pub fn roots(address: Value) -> HashSet<Value> {
    let (mut pending, mut seen, mut roots) = (vec![address], HashSet::new(), HashSet::new());
    while let Some(value) = pending.pop() {
        if seen.insert(value) {
            let sources = sources(value);
            roots.extend(sources.is_empty().then_some(value));
            pending.extend(sources);
        }
    }
    roots
}

/// The operands that an address is made from, if it is.
pub fn sources(value: Value) -> Vec<Value> {
    use Opcode::*;
    match value.opcode() {
        Some(GetElementPtr | PtrToInt | PtrToAddr | IntToPtr | Freeze) => vec![value.operand(0)],
        Some(Add) if value.operand(1).kind() == Kind::Integer => vec![value.operand(0)],
        Some(Xor | Trunc) if value.is_constant() => vec![value.operand(0)],
        Some(Select) => value.operands()[1..].into(),
        Some(Phi) => value.operands(),
        _ => Vec::new(),
    }
}

/// Whether an address gets to where [`roots`] cannot follow it.
pub fn escapes(copy: Value) -> bool {
    let (mut pending, mut seen) = (vec![copy], HashSet::new());
    while let Some(address) = pending.pop() {
        for user in address.users() {
            let only_looks = [Opcode::Load, Opcode::ICmp, Opcode::Sub]
                .into_iter()
                .any(|one| user.is(one));
            if sources(user).contains(&address) {
                pending.extend(seen.insert(user).then_some(user));
            } else if !only_looks && names::intrinsic(user).is_none() {
                return true;
            }
        }
    }
    false
}
