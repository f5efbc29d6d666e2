//! What a driver's compiler must be told, and what it must be spared.

use std::borrow::Cow;
use std::ffi::CString;

use outrigger_ir::{Kernel, Statement};
use outrigger_shader::{Group, opencl};

use crate::Error;
use crate::driver::portable::run::refuse;

/// The most bytes that a group's threads keep in arrays on a processor, whose driver has a stack of 8 MiB for them.
const MOST_PRIVATE: u64 = 6 << 20;

#[derive(Clone, Copy)]
pub struct Compiler {
    /// The major version of the device's OpenCL.
    pub version: u32,
    pub rounds_division: bool,
    /// See [`opencl::COHERENT`].
    pub is_coherent: bool,
    /// PoCL copies the code after a barrier that not every path meets, once for each edge that leads there. It then
    /// takes a branch between two such edges for one that all threads take alike, and sends all the way of the first.
    /// It also adds such barriers itself, but only to a kernel that has one.
    pub mistakes_barriers: bool,
}

impl Compiler {
    /// From a text such as `OpenCL 3.0 CUDA`.
    pub fn major_version(text: &str) -> u32 {
        let number = text.split([' ', '.']).nth(1);
        number.and_then(|number| number.parse().ok()).unwrap_or(1)
    }

    pub fn options(&self, kernel: &Kernel) -> CString {
        let mut options = String::from("-w");
        if self.rounds_division {
            options += " -cl-fp32-correctly-rounded-divide-sqrt";
        }
        if kernel.has(|statement| *statement == Statement::Fence) {
            if self.version >= 2 {
                options += &format!(" -cl-std=CL{}.0", self.version.min(3));
            }
            if self.is_coherent {
                options += &format!(" -D{}", opencl::COHERENT);
            }
        }
        CString::new(options).unwrap_or_default()
    }

    /// The kernel and the groups to compile in place of these.
    pub fn adapt<'k>(
        &self,
        kernel: &'k Kernel,
        group: Group,
    ) -> Result<(Cow<'k, Kernel>, Group), Error> {
        if !self.mistakes_barriers || !kernel.has(|statement| *statement == Statement::Barrier) {
            return Ok((Cow::Borrowed(kernel), group));
        }
        let threads = group.size[0];
        let own: u64 = kernel.arrays.iter().copied().map(u64::from).sum();
        if own * u64::from(threads) > MOST_PRIVATE {
            return Err(refuse(&format!(
                "a block's {threads} threads have {own} bytes of locals each, and the limit for all is {MOST_PRIVATE}; use smaller tiles"
            )));
        }
        let mut serial = kernel.clone();
        outrigger_ir::serialise(&mut serial, threads);
        let size = [1; 3];
        Ok((Cow::Owned(serial), Group { size, ..group }))
    }
}
