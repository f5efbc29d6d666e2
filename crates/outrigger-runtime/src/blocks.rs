//! The threads and the memory of a launch whose items are blocks.

use std::mem::MaybeUninit;

use outrigger_abi::kernel::{Parameter, Tile};
use outrigger_abi::manifest::{Kernel, Target};

use crate::Limits;
use crate::driver::Dispatch;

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
            Parameter::Room(extent) => blocks.greatest(extent, arguments, whole),
            _ => continue,
        };
    }
    Ok((measures.threads, needed as u32))
}

/// The arrays of the blocks that one of the host's threads runs, one block after another.
pub struct Scratch {
    arguments: Vec<u64>,
    _memory: Box<[MaybeUninit<u8>]>,
}

impl Scratch {
    /// Gives `None` for a loop without threads.
    pub fn new(dispatch: &Dispatch) -> Option<Self> {
        let align = dispatch
            .kernel
            .blocks_on(Target::Cpu)?
            .arrays
            .iter()
            .map(|array| array.align)
            .fold(64, u64::max);
        let mut memory = Box::new_uninit_slice(dispatch.shared_bytes as usize + align as usize);
        let start = (memory.as_mut_ptr().expose_provenance() as u64).next_multiple_of(align);
        let place = |(&argument, parameter): (&u64, &Parameter)| {
            if matches!(parameter, Parameter::Array(_)) {
                start + argument
            } else {
                argument
            }
        };
        Some(Scratch {
            arguments: dispatch
                .arguments
                .iter()
                .zip(&dispatch.kernel.parameters)
                .map(place)
                .collect(),
            _memory: memory,
        })
    }

    /// The kernel's arguments, with the arrays' addresses.
    pub fn arguments(&self) -> &[u64] {
        &self.arguments
    }
}
