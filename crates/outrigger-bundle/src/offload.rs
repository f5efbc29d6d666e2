//! LLVM's offload binary, which is also Outrigger's own container: one image with a table of strings.

use std::ops::Range;

/// The first bytes of an offload binary.
pub const MAGIC: [u8; 4] = [0x10, 0xFF, 0x10, 0xAD];

/// The section in which LLVM's tools look for offload binaries.
pub const SECTION: &str = ".llvm.offloading";

/// The value of the string `kind` in the entry that holds Outrigger's manifest.
pub const MANIFEST_KIND: &str = "outrigger-manifest";

pub(crate) const HEADER_SIZE: usize = 32;
const ENTRY_SIZE: usize = 40;
const ALIGNMENT: usize = 8;

/// LLVM's label for a payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImageKind {
    /// Anything for which LLVM has no label.
    None = 0,
    /// An object file or a shared library.
    Object = 1,
    /// LLVM bitcode.
    Bitcode = 2,
    /// A cubin.
    Cubin = 3,
    /// A CUDA fatbin.
    Fatbinary = 4,
    /// PTX text.
    Ptx = 5,
}

/// The programming model whose runtime is to load an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Producer {
    /// None of LLVM's.
    None = 0,
    /// OpenMP.
    OpenMp = 1,
    /// CUDA.
    Cuda = 2,
    /// HIP.
    Hip = 4,
    /// SYCL.
    Sycl = 8,
}

/// An image to write.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// LLVM's label for the payload.
    pub image_kind: ImageKind,
    /// Who is to load it.
    pub producer: Producer,
    /// Keys and values, none with a NUL: `triple`, `arch`, and `kind` where the payload does not show what it is.
    pub strings: &'a [(&'a str, &'a str)],
    /// The payload.
    pub image: &'a [u8],
}

/// Appends one offload binary to `section`, and returns where its payload lies there. The payload is 8-aligned.
pub fn append(section: &mut Vec<u8>, entry: &Entry) -> Range<usize> {
    let start = section.len().next_multiple_of(ALIGNMENT);
    section.resize(start, 0);

    let texts = || entry.strings.iter().flat_map(|&(key, value)| [key, value]);
    let table = HEADER_SIZE + ENTRY_SIZE;
    let first_text = table + 16 * entry.strings.len();
    let text_size: usize = texts().map(|text| text.len() + 1).sum();
    let image = (first_text + text_size).next_multiple_of(ALIGNMENT);
    let size = (image + entry.image.len()).next_multiple_of(ALIGNMENT);
    let words = |section: &mut Vec<u8>, words: &[usize]| {
        section.extend(words.iter().flat_map(|&word| (word as u64).to_le_bytes()));
    };

    section.extend(MAGIC);
    section.extend(1_u32.to_le_bytes());
    words(section, &[size, HEADER_SIZE, ENTRY_SIZE]);
    section.extend((entry.image_kind as u16).to_le_bytes());
    section.extend((entry.producer as u16).to_le_bytes());
    section.extend(0_u32.to_le_bytes());
    words(
        section,
        &[table, entry.strings.len(), image, entry.image.len()],
    );
    let mut offset = first_text;
    for text in texts() {
        words(section, &[offset]);
        offset += text.len() + 1;
    }
    section.extend(texts().flat_map(|text| text.bytes().chain([0])));
    section.resize(start + image, 0);
    section.extend(entry.image);
    let payload = start + image..section.len();
    section.resize(start + size, 0);
    payload
}
