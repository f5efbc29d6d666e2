//! Where a pointer comes from.

use outrigger_llvm::{Module, Opcode, TypeKind, Value};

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
