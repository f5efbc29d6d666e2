//! A bound on a kernel's stack. A gang has the locals of all its items at once, and may need more than a thread has.

use std::collections::HashMap;

use outrigger_llvm::{Module, Opcode, Value};

use crate::analysis::calls::{callees, is_address_taken};
use crate::analysis::flow::postorder;
use crate::ir::edit;

/// A recursive function counts once, and so does each that may be called through a pointer.
pub fn needed<'c>(module: &Module<'c>, entry: Value<'c>) -> u64 {
    let deepest = |root| {
        let mut depths = HashMap::new();
        for function in postorder(root, callees) {
            let below = callees(function)
                .into_iter()
                .filter_map(|callee| depths.get(&callee).copied());
            depths.insert(
                function,
                frame(module, function).saturating_add(below.max().unwrap_or(0)),
            );
        }
        depths[&root]
    };
    let mut roots = module.functions();
    roots.retain(|&one| one == entry || (!one.is_declaration() && is_address_taken(one)));
    roots.into_iter().map(deepest).fold(0, u64::saturating_add)
}

/// Its locals, and a slot for each value, as if all were spilled.
fn frame<'c>(module: &Module<'c>, function: Value<'c>) -> u64 {
    let bytes = |value: Value<'c>| match value.is(Opcode::Alloca) {
        true => {
            let count = value.operand(0).as_unsigned().unwrap_or(1);
            let size = module.size_of(value.allocated_type()).saturating_mul(count);
            size.saturating_add(value.alignment().into())
        }
        false => module.size_of(value.ty()).max(8),
    };
    let values = function
        .instructions()
        .into_iter()
        .filter(|&one| edit::is_value(one));
    values.map(bytes).fold(0, u64::saturating_add)
}
