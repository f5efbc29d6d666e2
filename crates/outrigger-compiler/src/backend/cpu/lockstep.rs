//! Keeps the parts of a gang in step through long stretches of float arithmetic.
//!
//! LLVM finishes one part before it starts the next: its scheduler when registers run short, and its sinking when each
//! part has a store of its own. Each then waits on its own chain of results, which costs far more than spills would.
//! Neither can be turned off for one target, but both keep empty pieces of assembly in order, and so what they read.

use outrigger_llvm::{Builder, Module, Opcode, Value};

use super::isa::Isa;

/// A processor looks far enough ahead to overlap the parts of a block with fewer sums.
const FEWEST_SUMS: usize = 48;
/// With more loads, as in a stencil, and few registers, the scheduler must be free to put each beside its use.
const SUMS_PER_LOAD: usize = 3;

pub fn keep(module: &Module, isa: &Isa) {
    // Products are left free, so that they can still be fused.
    let is_sum = |one: Value| {
        matches!(one.opcode(), Some(Opcode::FAdd | Opcode::FSub))
            && module.size_of(one.ty()) * 8 == u64::from(isa.register_bits)
    };
    let are_parts = |one: &Value, next: &Value| {
        is_sum(*one) && is_sum(*next) && one.location() == next.location()
    };
    for block in module.functions().into_iter().flat_map(Value::blocks) {
        let instructions = block.instructions();
        let steps = instructions
            .chunk_by(are_parts)
            .filter(|parts| parts.len() > 1);
        let sums: Vec<_> = steps.flatten().collect();
        let loads = instructions
            .iter()
            .filter(|one| one.is(Opcode::Load))
            .count();
        let has_room = isa.can_keep_taps() || sums.len() >= loads * SUMS_PER_LOAD;
        if sums.len() >= FEWEST_SUMS && has_room {
            for &sum in sums {
                Builder::after(sum).read_in_register(sum, isa.register_class);
            }
        }
    }
}
