//! AMD's code objects, whose MessagePack note describes each kernel, and the assembly text they are made from.

use serde::Deserialize;

use super::Contents;
use crate::bytes::text;
use crate::elf::Elf;
use crate::error::{Error, Result};
use crate::read::Kernel;

const METADATA_NOTE: u32 = 32;
/// The type of a kernel's symbol before version 3 of the code object.
const OLD_KERNEL_SYMBOL: u8 = 10;

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.target")]
    target: Option<String>,
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelMetadata>,
}

#[derive(Deserialize)]
struct KernelMetadata {
    #[serde(rename = ".symbol")]
    symbol: String,
    #[serde(rename = ".vgpr_count")]
    registers: Option<u64>,
    #[serde(rename = ".group_segment_fixed_size")]
    shared_bytes: Option<u64>,
    #[serde(rename = ".args", default)]
    parameters: Vec<ParameterMetadata>,
}

#[derive(Deserialize)]
struct ParameterMetadata {
    #[serde(rename = ".size")]
    size: u64,
    #[serde(rename = ".value_kind")]
    kind: String,
}

pub(super) fn read_code_object(data: &[u8]) -> Result<Contents> {
    let elf = Elf::parse(data)?;
    let mut arch = None;
    let mut kernels = Vec::new();
    for section in elf.note_sections() {
        for note in section
            .notes()
            .filter(|note| note.owner == b"AMDGPU" && note.kind == METADATA_NOTE)
        {
            let mut decoder = rmp_serde::Deserializer::from_read_ref(note.data);
            decoder.set_max_depth(32);
            let metadata = Metadata::deserialize(&mut decoder).map_err(|error| {
                Error::new(
                    section.offset,
                    format_args!("the code object's metadata is corrupt: {error}"),
                )
            })?;
            arch = arch.or(metadata.target.as_deref().and_then(processor));
            kernels.extend(metadata.kernels.into_iter().map(|kernel| {
                Kernel {
                    name: kernel
                        .symbol
                        .strip_suffix(".kd")
                        .unwrap_or(&kernel.symbol)
                        .to_owned(),
                    registers: kernel.registers,
                    shared_bytes: kernel.shared_bytes,
                    parameter_sizes: kernel
                        .parameters
                        .iter()
                        .filter(|one| !one.kind.starts_with("hidden_"))
                        .map(|one| one.size)
                        .collect(),
                }
            }));
        }
    }
    if kernels.is_empty() {
        for symbol in elf.symbols() {
            let name = elf.symbol_name(&symbol)?;
            kernels.extend(
                name.strip_suffix(b".kd")
                    .or((symbol.kind == OLD_KERNEL_SYMBOL).then_some(name))
                    .map(Kernel::named),
            );
        }
    }
    Ok(Contents::new(
        "hsaco",
        arch.or_else(|| machine(elf.flags)),
        kernels,
    ))
}

pub(super) fn read_assembly(data: &[u8]) -> Result<Contents> {
    let mut arch = None;
    let mut kernels = Vec::new();
    let mut open: Option<Kernel> = None;
    for line in data.split(|&byte| byte == b'\n') {
        let mut words = line
            .split(u8::is_ascii_whitespace)
            .filter(|word| !word.is_empty());
        let (directive, operand) = (
            words.next().unwrap_or_default(),
            words.next().unwrap_or_default(),
        );
        // It may be an expression that only the assembler can work out.
        let number = || text(operand).parse().ok();
        match (directive, &mut open) {
            (b".amdgcn_target", _) => arch = processor(text(operand).trim_matches('"')),
            (b".amdhsa_kernel", _) => open = Some(Kernel::named(operand)),
            (b".amdhsa_next_free_vgpr", Some(kernel)) => kernel.registers = number(),
            (b".amdhsa_group_segment_fixed_size", Some(kernel)) => kernel.shared_bytes = number(),
            (b".end_amdhsa_kernel", _) => kernels.extend(open.take()),
            _ => {}
        }
    }
    match open {
        Some(_) => Err(Error::new(
            data.len(),
            "the assembly is cut short inside a kernel's descriptor",
        )),
        None => Ok(Contents::new("amdgcn-asm", arch, kernels)),
    }
}

/// `gfx90a:xnack+` from `amdgcn-amd-amdhsa--gfx90a:xnack+`.
fn processor(target: &str) -> Option<String> {
    target.find("gfx").map(|at| target[at..].to_owned())
}

/// The processor in the ELF header, for code objects whose metadata names none.
fn machine(flags: u32) -> Option<String> {
    const FROM_0X20: &str = "600 601 700 701 702 703 704 - 801 802 803 810 900 902 904 906 \
        908 909 90c 1010 1011 1012 1030 1031 1032 1033 602 705 805 1035 1034 90a \
        940 1100 1013 1150 1103 1036 1101 1102 1200 1250 1151 941 942 - 1201 950 \
        - 9-generic 10-1-generic 10-3-generic 11-generic 1152 - - 1153 12-generic 1251 - - - - 9-4-generic";
    let name = FROM_0X20
        .split(' ')
        .nth((flags as usize & 0xff).checked_sub(0x20)?)?;
    (name != "-").then(|| format!("gfx{name}"))
}
