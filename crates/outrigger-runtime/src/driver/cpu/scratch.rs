//! Shared memory on the host's processor.

use std::mem::MaybeUninit;

use outrigger_abi::kernel::Parameter;
use outrigger_abi::manifest::Target;

use crate::driver::Dispatch;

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
