//! NVIDIA's fat binary: a header, then PTX, cubin and LTO IR entries, each of which may be compressed.

use std::borrow::Cow;
use std::ops::Range;

use crate::bytes::{Fields, unpadded_len};
use crate::compression::Codec;
use crate::error::{Error, Result};

/// The first bytes of a fatbin.
pub const MAGIC: [u8; 4] = 0xBA55_ED50_u32.to_le_bytes();

/// How many bytes [`total_size`] reads.
pub const HEADER_SIZE: usize = 16;

const MIN_ENTRY_HEADER: u64 = 48;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ARCH_SPECIFIC: u64 = 0x10_0000;
const FAMILY_SPECIFIC: u64 = 0x20_0000;

/// The size of the whole fatbin that starts with `header`, for a caller that has only a pointer to it.
pub fn total_size(header: &[u8]) -> Result<u64> {
    let fields = Fields::new(header, 0, "the fatbin's header");
    if fields.bytes(0, 4)? != MAGIC {
        return Err(fields.error("this is not a CUDA fatbin"));
    }
    let (version, header_size) = (fields.u16(4)?, fields.u16(6)?);
    if (version, usize::from(header_size)) != (1, HEADER_SIZE) {
        return Err(fields.error(format_args!(
            "the fatbin has version {version} and a {header_size}-byte header; only version 1 with 16 bytes is known"
        )));
    }
    Ok(fields.u64(8)?.saturating_add(HEADER_SIZE as u64))
}

/// The entries of the fatbin at the start of `data`. After a damaged entry, it goes on with the next sound one.
pub fn entries(data: &[u8]) -> impl Iterator<Item = Result<Entry<'_>>> {
    let mut next = Some(HEADER_SIZE);
    std::iter::from_fn(move || {
        let start = next.take()?;
        let data = match total_size(data) {
            Ok(end) if start as u64 >= end => return None,
            Ok(end) => &data[..end.min(data.len() as u64) as usize],
            Err(error) => return Some(Err(error)),
        };
        let result = entry(data, start);
        next = match &result {
            Ok((_, end)) => Some(*end),
            Err(_) => (start + 8..data.len())
                .step_by(8)
                .find(|&at| starts_entry(&data[at..])),
        };
        Some(result.map(|(entry, _)| entry))
    })
}

/// Whether `data` begins as the entries that NVIDIA's tools write do.
pub(crate) fn starts_entry(data: &[u8]) -> bool {
    matches!(data, [1 | 2 | 8, 0, 1, 1, size, _, 0, 0, ..] if size % 8 == 0)
}

/// What an entry holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryKind {
    /// PTX text.
    Ptx,
    /// Machine code in an ELF file.
    Cubin,
    /// NVVM's IR for link-time optimisation, in an undocumented encoding.
    LtoIr,
    /// A kind that this crate does not know, with its number.
    Other(u16),
}

/// One image of a fatbin.
#[derive(Clone, Debug)]
pub struct Entry<'a> {
    /// What it holds.
    pub kind: EntryKind,
    /// The SM number: 90 for `sm_90a`.
    pub sm: u32,
    flags: u64,
    stored: &'a [u8],
    pub(crate) range: Range<usize>,
    pub(crate) compression: Option<(Codec, u64)>,
}

impl<'a> Entry<'a> {
    /// The architecture, such as `sm_90a`.
    pub fn arch(&self) -> String {
        let suffix = match self.flags {
            flags if flags & ARCH_SPECIFIC != 0 => "a",
            flags if flags & FAMILY_SPECIFIC != 0 => "f",
            _ => "",
        };
        format!("sm_{}{suffix}", self.sm)
    }

    /// The image, decompressed. PTX comes without the NUL bytes that pad it, and LTO IR as it is stored.
    pub fn bytes(&self) -> Result<Cow<'a, [u8]>> {
        let len = |bytes: &[u8]| match self.kind {
            EntryKind::Ptx => unpadded_len(bytes),
            _ => bytes.len(),
        };
        let Some((codec, size)) = self.compression else {
            return Ok(Cow::Borrowed(&self.stored[..len(self.stored)]));
        };
        let located = |error: Error| error.shifted(self.range.start);
        let mut bytes = vec![0; codec.check(self.stored.len(), size).map_err(located)?];
        codec.decompress(self.stored, &mut bytes).map_err(located)?;
        bytes.truncate(len(&bytes));
        Ok(Cow::Owned(bytes))
    }
}

/// The entry at `start`, and where the next one begins.
fn entry(data: &[u8], start: usize) -> Result<(Entry<'_>, usize)> {
    let fields = Fields::new(data, start, "a fatbin entry");
    let kind = match fields.u16(0)? {
        1 => EntryKind::Ptx,
        2 => EntryKind::Cubin,
        8 => EntryKind::LtoIr,
        other => EntryKind::Other(other),
    };
    let header_size = u64::from(fields.u32(4)?);
    if header_size < MIN_ENTRY_HEADER {
        return Err(Error::new(
            start,
            format_args!("a fatbin entry's header cannot be {header_size} bytes long"),
        ));
    }
    let mut range = fields.range(header_size, fields.u64(8)?)?;
    let end = range.end;
    if fields.u16(2)? >> 8 != 1 {
        return Err(fields.error("a fatbin entry should start here, but its version is not 1"));
    }
    let flags = fields.u64(40)?;
    let codec = match kind {
        // Its flags say zstd, but its bytes are not a zstd frame.
        EntryKind::LtoIr => None,
        _ if flags & ZSTD != 0 => Some(Codec::PortableZstd),
        _ if flags & LZ4 != 0 => Some(Codec::Lz4),
        _ => None,
    };
    let mut compression = None;
    if let Some(codec) = codec {
        let exact = fields.u32(16)? as usize;
        if exact > range.len() {
            let room = range.len();
            return Err(fields.error(format_args!(
                "a fatbin entry claims {exact} compressed bytes in a payload of {room}"
            )));
        }
        range.end = range.start + exact;
        compression = Some((codec, fields.u64(56)?));
    }
    let entry = Entry {
        kind,
        sm: fields.u32(28)?,
        flags,
        stored: &data[range.clone()],
        range,
        compression,
    };
    Ok((entry, end))
}
