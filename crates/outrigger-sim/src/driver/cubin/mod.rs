//! The PTX that a cubin holds if it was built with line information.

mod dwarf;
mod lines;

/// How the name of each section of PTX starts.
const PTX: &[u8] = b".nv_debug_ptx_txt";
const HEADER: usize = 64;
const SECTION_HEADER: usize = 64;
/// Of a section that is of interest.
const LONGEST_NAME: usize = 64;
const NO_BITS: usize = 8;
const MAX_SIZE: usize = 1 << 32;

fn field(bytes: &[u8], offset: usize, size: usize) -> Option<usize> {
    let bytes = bytes.get(offset..offset.checked_add(size)?)?;
    Some(
        bytes
            .iter()
            .rfold(0, |value, &byte| value << 8 | usize::from(byte)),
    )
}

/// Where the table of sections starts and ends, by the header of a 64-bit ELF file.
fn table(header: &[u8]) -> Option<std::ops::Range<usize>> {
    if field(header, 4, 1)? != 2 || field(header, 58, 2)? != SECTION_HEADER {
        return None;
    }
    let start = field(header, 40, 8).filter(|&start| start < MAX_SIZE)?;
    Some(start..start + field(header, 60, 2)? * SECTION_HEADER)
}

/// A section's bytes, by its header.
fn extent(section: &[u8]) -> Option<std::ops::Range<usize>> {
    let start = field(section, 24, 8)?;
    let size = if field(section, 4, 4)? == NO_BITS {
        0
    } else {
        field(section, 32, 8)?
    };
    Some(start..start.checked_add(size).filter(|&end| end < MAX_SIZE)?)
}

/// As much of a whole ELF file as [`ptx`] reads.
///
/// NVIDIA has sections of its own that take no bytes in the file, so only those of standard types are measured.
pub unsafe fn measure<'a>(image: *const u8) -> Option<&'a [u8]> {
    // SAFETY: the caller passes the whole file, which has a header, and what that and the table describe.
    let start = |length| unsafe { std::slice::from_raw_parts(image, length) };
    let table = table(start(HEADER))?;
    let sections = start(table.end)[table.clone()].chunks(SECTION_HEADER);
    let standard = sections.filter(|section| matches!(field(section, 4, 4), Some(1 | 3)));
    Some(start(
        standard
            .filter_map(extent)
            .map(|bytes| bytes.end)
            .fold(table.end, usize::max),
    ))
}

struct Section<'a> {
    name: &'a [u8],
    bytes: Option<&'a [u8]>,
}

/// The modules that went into a cubin, one after another.
pub fn ptx(cubin: &[u8]) -> Option<Vec<u8>> {
    let headers = Vec::from_iter(cubin.get(table(cubin)?)?.chunks(SECTION_HEADER));
    let names = cubin.get(extent(headers.get(field(cubin, 62, 2)?)?)?)?;
    let sections = Vec::from_iter(headers.iter().filter_map(|header| {
        let rest = names.get(field(header, 0, 4)?..)?;
        Some(Section {
            name: rest
                .chunks(LONGEST_NAME)
                .next()?
                .split(|&byte| byte == 0)
                .next()?,
            bytes: extent(header).and_then(|extent| cubin.get(extent)),
        })
    }));
    // The code can run without its lines.
    let origins = lines::origins(&sections).unwrap_or_default();
    let (mut text, mut unread) = (Vec::new(), cubin.len());
    for section in sections.iter().filter(|each| each.name.starts_with(PTX)) {
        let bytes = section.bytes?;
        // Sections that overlap could repeat the file many times.
        unread = unread.checked_sub(bytes.len())?;
        text.extend(lines::restore(section.name, bytes, &origins));
    }
    (!text.is_empty()).then_some(text)
}
