//! GCC writes an atomic load as a plain one with a fence after it, and an atomic store as a plain one with a fence before.

use crate::program::op::{Instruction, Op, Scope};

/// Gives those accesses the scope that they are meant to have.
pub fn mark_atomics(code: &mut [Instruction]) {
    let is_fence = Vec::from_iter(
        code.iter()
            .map(|instruction| matches!(instruction.op, Op::Fence(..))),
    );
    for (pc, instruction) in code.iter_mut().enumerate() {
        let (access, neighbour) = match &mut instruction.op {
            Op::Load(access, _) => (access, pc + 1),
            Op::Store(access, _) => (access, pc.wrapping_sub(1)),
            _ => continue,
        };
        if is_fence.get(neighbour) == Some(&true) {
            access.scope = Scope::Device;
        }
    }
}
