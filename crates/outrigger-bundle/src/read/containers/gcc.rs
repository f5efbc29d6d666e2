//! GCC's OpenMP and OpenACC: compiler IR in an object's sections, and images among a linked program's data.

use std::collections::HashSet;

use memchr::memmem;
use object::{Object, ObjectSection, ObjectSymbol, RelocationTarget};

use super::native::Section;
use crate::read::walk::{Span, Walker};
use crate::read::{Kernel, Kernels, Piece};

pub(super) const IR_PREFIX: &[u8] = b".gnu.offload_lto_";
pub(super) const ENTRIES: &str = ".gnu.offload_funcs";
const OUTLINED: &[u8] = b"._omp_fn.";

pub(super) fn has_linked_images(sections: &[Section]) -> bool {
    let registers =
        |section: &Section| memmem::find(section.span.data, b"GOMP_offload_register").is_some();
    sections
        .iter()
        .any(|section| section.name == ENTRIES.as_bytes())
        || sections
            .iter()
            .find(|section| section.name == b".dynstr")
            .is_some_and(registers)
}

/// Lists all of an object's IR sections as one image.
pub(super) fn visit_object(
    walker: &mut Walker,
    span: &Span,
    file: &object::File,
    sections: &[Section],
) {
    let ir = || {
        sections
            .iter()
            .filter(|section| section.name.starts_with(IR_PREFIX))
    };
    let start = ir().map(|section| section.offset).min();
    let end = ir()
        .map(|section| section.offset + section.span.data.len())
        .max();
    let Some((start, end)) = start.zip(end) else {
        return;
    };
    let table = sections
        .iter()
        .find(|section| section.name == ENTRIES.as_bytes());
    let table = table.and_then(|table| file.section_by_index(table.index).ok());
    let entries = table
        .map(|table| entries(walker, span, file, &table))
        .unwrap_or_default();
    record_ir(
        walker,
        span.piece.slice(start..end),
        ir().map(|section| section.name),
        &entries,
    );
}

/// Records the IR in the sections with these `names`. If no `entries` are known, each outlined function counts as one.
pub(super) fn record_ir<'a>(
    walker: &mut Walker,
    piece: Piece,
    names: impl Iterator<Item = &'a [u8]>,
    entries: &HashSet<&[u8]>,
) {
    let functions = names.filter_map(|name| outlined_function(name.strip_prefix(IR_PREFIX)?));
    let kernels = functions
        .filter(|name| entries.is_empty() || entries.contains(name))
        .map(Kernel::named)
        .collect();
    walker.inside(b".gnu.offload_lto_*", |walker| {
        walker.described_image(piece, "gcc-lto-gimple", None, Kernels::Read(Some(kernels)));
    });
}

/// `saxpy._omp_fn.0` from `saxpy._omp_fn.0.3.1`.
fn outlined_function(section: &[u8]) -> Option<&[u8]> {
    let number = memmem::rfind(section, OUTLINED)? + OUTLINED.len();
    Some(
        &section[..number
            + section[number..]
                .iter()
                .take_while(|byte| byte.is_ascii_digit())
                .count()],
    )
}

/// The functions that the host launches. Parallel regions inside them are outlined too, but are not kernels.
fn entries<'a>(
    walker: &mut Walker,
    span: &Span,
    file: &object::File<'a>,
    table: &object::Section,
) -> HashSet<&'a [u8]> {
    let places: HashSet<_> = table
        .relocations()
        .filter_map(|(_, relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else {
                return None;
            };
            let symbol = file.symbol_by_index(index).ok()?;
            Some((
                symbol.section_index(),
                symbol.address().wrapping_add_signed(relocation.addend()),
            ))
        })
        .collect();
    let launched = file
        .symbols()
        .filter(|symbol| places.contains(&(symbol.section_index(), symbol.address())));
    let names = launched.filter_map(|symbol| symbol.name_bytes().ok());
    names
        .take_while(|name| walker.spend(&span.piece, name.len()))
        .filter(|name| outlined_function(name).is_some())
        .collect()
}
