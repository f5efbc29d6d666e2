//! Keeps the parts of a gang in step through long stretches of float arithmetic.
//!
//! When registers run short, LLVM's scheduler finishes one part before it starts the next. Each then waits on its own
//! chain of results, which costs far more than the spills would. The scheduler cannot be turned off for one target, but
//! it keeps empty pieces of assembly in order, and so the values that they read.

use outrigger_llvm::{Builder, Module, Opcode, Value};

use super::isa::Isa;

/// A processor looks far enough ahead to overlap the parts of a block with fewer sums.
const FEWEST_SUMS: usize = 48;
/// With more loads, as in a stencil, the scheduler must be free to put each beside its use.
const SUMS_PER_LOAD: usize = 3;

pub fn keep(module: &Module, isa: &Isa) {
    let Some(constraint) = isa.scarce_registers else {
        return;
    };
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
        if sums.len() >= FEWEST_SUMS.max(loads * SUMS_PER_LOAD) {
            for &sum in sums {
                Builder::after(sum).read_in_register(sum, constraint);
            }
        }
    }
}
