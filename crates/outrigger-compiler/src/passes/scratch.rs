//! Gives each function a fresh copy of the [variables that only vary hash keys](names::is_scratch). They are thread-locals
//! or racy counters, which would keep an item from making a `HashMap`.

use outrigger_llvm::{Builder, Kind, Module, Opcode, Predicate, Value};

use crate::analysis::derived;
use crate::analysis::flow::postorder;
use crate::ir::{edit, names};

/// With MinGW, `std` has no thread-locals of LLVM's kind. A static holds a number, by which it asks Windows for the
/// thread's memory. This gives the keys an ordinary thread-local in place of that memory.
pub fn bypass_windows(module: &Module) {
    let mut functions = module.functions().into_iter();
    let Some(make_keys) = functions.find(|one| names::path(&one.name()) == names::HASH_KEYS) else {
        return;
    };
    let mut holders = module.variables();
    holders.retain(|&one| names::holds_hash_keys(one) && !one.is_thread_local());
    for holder in holders {
        let ty = make_keys.contents_type().result();
        let name = names::own(&holder.name());
        let keys = module.add_variable(&name, ty, 0).with_alignment(8);
        keys.set_initialiser(Some(ty.zero()));
        keys.set_thread_local();
        for access in accesses(holder) {
            // Addresses up to 1 say that the thread has none.
            for test in access.users() {
                if test.predicate() == Some(Predicate::Ugt) {
                    test.replace(test.ty().constant(1));
                }
            }
            let builder = Builder::before(access);
            builder.store(builder.call(make_keys, &[]), keys);
            access.replace(keys);
        }
    }
}

/// The calls that give the thread's memory for such a static. The static then seems to have its number.
fn accesses(holder: Value) -> Vec<Value> {
    let mut found = Vec::new();
    for user in derived::from(holder).into_iter().flat_map(Value::users) {
        if user.is(Opcode::Load) && user.ty().integer_bits() == Some(32) {
            let numbers = postorder(user, |number| {
                let mut users = number.users();
                users.retain(|one| one.is(Opcode::Add) || one.is(Opcode::Phi));
                users
            });
            found.extend(numbers.into_iter().flat_map(Value::users));
            user.replace_uses(user.ty().constant(1));
        } else {
            found.push(user);
        }
    }
    found
        .retain(|one| one.is(Opcode::Call) && one.callee().is_some_and(names::gives_thread_memory));
    found
}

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
