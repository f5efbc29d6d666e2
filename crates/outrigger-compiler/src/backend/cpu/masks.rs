//! Keeps masks as wide as the lanes that they select, where they have no registers of their own.
//!
//! LLVM chooses instructions block by block, and would pack a mask at the end of each and unpack it in the next. Its
//! optimiser would undo this pass, which therefore runs last.

use std::collections::HashMap;

use outrigger_llvm::{Builder, Module, Opcode, Predicate, TypeKind, Value};

use super::isa::Isa;

pub fn widen(module: &Module, isa: &Isa) {
    let wide_type = |mask: Value| match mask.ty().kind() {
        TypeKind::Vector(lanes @ 2..)
            if mask.ty().item().integer_bits() == Some(1)
                && lanes.is_power_of_two()
                && lanes * 8 <= isa.register_bits =>
        {
            Some(
                module
                    .context()
                    .integer(isa.register_bits / lanes)
                    .vector(lanes),
            )
        }
        _ => None,
    };
    let is_elsewhere = |mask: Value, user: Value| {
        user.is(Opcode::Phi) || mask.is(Opcode::Phi) || user.block() != mask.block()
    };
    let mut masks: Vec<_> = module
        .instructions()
        .into_iter()
        .filter_map(|one| Some((one, wide_type(one)?, one.users())))
        .collect();
    masks.retain(|(mask, _, users)| users.iter().any(|&user| is_elsewhere(*mask, user)));
    let wide: HashMap<Value, Value> = masks
        .iter()
        .map(|&(mask, ty, _)| match mask.is(Opcode::Phi) {
            true => (mask, Builder::before(mask).phi(ty)),
            false => (mask, Builder::after(mask).cast(Opcode::SExt, mask, ty)),
        })
        .collect();
    for (mask, ty, users) in masks {
        for user in users
            .into_iter()
            .filter(|&user| is_elsewhere(mask, user) && !user.is(Opcode::Phi))
        {
            let narrow = Builder::before(user).compare(Predicate::Slt, wide[&mask], ty.zero());
            user.replace_operand(mask, narrow);
        }
        if mask.is(Opcode::Phi) {
            // A phi needs one value for all the edges from a block.
            let mut sent = HashMap::new();
            for (value, from) in mask.incoming() {
                let extend = || Builder::before(from.terminator()).cast(Opcode::SExt, value, ty);
                wide[&mask].add_incoming(
                    *sent
                        .entry(from)
                        .or_insert_with(|| wide.get(&value).copied().unwrap_or_else(extend)),
                    from,
                );
            }
        }
    }
    wide.into_keys()
        .filter(|mask| mask.is(Opcode::Phi))
        .for_each(Value::erase);
}
