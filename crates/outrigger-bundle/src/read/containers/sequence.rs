//! Containers and images laid back to back with zeros between them, as a linker leaves them in a section.

use std::collections::HashMap;

use super::{archive, bundle, cuda, offload, scan};
use crate::bytes::Fields;
use crate::compression::Codec;
use crate::elf::Elf;
use crate::error::{Error, Result};
use crate::read::format::Format;
use crate::read::images::spirv;
use crate::read::walk::{Label, Span, Walker};
use crate::read::{bitstream, images::llvm};

/// The sizes that a table outside the sequence gives for the items at some offsets.
pub(in crate::read) type Sizes = HashMap<usize, u64>;

pub(in crate::read) fn visit(walker: &mut Walker, span: &Span, label: &Label, sizes: &Sizes) {
    let mut at = 0;
    while let Some(zeros) = span.data[at..]
        .iter()
        .position(|&byte| byte != 0)
        .filter(|_| !walker.stopped)
    {
        at += zeros;
        let rest = span.from(at);
        match item(walker, &rest, label, sizes.get(&at).copied()) {
            Ok(len) => at += len,
            Err(error) => {
                walker.report(&rest, error);
                return scan::visit(walker, &rest.from(1), scan::ALL);
            }
        }
    }
}

/// Lists the item at the start of `span`, and returns its length, which is at least 1.
pub(super) fn item(
    walker: &mut Walker,
    span: &Span,
    label: &Label,
    stated: Option<u64>,
) -> Result<usize> {
    let data = span.data;
    let len = match (Format::by_magic(data), stated) {
        (Some(Format::Fatbin), _) => return cuda::visit(walker, span),
        (Some(Format::Bundle), _) => return bundle::visit(walker, span),
        (Some(Format::CompressedBundle), _) => return bundle::visit_compressed(walker, span),
        (Some(Format::Offload), _) => return offload::visit(walker, span),
        (Some(Format::Zstd), _) => return zstd_frame(walker, span, label),
        (_, Some(size @ 1..)) => Fields::new(data, 0, "an image").range(0, size)?.end,
        (Some(Format::Cubin | Format::Hsaco | Format::Zebin | Format::Native("elf")), _) => {
            Elf::parse(data)?.extent
        }
        (Some(Format::IntelElf), _) => {
            let extent = Elf::parse(data)?.extent;
            // ocloc, which sets no machine, pads its files.
            if data[18] == 0 {
                extent.next_multiple_of(8).min(data.len())
            } else {
                extent
            }
        }
        (Some(Format::Spirv), _) => spirv::extent(data),
        (Some(Format::Bitcode), _) if data.starts_with(llvm::MAGIC) => bitstream::extent(data),
        (Some(Format::Archive), _) => archive::extent(data),
        _ => {
            let start = data[..data.len().min(8)].escape_ascii();
            return Err(Error::new(
                0,
                format_args!("device code should start here, but the bytes are \"{start}\""),
            ));
        }
    };
    walker.visit(&span.slice(0..len), label);
    Ok(len)
}

fn zstd_frame(walker: &mut Walker, span: &Span, label: &Label) -> Result<usize> {
    let len = zstd_len(span.data)?;
    let Ok(Some(size)) = zstd_safe::get_frame_content_size(span.data) else {
        return Err(Error::new(
            0,
            "a zstd frame does not state its size; expand it with `zstd -d` first",
        ));
    };
    if let Some(piece) = walker.expand(&span.slice(0..len), Codec::Zstd, size) {
        walker.open(piece, label);
    }
    Ok(len)
}

/// The length of the zstd frame at the start of `data`.
pub(super) fn zstd_len(data: &[u8]) -> Result<usize> {
    zstd_safe::find_frame_compressed_size(data)
        .map_err(|_| Error::new(0, "a zstd frame is cut short or corrupt"))
}
