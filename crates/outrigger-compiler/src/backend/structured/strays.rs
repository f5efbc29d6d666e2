//! Stops an access through an address that is not the device's, such as a host pointer that was captured as a `usize`.
//!
//! No hardware would notice it: it has no allocation, and would read a zero or another buffer.

use std::collections::HashSet;

use outrigger_abi::fault::STRAY_ADDRESS;
use outrigger_ir::address::{self, LOWEST};
use outrigger_llvm::{Block, Builder, Kind, Module, Opcode, Predicate, Value};

use super::intrinsics::uses_groups;
use super::origins::{Origin, Origins, addresses};
use crate::analysis::address::origin;
use crate::analysis::flow::reverse_postorder;
use crate::ir::edit;

pub fn guard<'c>(module: &Module<'c>, variant: Value<'c>) {
    let blocks = reverse_postorder(variant, Block::successors);
    let blocks = Vec::from_iter(blocks.into_iter().map(Block::instructions));
    let origins = Origins::find(variant, &blocks.concat());
    // The threads of a group must all reach its barriers, so they only leave the access out.
    let may_leave = !uses_groups(module);
    let mut guards = Vec::new();
    for block in blocks {
        let mut checked = HashSet::new();
        for access in block {
            for address in addresses(access) {
                let has_memory = origins.of(address).any(|one| one != Origin::Number);
                if has_memory && origins.of(address).all(|one| one != Origin::Number) {
                    continue;
                }
                let base = Some(origin(address)).filter(|base| base.kind() != Kind::Zero);
                let is_certain = may_leave && access.accessed_address().is_some();
                if !is_certain || checked.insert(base.unwrap_or(address)) {
                    guards.push((access, is_stray(module, access, address, has_memory)));
                }
            }
        }
    }
    let (parameters, context) = (variant.parameters(), module.context());
    let record = parameters[parameters.len() - 4];
    for (access, is_stray) in guards {
        let (own, stray) = (access.block(), variant.add_block("stray"));
        let jump = own.split_before(access).terminator();
        let builder = Builder::before(jump);
        builder.branch_if(is_stray, stray, own);
        jump.erase();
        builder.move_to(stray);
        let flag = builder.offset(record, STRAY_ADDRESS as u64);
        builder.store(context.integer(32).constant(1), flag);
        if may_leave {
            builder.ret(Some(context.integer(1).constant(1)));
            continue;
        }
        let next = access.next().expect("an access ends no block");
        let alone = own.split_before(next);
        builder.branch(own);
        if edit::is_value(access) {
            let result = Builder::before(next).phi(access.ty());
            access.replace_uses(result);
            result.add_incoming(access, alone);
            result.add_incoming(access.ty().zero(), stray);
        }
    }
}

fn is_stray<'c>(
    module: &Module<'c>,
    access: Value<'c>,
    address: Value<'c>,
    has_memory: bool,
) -> Value<'c> {
    let (builder, word) = (Builder::before(access), module.context().integer(64));
    let number = builder.cast(Opcode::PtrToInt, address, word);
    let is_stray = match has_memory {
        true => builder.compare(
            Predicate::Ult,
            number,
            word.constant(address::join(LOWEST, 0)),
        ),
        false => module.context().integer(1).constant(1),
    };
    if access.accessed_address().is_some() {
        return is_stray;
    }
    // A copy of no bytes may have any address.
    let length = access.operand(2);
    let has_bytes = builder.compare(Predicate::Ne, length, length.ty().zero());
    builder.binary(Opcode::And, is_stray, has_bytes)
}
