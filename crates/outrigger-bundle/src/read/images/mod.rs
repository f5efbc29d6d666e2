//! What each kind of image says of itself: its architecture and its kernels. These readers see only the image's bytes.

mod amd;
pub(super) mod cpu;
mod directx;
mod intel;
pub(super) mod llvm;
mod llvm_text;
pub(super) mod nvidia;
pub(super) mod spirv;
pub(super) mod structured;

use super::Kernel;
use super::format::Format;
use crate::error::Result;

#[derive(Debug)]
pub(super) struct Contents {
    pub kind: &'static str,
    pub arch: Option<String>,
    pub triple: Option<String>,
    /// `None` if the format does not tell.
    pub kernels: Option<Vec<Kernel>>,
}

impl Contents {
    pub fn opaque(kind: &'static str) -> Self {
        Self {
            kind,
            arch: None,
            triple: None,
            kernels: None,
        }
    }

    fn new(kind: &'static str, arch: Option<String>, kernels: Vec<Kernel>) -> Self {
        Self {
            kind,
            arch,
            triple: None,
            kernels: Some(kernels),
        }
    }
}

pub(super) fn read(format: Format, data: &[u8]) -> Result<Contents> {
    match format {
        Format::Cubin => nvidia::read_cubin(data),
        Format::Ptx => nvidia::read_ptx(data),
        Format::Hsaco => amd::read_code_object(data),
        Format::AmdAssembly => amd::read_assembly(data),
        Format::Zebin => intel::read_zebin(data),
        Format::IntelElf => intel::read_opencl_elf(data),
        Format::Spirv => spirv::read(data),
        Format::Structured => Ok(structured::read(data)),
        Format::DirectX => directx::read(data),
        Format::Bitcode => Ok(llvm::Module::parse(data)?.contents(format)),
        Format::LlvmText => Ok(llvm::Module::parse_text(data)?.contents(format)),
        Format::Native(_) => cpu::read(kind(format), data),
        _ => Ok(Contents::opaque(kind(format))),
    }
}

/// The kind of an image, as far as its first bytes show it.
pub(super) fn kind(format: Format) -> &'static str {
    match format {
        Format::Cubin => "cubin",
        Format::Ptx => "ptx",
        Format::Hsaco => "hsaco",
        Format::AmdAssembly => "amdgcn-asm",
        Format::Zebin => "zebin",
        Format::Spirv => "spirv",
        Format::Structured => structured::KIND,
        Format::DirectX => "dxil",
        Format::Bitcode => "llvm-bitcode",
        Format::LlvmText => "llvm-ir-text",
        Format::Assembly => "host-asm",
        Format::Native("elf") => "host-elf",
        Format::Native("coff") => "host-coff",
        Format::Native("pe") => "host-pe",
        Format::Native(_) => "host-macho",
        _ => "unknown",
    }
}
