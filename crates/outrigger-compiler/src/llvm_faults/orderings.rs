//! Gives read-modify-write atomics their orderings by fences. LLVM 22 writes a bare `atom` whatever the ordering is.

use outrigger_llvm::{Builder, Module, Opcode, Ordering};

pub fn add_fences(module: &Module) {
    for instruction in module.instructions() {
        // LLVM has no PTX for the scope of `compiler_fence`.
        if instruction.is_compiler_fence() {
            instruction.set_scope(super::NVPTX_SCOPE);
        }
        let is_update = instruction.is(Opcode::AtomicUpdate);
        let Some(ordering) = instruction.ordering().filter(|_| is_update) else {
            continue;
        };
        let fence = |builder: Builder, ordering| builder.fence(ordering).copy_scope(instruction);
        if ordering.releases() {
            fence(Builder::before(instruction), ordering);
        }
        if ordering.acquires() {
            fence(Builder::after(instruction), Ordering::Acquire);
        }
        instruction.set_ordering(Some(Ordering::Relaxed));
    }
}
