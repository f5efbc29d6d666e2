//! The source lines of machine code, from its DWARF.

use std::borrow::Cow;

use addr2line::gimli::{self, EndianSlice, RunTimeEndian};
use anyhow::{Context, Result};
use object::{
    BinaryFormat, Object, ObjectKind, ObjectSection, ObjectSymbol, Relocation, RelocationFlags,
    RelocationKind, RelocationTarget, SectionIndex, SectionKind,
};

use super::line_table::LineTable;
use crate::listing::{Builder, MAX_FRAMES, Origin};

/// A file's debug sections, with the relocations of an object file applied.
pub struct Sections<'f> {
    sections: gimli::DwarfSections<Cow<'f, [u8]>>,
    endian: RunTimeEndian,
    address_size: u8,
}

pub type Bytes<'s> = EndianSlice<'s, RunTimeEndian>;

pub enum Lines<'s> {
    Units(addr2line::Context<Bytes<'s>>),
    Bare(LineTable<'s>),
}

impl<'f> Sections<'f> {
    pub fn of(file: &object::File<'f>) -> Result<Self> {
        let endian = if file.is_little_endian() {
            RunTimeEndian::Little
        } else {
            RunTimeEndian::Big
        };
        Ok(Self {
            sections: gimli::DwarfSections::load(|id| load(file, id))?,
            endian,
            address_size: if file.is_64() { 8 } else { 4 },
        })
    }

    pub fn lines(&self) -> Result<Lines<'_>> {
        let dwarf = self
            .sections
            .borrow(|section| EndianSlice::new(section, self.endian));
        Ok(match dwarf.units().next()?.is_none() {
            true => Lines::Bare(LineTable::read(&dwarf, self.address_size)?),
            false => Lines::Units(addr2line::Context::from_dwarf(dwarf)?),
        })
    }
}

impl Lines<'_> {
    /// `address` includes its section's [`bias`].
    pub fn origin(&self, address: u64, out: &mut Builder) -> Result<Origin> {
        let mut found = match self {
            Self::Units(units) => units.find_frames(address).skip_all_loads()?,
            Self::Bare(table) => return Ok(table.origin(address, out)),
        };
        let mut frames = Vec::new();
        while let Some(frame) = found.next()?.filter(|_| frames.len() < MAX_FRAMES) {
            if let Some(addr2line::Location {
                file: Some(file),
                line: Some(line),
                ..
            }) = frame.location
            {
                frames.push((out.file("", file), line));
            }
        }
        Ok(out.origin(&frames))
    }
}

/// Every code section of an ELF or COFF object starts at address 0, so each is moved to a place of its own.
pub fn bias(file: &object::File, section: SectionIndex) -> u64 {
    let is_code = file
        .section_by_index(section)
        .is_ok_and(|section| section.kind() == SectionKind::Text);
    if is_code && is_unplaced(file) && file.is_64() {
        (section.0 as u64) << 32
    } else {
        0
    }
}

fn is_unplaced(file: &object::File) -> bool {
    file.kind() == ObjectKind::Relocatable && file.format() != BinaryFormat::MachO
}

/// How many bytes a relocation fills, if it fills them with an address or an offset into a section.
fn absolute_width(file: &object::File, relocation: &Relocation) -> Option<usize> {
    const R_AMDGPU_ABS64: u32 = 3;
    const R_AMDGPU_ABS32: u32 = 6;
    // `object` does not know AMD's GPUs.
    let is_amd = matches!(file, object::File::Elf64(elf) if elf.elf_header().e_machine.get(elf.endian()) == object::elf::EM_AMDGPU);
    match (relocation.kind(), relocation.flags()) {
        (RelocationKind::Absolute | RelocationKind::SectionOffset, _) => {
            Some(usize::from(relocation.size() / 8).min(8))
        }
        (
            _,
            RelocationFlags::Elf {
                r_type: R_AMDGPU_ABS64,
            },
        ) if is_amd => Some(8),
        (
            _,
            RelocationFlags::Elf {
                r_type: R_AMDGPU_ABS32,
            },
        ) if is_amd => Some(4),
        _ => None,
    }
}

fn load<'f>(file: &object::File<'f>, id: gimli::SectionId) -> Result<Cow<'f, [u8]>> {
    let Some(section) = file.section_by_name(id.name()) else {
        return Ok(Cow::Borrowed(&[]));
    };
    let mut data = section.uncompressed_data().context(
        "its debug sections are compressed; `objcopy --decompress-debug-sections` expands them",
    )?;
    if !is_unplaced(file) {
        return Ok(data);
    }
    for (offset, relocation) in section.relocations() {
        let (Some(width), RelocationTarget::Symbol(symbol)) =
            (absolute_width(file, &relocation), relocation.target())
        else {
            continue;
        };
        let symbol = file.symbol_by_index(symbol)?;
        let field = data
            .to_mut()
            .get_mut(offset as usize..)
            .and_then(|rest| rest.get_mut(..width))
            .context("a relocation lies outside its section")?;
        let mut implicit = [0; 8];
        if relocation.has_implicit_addend() {
            implicit[..width].copy_from_slice(field);
        }
        let base = symbol
            .section_index()
            .map_or(0, |section| bias(file, section));
        let value = base
            .wrapping_add(symbol.address())
            .wrapping_add(u64::from_le_bytes(implicit))
            .wrapping_add_signed(relocation.addend());
        field.copy_from_slice(&value.to_le_bytes()[..width]);
    }
    Ok(data)
}
