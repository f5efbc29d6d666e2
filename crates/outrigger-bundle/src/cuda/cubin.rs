//! NVIDIA's machine code: an ELF file with a text section for each kernel, and attributes in `.nv.info`.

use std::collections::HashMap;

use object::elf::STT_FUNC;
use outrigger_abi::signature::Declared;

use crate::bytes::Fields;
use crate::elf::{self, Elf};
use crate::error::{Error, Result};

const MACHINE: u16 = 190;
/// In a symbol's `st_other`.
const IS_ENTRY: u8 = 0x10;
/// In `.nv.info`: a symbol's index and its count.
const REGISTER_COUNT: u8 = 0x2f;
/// In `.nv.compat`.
const ARCH_SPECIFIC: u8 = 9;
/// A kernel's name follows.
const OWN_ATTRIBUTES: &str = ".nv.info.";
/// Among those. The second describes parameters where they take over 4 KiB.
const PARAMETER: u8 = 0x17;
const LARGE_PARAMETER: u8 = 0x45;

pub struct Cubin<'a>(Elf<'a>);

/// A kernel.
pub struct Entry<'a> {
    pub name: &'a [u8],
    pub registers: Option<u64>,
    pub shared_bytes: u64,
}

/// Whether it starts as a cubin for 64-bit hosts does.
pub fn starts(data: &[u8]) -> bool {
    data.starts_with(elf::MAGIC)
        && data.get(4) == Some(&object::elf::ELFCLASS64)
        && Fields::new(data, 0, "the ELF header").u16(18) == Ok(MACHINE)
}

impl<'a> Cubin<'a> {
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        Elf::parse(data).map(Cubin)
    }

    pub fn entries(&self) -> Result<Vec<Entry<'a>>> {
        let elf = &self.0;
        let registers: HashMap<usize, u64> = attributes(self.section(".nv.info"))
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

        let mut entries = Vec::new();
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
            entries.push(Entry {
                name: elf.symbol_name(symbol)?,
                registers: registers.get(&symbol.index).copied().or_else(in_header),
                shared_bytes: shared.get(&symbol.section).copied().unwrap_or(0),
            });
        }
        Ok(entries)
    }

    /// The parameters of each function that has attributes of its own, by its name.
    pub fn parameters(&self) -> Result<HashMap<&'a [u8], Vec<Declared>>> {
        let (elf, mut all) = (&self.0, HashMap::new());
        // Sections that overlap could make the work grow with the square of the file's size.
        let mut unread = elf.extent as u64;
        for section in elf
            .sections
            .iter()
            .filter(|section| section.name_starts_with(OWN_ATTRIBUTES))
        {
            let damaged = || {
                Error::new(
                    section.offset,
                    "a kernel's attributes are cut short or damaged",
                )
            };
            unread = unread.checked_sub(section.size).ok_or_else(damaged)?;
            let found =
                parameters(section.data).filter(|_| section.data.len() as u64 == section.size);
            all.insert(
                &elf.section_name(section)?[OWN_ATTRIBUTES.len()..],
                found.ok_or_else(damaged)?,
            );
        }
        Ok(all)
    }

    pub fn arch(&self) -> String {
        let elf = &self.0;
        let (sm, flag) = if elf.abi_version < 8 {
            (elf.flags & 0xff, 0x800)
        } else {
            (elf.flags >> 8 & 0xff, 0x8)
        };
        let arch = format!("sm_{sm}");
        if elf.flags & flag != 0
            || attributes(self.section(".nv.compat"))
                .any(|(attribute, value)| attribute == ARCH_SPECIFIC && value.first() == Some(&1))
        {
            return arch + "a";
        }
        // Only the record of the assembler's options tells code for a family from code for its first member.
        let family = format!("{arch}f");
        let options = self.section(".note.nv.tkinfo");
        if memchr::memmem::find(options, family.as_bytes()).is_some() {
            family
        } else {
            arch
        }
    }

    fn section(&self, name: &str) -> &'a [u8] {
        self.0.section(name).map_or(&[], |section| section.data)
    }
}

fn parameters(section: &[u8]) -> Option<Vec<Declared>> {
    let mut found = Vec::new();
    for (attribute, value) in attributes(section) {
        let value = Fields::new(value, 0, "a parameter");
        let size = match attribute {
            PARAMETER => (value.u32(8).ok()? >> 18).into(),
            LARGE_PARAMETER => value.u16(8).ok()?.into(),
            _ => continue,
        };
        let offset = value.u16(6).ok()?.into();
        found.push((value.u16(4).ok()?, Declared::Placed { offset, size }));
    }
    found.sort_by_key(|(ordinal, _)| *ordinal);
    let numbered = found.into_iter().enumerate();
    numbered
        .map(|(index, (ordinal, parameter))| (index == ordinal.into()).then_some(parameter))
        .collect()
}

/// Each record has a format, an attribute, and two bytes: the value, or in format 4 the length of the value.
fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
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
