//! Turns a [bound](outrigger_ir::bind) kernel into what a driver compiles. Internal to Outrigger.
//!
//! The back ends only translate: all lowering has been done by the time a kernel is IR. Each takes the kernel's
//! [`bindings`] in order, and then one block of [`arguments`](Kernel::arguments).

#[cfg(feature = "naga")]
pub mod naga;
pub mod opencl;

use outrigger_ir::{Kernel, Memory, Usage};

/// What is only known of a kernel's groups at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// Its threads on each axis.
    pub size: [u32; 3],
    /// The bytes of its shared memory.
    pub shared_bytes: u32,
}

/// The buffers that a kernel touches, each with its number.
pub fn bindings(kernel: &Kernel) -> Vec<(u32, Usage)> {
    let buffer = |(memory, usage)| {
        if let Memory::Buffer(number) = memory {
            Some((number, usage))
        } else {
            None
        }
    };
    kernel.usage().into_iter().filter_map(buffer).collect()
}
