//! Gives each function a fresh copy of the [variables that only vary hash keys](names::is_scratch). They are thread-locals
//! or racy counters, which would keep an item from making a `HashMap`.

use outrigger_llvm::{Kind, Module};

use crate::ir::{edit, names};

pub fn localise(module: &Module) {
    for variable in module.variables() {
        let Some(first) = variable
            .initialiser()
            .filter(|_| names::is_scratch(variable))
        else {
            continue;
        };
        let users = variable.users().into_iter();
        let calls = users
            .filter(|&user| user.kind() == Kind::Instruction && names::intrinsic(user).is_some());
        calls.for_each(|call| call.replace(variable));
        edit::replace_global(module, variable, |builder| {
            let copy = builder
                .alloca(first.ty())
                .with_alignment(variable.alignment());
            builder.store(first, copy);
            copy
        });
    }
}
