//! PTX and cubins, as the listing shows them.

use super::Contents;
use crate::cuda::cubin::{Cubin, Entry};
use crate::cuda::ptx::Ptx;
use crate::error::Result;
use crate::read::Kernel;

pub(in crate::read) fn read_ptx(data: &[u8]) -> Result<Contents> {
    let Ptx { arch, entries } = Ptx::parse(data)?;
    let kernels = entries.iter().map(|entry| Kernel::named(entry.name));
    Ok(Contents::new("ptx", Some(arch), kernels.collect()))
}

pub(in crate::read) fn read_cubin(data: &[u8]) -> Result<Contents> {
    let cubin = Cubin::parse(data)?;
    let kernel = |entry: Entry| Kernel {
        registers: entry.registers,
        shared_bytes: Some(entry.shared_bytes),
        ..Kernel::named(entry.name)
    };
    let kernels = cubin.entries()?.into_iter().map(kernel).collect();
    Ok(Contents::new("cubin", Some(cubin.arch()), kernels))
}
