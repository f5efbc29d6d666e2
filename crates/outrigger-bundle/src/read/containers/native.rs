//! The host's ELF, COFF, PE and Mach-O files, and the sections in which compilers leave device code.

use std::collections::BTreeMap;

use object::{Object, ObjectSection, SectionKind};

use super::{bundle, gcc, scan, sequence};
use crate::bytes::Fields;
use crate::error::{Error, Result};
use crate::read::Search;
use crate::read::images::cpu;
use crate::read::walk::{Label, Role, Span, Walker};

pub(super) struct Section<'a> {
    pub index: object::SectionIndex,
    pub name: &'a [u8],
    pub span: Span<'a>,
    /// Where it starts in its file.
    pub offset: usize,
    address: u64,
    is_code: bool,
}

pub(in crate::read) fn visit(walker: &mut Walker, span: &Span, kind: &'static str) {
    let file = object::File::parse(span.data);
    walker.host(span, kind, file.as_ref().ok().and_then(cpu::arch));
    let listed = file
        .map_err(|error| unreadable(span.data, error))
        .and_then(|file| Ok((sections(walker, span, &file)?, file)));
    match listed {
        Ok((sections, file)) if file.sections().next().is_some() => {
            visit_sections(walker, span, &file, &sections)
        }
        Ok(_) => scan::visit(walker, span, scan::ALL),
        Err(error) => {
            walker.report(span, error);
            scan::visit(walker, span, scan::ALL);
        }
    }
}

/// The label for the contents of a section, if its name says that it holds device code.
pub(super) fn device_section(name: &[u8]) -> Option<Label> {
    if let Some(id) = name.strip_prefix(bundle::MAGIC) {
        return Some(bundle::label(id)).filter(|label| label.role == Role::Device);
    }
    // A linked PE file keeps only 8 characters of a name.
    let names = [
        ".nv_fatbin",
        "__nv_fatbin",
        "__nv_relfatbin",
        ".hip_fatbin",
        "__hip_fatbin",
        crate::offload::SECTION,
        "__CLANG_",
    ];
    let is_named = |known: &&str| name == known.as_bytes() || name == &known.as_bytes()[..8];
    // lld also cuts it at its second dot.
    (names.iter().any(is_named) || name == b".llvm" || name.ends_with(b",.llvm.offloading"))
        .then(|| Label::of(Role::Device))
}

fn unreadable(data: &[u8], error: object::Error) -> Error {
    // This reader names the table or section that is missing, and its offset.
    let precise = data
        .starts_with(crate::elf::MAGIC)
        .then(|| crate::elf::Elf::parse(data).err());
    precise.flatten().unwrap_or_else(|| {
        Error::new(
            0,
            format_args!("the host file's headers are cut short or corrupt: {error}"),
        )
    })
}

fn sections<'a>(
    walker: &mut Walker,
    span: &Span<'a>,
    file: &object::File<'a>,
) -> Result<Vec<Section<'a>>> {
    if file.format() == object::BinaryFormat::MachO && file.is_little_endian() {
        // The library stops without a word at load commands that are missing.
        let header = Fields::new(span.data, 0, "the Mach-O header");
        header.range(28, header.u32(20)?.into())?;
    }
    let mut sections = Vec::new();
    for section in file.sections() {
        let Some((offset, size)) = section.file_range().filter(|&(_, size)| size > 0) else {
            continue;
        };
        let name = section
            .name_bytes()
            .map_err(|error| unreadable(span.data, error))?;
        if !walker.spend_bytes(&span.piece, name.len()) {
            break;
        }
        let start = (offset as usize).min(span.data.len());
        let range = Fields::new(span.data, start, "the section")
            .range(0, size)
            .unwrap_or_else(|error| {
                walker.inside(name, |walker| walker.report(span, error));
                start..span.data.len()
            });
        let is_code = section.kind() == SectionKind::Text;
        sections.push(Section {
            index: section.index(),
            name,
            span: span.slice(range),
            offset: start,
            address: section.address(),
            is_code,
        });
    }
    Ok(sections)
}

fn visit_sections(walker: &mut Walker, span: &Span, file: &object::File, sections: &[Section]) {
    let sycl_images = sycl_images(walker, sections);
    let signatures = match walker.search {
        Search::Everywhere => scan::ALL,
        Search::Sections if gcc::has_linked_images(sections) => scan::GCC,
        Search::Sections => &[],
    };
    for section in sections {
        let addresses = section.address
            ..section
                .address
                .saturating_add(section.span.data.len() as u64);
        let stated = sycl_images
            .range(addresses)
            .filter(|_| section.address != 0);
        let sizes: sequence::Sizes = stated
            .map(|(address, &size)| ((address - section.address) as usize, size))
            .collect();
        // SYCL's new driver names a section after its target alone.
        let is_sycl = || {
            ["spir", "nvptx", "amdgcn"]
                .iter()
                .any(|target| section.name.starts_with(target.as_bytes()))
        };
        let label = device_section(section.name)
            .or_else(|| (!sycl_images.is_empty() && is_sycl()).then(|| Label::of(Role::Device)));
        let searched = label.is_some() || (!signatures.is_empty() && !section.is_code);
        if !searched {
            continue;
        }
        if !walker.spend(&span.piece, section.span.data.len()) {
            return;
        }
        let is_bundle_entry = section.name.starts_with(bundle::MAGIC) && sycl_images.is_empty();
        walker.inside(section.name, |walker| match label {
            Some(label) if is_bundle_entry && is_text(section.span.data) => {
                walker.visit(&section.span, &label)
            }
            Some(label) => sequence::visit(walker, &section.span, &label, &sizes),
            None => scan::visit(walker, &section.span, signatures),
        });
    }
    gcc::visit_object(walker, span, file, sections);
}

/// Text does not tell its own length, so it is a whole section.
fn is_text(data: &[u8]) -> bool {
    !data.starts_with(&[0]) && crate::read::format::Format::by_magic(data).is_none()
}

/// The sizes of a linked SYCL program's images, by address. A relocation may stand in for an address, which is then 0.
fn sycl_images(walker: &mut Walker, sections: &[Section]) -> BTreeMap<u64, u64> {
    let tables = sections.iter().filter(|section| section.name == b".tgtimg");
    let records = tables.flat_map(|table| {
        table
            .span
            .data
            .chunks_exact(16)
            .map(move |record| (table, record))
    });
    let records = records.take_while(|(table, _)| walker.spend(&table.span.piece, 0));
    records
        .filter_map(|(_, record)| {
            let record = Fields::new(record, 0, "a record");
            record.u64(0).ok().zip(record.u64(8).ok())
        })
        .collect()
}
