//! Tells formats apart by their first bytes.

use memchr::memmem;

use super::containers::{bundle, text_bundle};
use super::images::{llvm, spirv, structured};
use crate::cuda::ptx;
use crate::elf;
use crate::{fatbin, offload};

/// How much of a text file is searched for the lines that identify it.
const TEXT_HEAD: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Fatbin,
    Bundle,
    CompressedBundle,
    TextBundle,
    Offload,
    Zstd,
    Archive,
    Universal,
    /// An object, library or executable for a CPU, with the name of its format.
    Native(&'static str),
    Assembly,
    Cubin,
    Hsaco,
    Zebin,
    /// The outputs of ocloc and opencl-aot that have a private ELF type.
    IntelElf,
    Spirv,
    Structured,
    DirectX,
    Bitcode,
    LlvmText,
    Ptx,
    AmdAssembly,
    Unknown,
}

impl Format {
    pub fn of(data: &[u8]) -> Self {
        Self::by_magic(data)
            .or_else(|| Self::of_text(data))
            .unwrap_or(Self::Unknown)
    }

    pub fn by_magic(data: &[u8]) -> Option<Self> {
        let magics: [(&[u8], Self); 13] = [
            (&fatbin::MAGIC, Self::Fatbin),
            (bundle::MAGIC, Self::Bundle),
            (bundle::COMPRESSED_MAGIC, Self::CompressedBundle),
            (&offload::MAGIC, Self::Offload),
            (b"\x28\xb5\x2f\xfd", Self::Zstd),
            (b"!<arch>\n", Self::Archive),
            (b"!<thin>\n", Self::Archive),
            (&spirv::MAGIC.to_le_bytes(), Self::Spirv),
            (&spirv::MAGIC.to_be_bytes(), Self::Spirv),
            (structured::MAGIC, Self::Structured),
            (b"DXBC", Self::DirectX),
            (llvm::MAGIC, Self::Bitcode),
            (llvm::WRAPPER_MAGIC, Self::Bitcode),
        ];
        if let Some(&(_, format)) = magics.iter().find(|(magic, _)| data.starts_with(magic)) {
            return Some(format);
        }
        if data.starts_with(elf::MAGIC) {
            // The type, then the machine.
            return Some(match data.get(16..20) {
                Some([_, _, 190, 0]) => Self::Cubin,
                Some([_, _, 224, 0]) => Self::Hsaco,
                Some([_, _, 205, 0] | [0x11..=0x13, 0xff, _, _]) => Self::Zebin,
                Some([1..=5, 0xff, _, _]) => Self::IntelElf,
                _ => Self::Native("elf"),
            });
        }
        use object::FileKind as Kind;
        match Kind::parse(data) {
            Ok(Kind::Coff | Kind::CoffBig) => Some(Self::Native("coff")),
            Ok(Kind::MachO32 | Kind::MachO64) => Some(Self::Native("macho")),
            Ok(Kind::MachOFat32 | Kind::MachOFat64) => Some(Self::Universal),
            _ if data.starts_with(b"MZ") => Some(Self::Native("pe")),
            _ => None,
        }
    }

    fn of_text(data: &[u8]) -> Option<Self> {
        let head = &data[..data.len().min(TEXT_HEAD)];
        if text_bundle::starts(head) {
            return Some(Self::TextBundle);
        }
        let head = &head[..memchr::memchr(0, head).unwrap_or(head.len())];
        if ptx::starts(head) {
            return Some(Self::Ptx);
        }
        let mut format = None;
        for line in head
            .split(|&byte| byte == b'\n')
            .map(<[u8]>::trim_ascii_start)
        {
            let starts = |prefixes: &[&str]| {
                prefixes
                    .iter()
                    .any(|prefix| line.starts_with(prefix.as_bytes()))
            };
            if starts(&["target triple = ", "target datalayout = ", "; ModuleID = "]) {
                return Some(Self::LlvmText);
            }
            if starts(&[".amdgcn_target"]) {
                return Some(Self::AmdAssembly);
            }
            let word = line
                .split(u8::is_ascii_whitespace)
                .next()
                .unwrap_or_default();
            if matches!(
                word,
                b".text" | b".section" | b".globl" | b".global" | b".file"
            ) {
                format = Some(Self::Assembly);
            }
        }
        // A bundle whose first marker is damaged, or follows other text, still has entries to offer.
        let has_marker = || memmem::find(head, text_bundle::START).is_some();
        format.map(|format| {
            if has_marker() {
                Self::TextBundle
            } else {
                format
            }
        })
    }
}
