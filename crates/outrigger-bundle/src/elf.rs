//! Device ELF files. They bend the rules (data in null sections, private types), so they are read table by table.

use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{Endianness, elf};

use crate::bytes::Fields;
use crate::error::{Error, Result};
use crate::names::Names;

pub(crate) const MAGIC: &[u8] = b"\x7fELF";

pub(crate) struct Elf<'a> {
    pub flags: u32,
    pub abi_version: u8,
    pub sections: Vec<Section<'a>>,
    /// Where the last table or section ends.
    pub extent: usize,
    is_64: bool,
    endian: Endianness,
    names: Names,
}

pub(crate) struct Section<'a> {
    pub kind: u32,
    pub info: u32,
    pub size: u64,
    pub offset: usize,
    pub data: &'a [u8],
    link: u32,
    /// The string table from this section's name on. Kernels' names are long, and few need to be measured.
    name: &'a [u8],
}

pub(crate) struct Symbol<'a> {
    pub index: usize,
    pub kind: u8,
    pub other: u8,
    pub section: usize,
    name: u32,
    strings: &'a [u8],
}

pub(crate) struct Note<'a> {
    pub owner: &'a [u8],
    pub kind: u32,
    pub data: &'a [u8],
}

impl<'a> Section<'a> {
    pub fn name_starts_with(&self, prefix: &str) -> bool {
        self.name.starts_with(prefix.as_bytes())
    }

    /// Its notes, up to the first that is malformed.
    pub fn notes(&self) -> impl Iterator<Item = Note<'a>> + use<'a> {
        let (data, mut at) = (self.data, 0);
        std::iter::from_fn(move || {
            let fields = Fields::new(data, at, "a note");
            let owner = fields.bytes(12, fields.u32(0).ok()?.into()).ok()?;
            let range = fields
                .range(
                    12 + owner.len().next_multiple_of(4) as u64,
                    fields.u32(4).ok()?.into(),
                )
                .ok()?;
            at = range.end.next_multiple_of(4);
            Some(Note {
                owner: owner.strip_suffix(b"\0").unwrap_or(owner),
                kind: fields.u32(8).ok()?,
                data: &data[range],
            })
        })
    }
}

impl<'a> Elf<'a> {
    pub fn parse(data: &'a [u8]) -> Result<Self> {
        if !data.starts_with(MAGIC) {
            return Err(Error::new(
                0,
                "an ELF file should start here, but its magic is wrong",
            ));
        }
        match data.get(4) {
            Some(&elf::ELFCLASS32) => Self::parse_as::<elf::FileHeader32<Endianness>>(data),
            _ => Self::parse_as::<elf::FileHeader64<Endianness>>(data),
        }
    }

    fn parse_as<H: FileHeader<Endian = Endianness>>(data: &'a [u8]) -> Result<Self> {
        let damaged = |error| Error::new(0, format_args!("the ELF file is damaged: {error}"));
        // `H::parse` would refuse opencl-aot's files, which leave the version at 0.
        let (header, _) = object::pod::from_bytes::<H>(data)
            .map_err(|()| Error::new(0, "the ELF header is cut short"))?;
        let endian = header.endian().map_err(damaged)?;
        let table =
            |offset: u64, len: u64, what| Fields::new(data, offset as usize, what).range(0, len);
        let sections_at = header.e_shoff(endian).into();
        let entry_size = u64::from(header.e_shentsize(endian));
        table(
            sections_at,
            u64::from(header.e_shnum(endian)) * entry_size,
            "the ELF section table",
        )?;
        let headers = header.section_headers(endian, data).map_err(damaged)?;
        let segments = u64::from(header.e_phnum(endian)) * u64::from(header.e_phentsize(endian));
        let mut extent = (sections_at as usize + size_of_val(headers))
            .max(
                table(
                    header.e_phoff(endian).into(),
                    segments,
                    "the ELF segment table",
                )?
                .end,
            )
            .max(size_of::<H>());

        let mut sections = Vec::with_capacity(headers.len());
        for section in headers {
            let (offset, size) = section.file_range(endian).unwrap_or_default();
            let range = match table(offset, size, "an ELF section") {
                Ok(range) => range,
                // NVIDIA gives private types to sections that, like `.bss`, have a size and no bytes.
                Err(_)
                    if (elf::SHT_LOPROC..=elf::SHT_HIPROC).contains(&section.sh_type(endian)) =>
                {
                    0..0
                }
                Err(error) => return Err(error),
            };
            extent = extent.max(range.end);
            sections.push(Section {
                kind: section.sh_type(endian),
                info: section.sh_info(endian),
                size: section.sh_size(endian).into(),
                offset: range.start,
                data: &data[range],
                link: section.sh_link(endian),
                name: &[],
            });
        }
        if !headers.is_empty() {
            let strings = sections.get(header.shstrndx(endian, data).map_err(damaged)? as usize);
            let strings = strings
                .ok_or_else(|| Error::new(0, "the ELF file has no table of section names"))?
                .data;
            for (section, header) in sections.iter_mut().zip(headers) {
                section.name = strings
                    .get(header.sh_name(endian) as usize..)
                    .unwrap_or_default();
            }
        }
        Ok(Self {
            flags: header.e_flags(endian),
            abi_version: header.e_ident().abi_version,
            sections,
            extent,
            is_64: header.is_type_64(),
            endian,
            names: Names::within(data),
        })
    }

    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.sections.iter().find(|section| {
            section.name_starts_with(name) && section.name.get(name.len()) == Some(&0)
        })
    }

    pub fn section_name(&self, section: &Section<'a>) -> Result<&'a [u8]> {
        self.names.at(section.name, 0)
    }

    /// The defined symbols of the full table, or else of the dynamic one.
    pub fn symbols(&self) -> Vec<Symbol<'a>> {
        let of_kind = |kind| self.sections.iter().find(|section| section.kind == kind);
        match of_kind(elf::SHT_SYMTAB).or_else(|| of_kind(elf::SHT_DYNSYM)) {
            Some(table) if self.is_64 => self.symbols_as::<elf::Sym64<Endianness>>(table),
            Some(table) => self.symbols_as::<elf::Sym32<Endianness>>(table),
            None => Vec::new(),
        }
    }

    fn symbols_as<S: Sym<Endian = Endianness>>(&self, table: &Section<'a>) -> Vec<Symbol<'a>> {
        let strings = self
            .sections
            .get(table.link as usize)
            .map_or(&[][..], |section| section.data);
        let count = table.data.len() / size_of::<S>();
        let symbols = object::pod::slice_from_bytes::<S>(table.data, count)
            .map_or(&[][..], |(symbols, _)| symbols);
        let symbols = symbols.iter().enumerate().map(|(index, symbol)| Symbol {
            index,
            kind: symbol.st_type(),
            other: symbol.st_other(),
            section: symbol.st_shndx(self.endian).into(),
            name: symbol.st_name(self.endian),
            strings,
        });
        symbols.filter(|symbol| symbol.section != 0).collect()
    }

    pub fn symbol_name(&self, symbol: &Symbol<'a>) -> Result<&'a [u8]> {
        self.names.at(symbol.strings, symbol.name.into())
    }

    /// The note sections, as long as they do not overlap.
    pub fn note_sections(&self) -> impl Iterator<Item = &Section<'a>> {
        let notes = self
            .sections
            .iter()
            .filter(|section| section.kind == elf::SHT_NOTE);
        notes.scan(self.extent, |left, section| {
            *left = left.checked_sub(section.data.len())?;
            Some(section)
        })
    }
}
