//! NVIDIA's machine code: an ELF file with a text section for each kernel, and attributes in `.nv.info`.

use std::collections::HashMap;

use object::elf::STT_FUNC;

use super::Contents;
use crate::bytes::Fields;
use crate::error::Result;
use crate::read::Kernel;
use crate::read::elf::Elf;

/// In a symbol's `st_other`.
const IS_ENTRY: u8 = 0x10;
/// In `.nv.info`: a symbol's index and its count.
const REGISTER_COUNT: u8 = 0x2f;
/// In `.nv.compat`.
const ARCH_SPECIFIC: u8 = 9;

pub(in crate::read) fn read(data: &[u8]) -> Result<Contents> {
    let elf = Elf::parse(data)?;
    let registers: HashMap<usize, u64> = attributes(&elf, ".nv.info")
        .filter(|&(attribute, _)| attribute == REGISTER_COUNT)
        .filter_map(|(_, value)| {
            let value = Fields::new(value, 0, "an attribute");
            Some((value.u32(0).ok()? as usize, value.u32(4).ok()?.into()))
        })
        .collect();
    // Each points at its kernel's text section.
    let shared = elf
        .sections
        .iter()
        .filter(|section| section.name_starts_with(".nv.shared."));
    let shared: HashMap<usize, u64> = shared
        .map(|section| (section.info as usize, section.size))
        .collect();

    let mut kernels = Vec::new();
    for symbol in elf
        .symbols()
        .iter()
        .filter(|symbol| symbol.kind == STT_FUNC && symbol.other & IS_ENTRY != 0)
    {
        let in_header = || {
            elf.sections
                .get(symbol.section)
                .map(|text| u64::from(text.info >> 24))
                .filter(|&count| count > 0)
        };
        kernels.push(Kernel {
            registers: registers.get(&symbol.index).copied().or_else(in_header),
            shared_bytes: Some(shared.get(&symbol.section).copied().unwrap_or(0)),
            ..Kernel::named(elf.symbol_name(symbol)?)
        });
    }
    Ok(Contents::new("cubin", Some(arch(&elf)), kernels))
}

fn arch(elf: &Elf) -> String {
    let (sm, flag) = if elf.abi_version < 8 {
        (elf.flags & 0xff, 0x800)
    } else {
        (elf.flags >> 8 & 0xff, 0x8)
    };
    let arch = format!("sm_{sm}");
    if elf.flags & flag != 0
        || attributes(elf, ".nv.compat")
            .any(|(attribute, value)| attribute == ARCH_SPECIFIC && value.first() == Some(&1))
    {
        return arch + "a";
    }
    // Only the record of the assembler's options tells code for a family from code for its first member.
    let family = format!("{arch}f");
    let options = elf
        .section(".note.nv.tkinfo")
        .map_or(&[][..], |section| section.data);
    if memchr::memmem::find(options, family.as_bytes()).is_some() {
        family
    } else {
        arch
    }
}

/// Each record has a format, an attribute, and two bytes: the value, or in format 4 the length of the value.
fn attributes<'a>(elf: &Elf<'a>, section: &str) -> impl Iterator<Item = (u8, &'a [u8])> + use<'a> {
    let mut rest = elf.section(section).map_or(&[][..], |section| section.data);
    std::iter::from_fn(move || {
        let (header, after) = rest.split_first_chunk::<4>()?;
        let value;
        (value, rest) = match *header {
            [4, _, low, high] => after.split_at_checked(u16::from_le_bytes([low, high]).into())?,
            _ => (&header[2..], after),
        };
        Some((header[1], value))
    })
}
