//! The threads and the memory of a launch whose items are blocks.

use outrigger_abi::kernel::{Parameter, Tile};
use outrigger_abi::manifest::{Kernel, Target};

use crate::Limits;

/// Sets the arguments that say where each array lies and what room it has, and gives the threads and the bytes of a
/// block. Both are 0 for a loop without threads.
pub fn prepare(
    kernel: &Kernel,
    target: Target,
    limits: &Limits,
    arguments: &mut [u64],
    whole: &Tile,
) -> Result<(u32, u32), String> {
    let Some(blocks) = kernel.blocks_on(target) else {
        return Ok((0, 0));
    };
    let measures = blocks.measure(arguments, whole);
    let (needed, limit) = (measures.bytes, limits.shared_memory);
    if needed > limit.into() {
        return Err(format!(
            "a block may need {needed} bytes of shared memory, and the device has {limit}; use smaller tiles or arrays"
        ));
    }
    for (position, parameter) in kernel.parameters.iter().enumerate() {
        arguments[position] = match *parameter {
            Parameter::Array(index) => measures.offsets[index],
            Parameter::Room(extent) => measures.greatest[extent.index()],
            _ => continue,
        };
    }
    Ok((measures.threads, needed as u32))
}
