//! Takes out what `-Cinstrument-coverage` and `-Cprofile-generate` have added. Only the host's code counts its runs.

use outrigger_llvm::{Kind, Module, Opcode, Value};

use crate::analysis::derived::roots;
use crate::ir::edit;

/// How the sections of LLVM's counters, and of its records of them, start.
const SECTION: &str = "__llvm_prf_";
/// These take a value and a function's record, and have no result.
const HOOKS: [&str; 2] = [
    "__llvm_profile_instrument_target",
    "__llvm_profile_instrument_memop",
];

pub fn is_record(global: Value) -> bool {
    global.kind() == Kind::Variable && global.section().starts_with(SECTION)
}

/// What stands for a [record](is_record) until it is [removed](remove). It refers to nothing.
pub fn stand_in<'c>(module: &Module<'c>, record: Value<'c>) -> Value<'c> {
    let variable = module.add_variable("record", record.contents_type(), 0);
    variable.set_section(SECTION);
    variable
}

pub fn remove(module: &Module) {
    let records: Vec<_> = module
        .variables()
        .into_iter()
        .filter(|&one| is_record(one))
        .collect();
    if records.is_empty() {
        return;
    }
    for hook in HOOKS.into_iter().filter_map(|name| module.global(name)) {
        hook.calls().into_iter().for_each(Value::erase);
        hook.erase();
    }
    for access in module.instructions() {
        if access
            .accessed_address()
            .is_some_and(|address| roots(address).into_iter().all(is_record))
        {
            match access.is(Opcode::Store) {
                true => access.erase(),
                false => access.replace(access.ty().zero()),
            }
        }
    }
    // LLVM may have merged a counter's store with one of the program's, behind a choice between their addresses.
    for record in records {
        edit::replace_global(module, record, |builder| {
            builder.alloca(record.contents_type())
        });
        record.erase();
    }
}
