//! The parameters that a cubin records for its kernels, each in a section `.nv.info.NAME`.

use std::ffi::CStr;

use outrigger_abi::signature::Declared;

use super::image::Kernels;

pub const MAGIC: &[u8] = b"\x7fELF";

const CUDA_MACHINE: u64 = 190;
const SECTION_HEADER: u64 = 64;
/// A section's types: contents of any kind, symbols, strings, and NVIDIA's attributes.
const WITH_BYTES: [u64; 4] = [1, 2, 3, 0x7000_0000];
/// Attributes of a kernel. The second describes parameters where they take over 4 KiB.
const PARAMETER: u8 = 0x17;
const LARGE_PARAMETER: u8 = 0x45;
/// The format of an attribute whose last two bytes give the length of what follows.
const SIZED: u8 = 4;

pub fn read(image: &[u8]) -> Result<Kernels, String> {
    if number(image, 4, 1) != Some(2) || number(image, 18, 2) != Some(CUDA_MACHINE) {
        return Err(
            "this ELF file is no 64-bit cubin; take its device code out with `outrigger extract`"
                .into(),
        );
    }
    kernels(image).ok_or("the cubin is cut short or damaged".into())
}

fn kernels(image: &[u8]) -> Option<Kernels> {
    let field = |offset, size| number(image, offset, size);
    part(image, field(32, 8)?, field(54, 2)? * field(56, 2)?)?;
    let headers = part(image, field(40, 8)?, SECTION_HEADER * field(60, 2)?)?;
    let sections = headers.chunks(SECTION_HEADER as usize).map(|header| {
        let field = |offset, size| number(header, offset, size);
        let has_bytes = WITH_BYTES.contains(&field(4, 4)?);
        Some((
            field(0, 4)?,
            if has_bytes {
                part(image, field(24, 8)?, field(32, 8)?)?
            } else {
                &[]
            },
        ))
    });
    let sections = sections.collect::<Option<Vec<_>>>()?;
    let (names, mut kernels) = (sections.get(field(62, 2)? as usize)?.1, Vec::new());
    // Sections that overlap could make the work grow with the square of the file's size.
    let mut unread = image.len();
    for (name, attributes) in sections {
        let Some(name) = names.get(name as usize..)?.strip_prefix(b".nv.info.") else {
            continue;
        };
        let name = CStr::from_bytes_until_nul(name).ok()?;
        unread = unread.checked_sub(name.count_bytes() + attributes.len())?;
        kernels.push((name.to_string_lossy().into(), parameters(attributes)?));
    }
    Some(kernels)
}

fn parameters(mut attributes: &[u8]) -> Option<Vec<Declared>> {
    let mut found = Vec::new();
    while let Some((&[format, attribute, low, high], rest)) = attributes.split_first_chunk() {
        let value;
        (value, attributes) = rest.split_at_checked(if format == SIZED {
            u16::from_le_bytes([low, high]).into()
        } else {
            0
        })?;
        let size = match attribute {
            PARAMETER => number(value, 8, 4)? >> 18,
            LARGE_PARAMETER => number(value, 8, 2)?,
            _ => continue,
        };
        found.push((
            number(value, 4, 2)?,
            Declared::Placed {
                offset: number(value, 6, 2)?,
                size,
            },
        ));
    }
    found.sort_by_key(|(ordinal, _)| *ordinal);
    (0..)
        .zip(found)
        .map(|(index, (ordinal, parameter))| (index == ordinal).then_some(parameter))
        .collect()
}

fn part(bytes: &[u8], offset: u64, size: u64) -> Option<&[u8]> {
    bytes
        .get(usize::try_from(offset).ok()?..)?
        .get(..usize::try_from(size).ok()?)
}

fn number(bytes: &[u8], offset: u64, size: u64) -> Option<u64> {
    Some(
        part(bytes, offset, size)?
            .iter()
            .rev()
            .fold(0, |number, &byte| number << 8 | u64::from(byte)),
    )
}
