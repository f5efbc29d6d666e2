//! Clang's offload bundle, plain and compressed, and what the id of an entry says.

use super::sequence;
use crate::bytes::Fields;
use crate::compression::Codec;
use crate::elf::Elf;
use crate::error::{Error, Result};
use crate::read::walk::{Label, Role, Span, Walker, short_name};

/// Starts a binary bundle, and the names of the sections of one in object form.
pub(in crate::read) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(in crate::read) const COMPRESSED_MAGIC: &[u8] = b"CCOB";

pub(super) fn visit(walker: &mut Walker, span: &Span) -> Result<usize> {
    let count = Fields::new(span.data, 0, "a bundle's header").u64(MAGIC.len() as u64)?;
    let mut at = MAGIC.len() + 8;
    let mut entries = Vec::new();
    // The payloads follow the table, which bounds it even if the count is corrupt.
    let mut table_end = span.data.len();
    while (entries.len() as u64) < count && walker.spend(&span.piece, 0) {
        let entry = Fields::new(&span.data[..table_end], at, "a bundle's table of entries");
        let id = entry.range(24, entry.u64(16)?)?;
        let (offset, size) = (entry.u64(0)?, entry.u64(8)?);
        if id.is_empty() {
            return Err(entry.error("a bundle's entry has no id"));
        }
        at = id.end;
        if size > 0 && offset >= at as u64 {
            table_end = table_end.min(offset as usize);
        }
        entries.push((&span.data[id], offset, size));
    }
    let mut end = at;
    for (id, offset, size) in entries {
        match Fields::new(span.data, offset as usize, "a bundle's entry").range(0, size) {
            _ if size == 0 => {}
            Ok(range) => {
                end = end.max(range.end);
                visit_entry(walker, &span.slice(range), id);
            }
            Err(error) => {
                if offset < span.data.len() as u64 {
                    // Its remains must not be taken for the start of the next bundle.
                    end = end.max(next_bundle(span.data, offset as usize));
                }
                walker.inside(id, |walker| walker.report(span, error));
            }
        }
    }
    Ok(end)
}

fn next_bundle(data: &[u8], from: usize) -> usize {
    memchr::memmem::find(&data[from..], MAGIC).map_or(data.len(), |at| from + at)
}

pub(super) fn visit_compressed(walker: &mut Walker, span: &Span) -> Result<usize> {
    let header = Fields::new(span.data, 0, "a compressed bundle");
    let codec = match header.u16(6)? {
        0 => Codec::Zlib,
        1 => Codec::Zstd,
        method => {
            return Err(header.error(format_args!(
                "a bundle is compressed by the unknown method {method}"
            )));
        }
    };
    let (start, total, size) = match header.u16(4)? {
        1 if codec == Codec::Zstd => {
            header.range(0, 20)?;
            let len = sequence::zstd_len(&span.data[20..]).map_err(|error| error.shifted(20))?;
            (20, 20 + len as u64, header.u32(8)?.into())
        }
        1 => (20, span.data.len() as u64, header.u32(8)?.into()),
        2 => (24, header.u32(8)?.into(), header.u32(12)?.into()),
        3 => (32, header.u64(8)?, header.u64(16)?),
        version => {
            return Err(header.error(format_args!(
                "a compressed bundle has version {version}, and only 1 to 3 are known; unpack it with its own clang-offload-bundler"
            )));
        }
    };
    let hash = header.bytes(start - 8, 8)?;
    let stored = header.range(start, total.saturating_sub(start))?;
    if let Some(piece) = walker.expand(&span.slice(stored.clone()), codec, size) {
        walker.with_bytes(piece, |walker, bundle| {
            if md5::compute(bundle.data).starts_with(hash) {
                walker.visit(bundle, &Label::of(Role::Device));
            } else {
                walker.report(
                    span,
                    Error::new(
                        0,
                        "a compressed bundle is corrupt: it does not match its checksum",
                    ),
                );
            }
        });
    }
    Ok(stored.end)
}

pub(super) fn visit_entry(walker: &mut Walker, span: &Span, id: &[u8]) {
    walker.inside(id, |walker| walker.visit(span, &label(id)));
}

/// Reads an id such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+`: a programming model, a triple, and perhaps a processor.
pub(super) fn label(id: &[u8]) -> Label {
    let id = short_name(id);
    let (model, target) = id.split_once('-').unwrap_or((&id, ""));
    if model == "host" {
        return Label::of(Role::Host);
    }
    // Older ids leave out the triple's fourth field, so only a processor's name shows where it starts.
    let processor = ["-gfx", "-sm_"].iter().find_map(|start| target.find(start));
    let (triple, arch) =
        match processor.or_else(|| target.match_indices('-').nth(3).map(|(at, _)| at)) {
            Some(at) => (&target[..at], &target[at + 1..]),
            None => (target, ""),
        };
    let named = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    Label {
        triple: named(triple.trim_end_matches('-')),
        arch_hint: named(arch),
        ..Label::of(Role::Device)
    }
}

/// OpenMP for Intel GPUs wraps SPIR-V in an ELF file. Lists the SPIR-V, and says whether `span` was such a file.
pub(in crate::read) fn visit_spirv_wrapper(
    walker: &mut Walker,
    span: &Span,
    label: &Label,
) -> bool {
    let Ok(elf) = Elf::parse(span.data) else {
        return false;
    };
    let modules = elf
        .sections
        .iter()
        .filter(|section| section.name_starts_with("__openmp_offload_spirv_"));
    let label = Label {
        role: Role::Device,
        ..label.clone()
    };
    modules
        .map(|module| {
            walker.visit(
                &span.slice(module.offset..module.offset + module.data.len()),
                &label,
            )
        })
        .count()
        > 0
}
