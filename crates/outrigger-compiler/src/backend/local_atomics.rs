//! Makes atomics work on a thread's own stack, which a GPU's atomic instructions cannot reach.
//!
//! No other thread can reach it either, so ordinary accesses do. Where a pointer may lead to both kinds of memory, the
//! kernel asks which it is.

use outrigger_llvm::{Builder, Kind, Module, Opcode, Value};

use crate::analysis::calls::is_address_taken;
use crate::analysis::derived;
use crate::analysis::flow::postorder;
use crate::ir::edit;
use crate::ir::markers::Marker;
use crate::report::Error;

/// `is_local` is the target's intrinsic for that question.
pub fn lower(module: &Module, is_local: &str) -> Result<(), Error> {
    let mut atomics = module.instructions();
    atomics
        .retain(|one| one.ordering().is_some() && one.accessed_address().is_some_and(may_be_local));
    for atomic in atomics {
        let (address, builder) = (atomic.accessed_address(), Builder::before(atomic));
        let address = address.expect("it is an access");
        let ordinary = ordinary_twin(module, atomic)?;
        if derived::roots(address)
            .iter()
            .all(|root| root.is(Opcode::Alloca))
        {
            atomic.replace(builder.call(ordinary, &atomic.operands()));
            continue;
        }
        let (rest, after) = (atomic.block(), atomic.next().expect("a terminator follows"));
        let fork = rest.split_before(atomic);
        let shared = rest.split_before(after);
        let local = rest.function().add_block("local");
        fork.terminator().erase();
        builder.move_to(fork);
        let question = builder.call(module.intrinsic(is_local, &[]), &[address]);
        builder.branch_if(question, local, shared);
        builder.move_to(local);
        let result = builder.call(ordinary, &atomic.operands());
        builder.branch(rest);
        if edit::is_value(atomic) {
            let either = Builder::before(after).phi(atomic.ty());
            atomic.replace_uses(either);
            either.add_incoming(atomic, shared);
            either.add_incoming(result, local);
        }
    }
    Ok(())
}

/// Only a kernel's arguments, its variables, shared memory, and the pointers that lie in those are known not to be. No
/// address of a thread's local gets there, since they all outlive it.
fn may_be_local(pointer: Value) -> bool {
    let origins = postorder(pointer, |value| sources(value).unwrap_or_default());
    origins.into_iter().any(|value| sources(value).is_none())
}

/// What a pointer is an offset from, is passed from or is loaded through, if that is known and is no local.
fn sources(pointer: Value) -> Option<Vec<Value>> {
    let roots = derived::roots(pointer);
    if roots != [pointer] {
        return Some(roots);
    }
    match pointer.kind() {
        Kind::Parameter => {
            let function = pointer.owner();
            let index = function
                .parameters()
                .iter()
                .position(|&one| one == pointer)?;
            let passed = function.calls().into_iter().map(|call| call.operand(index));
            (!is_address_taken(function)).then(|| passed.collect())
        }
        _ if pointer.is_constant() || Marker::of(pointer) == Some(Marker::Shared) => {
            Some(Vec::new())
        }
        _ => pointer.is(Opcode::Load).then(|| vec![pointer.operand(0)]),
    }
}

/// A function that does with an atomic's operands what it does, but not atomically.
fn ordinary_twin<'c>(module: &Module<'c>, atomic: Value<'c>) -> Result<Value<'c>, Error> {
    let parameters = Vec::from_iter(atomic.operands().into_iter().map(Value::ty));
    let twin = edit::new_function(module, "ordinary", atomic.ty().function(&parameters));
    let builder = Builder::at_end(twin.add_block(""));
    let copy = builder.copy(atomic);
    copy.set_location(None);
    for (index, parameter) in twin.parameters().into_iter().enumerate() {
        copy.set_operand(index, parameter);
    }
    builder.ret(edit::is_value(copy).then_some(copy));
    module.run_passes_on(twin, "lower-atomic")?;
    edit::mark_inline(twin);
    Ok(twin)
}
