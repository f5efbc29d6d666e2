//! The entries of a CUDA fatbin, listed from their headers alone.

use crate::compression::Codec;
use crate::error::Result;
use crate::fatbin::{self, EntryKind};
use crate::read::Kernels;
use crate::read::images::nvidia;
use crate::read::walk::{Span, Walker};

/// Reading one header makes the operating system map about this much around it.
const MAPPED_PER_HEADER: usize = 1 << 20;

pub(super) fn visit(walker: &mut Walker, span: &Span) -> Result<usize> {
    let size = fatbin::total_size(span.data)?;
    for entry in fatbin::entries(span.data) {
        if !walker.spend(&span.piece, 0) {
            break;
        }
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                walker.report(span, error);
                continue;
            }
        };
        let stored = span.slice(entry.range.clone());
        span.piece
            .note_read(stored.data.len().min(MAPPED_PER_HEADER));
        let piece = match entry.compression {
            Some((Codec::PortableZstd, size)) => walker.expand(&stored, Codec::Zstd, size),
            Some((codec, size)) => walker.expand(&stored, codec, size),
            None => Some(stored.piece),
        };
        let Some(piece) = piece else { continue };
        let (piece, kind, kernels) = match entry.kind {
            EntryKind::Ptx => (piece.unpadded(), "ptx", Kernels::Later(nvidia::read_ptx)),
            EntryKind::Cubin => (piece, "cubin", Kernels::Later(nvidia::read_cubin)),
            EntryKind::LtoIr => (piece, "nvvm-lto-ir", Kernels::Read(None)),
            EntryKind::Other(_) => (piece, "unknown", Kernels::Read(None)),
        };
        walker.described_image(piece, kind, Some(entry.arch()), kernels);
    }
    Ok(size.min(span.data.len() as u64) as usize)
}
