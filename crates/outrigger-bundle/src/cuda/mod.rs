//! NVIDIA's images, and the parameters of their kernels.

pub(crate) mod cubin;
pub(crate) mod ptx;

use std::collections::BTreeMap;

use outrigger_abi::signature::Declared;

use self::cubin::Cubin;
use self::ptx::Ptx;
use crate::bytes::text;
use crate::elf;
use crate::error::{Error, Result};
use crate::fatbin::{self, EntryKind};

/// For each kernel, every list of parameters that the image has for it.
pub type Signatures = BTreeMap<String, Vec<Vec<Declared>>>;

/// The kernels of one piece of PTX or one cubin.
type Kernels = Vec<(String, Vec<Declared>)>;

/// Reads PTX, a cubin or a fatbin. A driver gets no length with an image, so this also checks that it is whole.
pub fn signatures(image: &[u8]) -> std::result::Result<Signatures, String> {
    let kernels = if image.starts_with(&fatbin::MAGIC) {
        of_fatbin(image)
    } else if cubin::starts(image) {
        of_cubin(image)
    } else if ptx::starts(image) {
        of_ptx(image)
    } else if image.starts_with(elf::MAGIC) {
        return Err(
            "this ELF file is no 64-bit cubin; take its device code out with `outrigger extract`"
                .into(),
        );
    } else {
        return Err(
            "it is neither PTX, a cubin nor a fatbin; pass a file's contents, not its path".into(),
        );
    };
    let mut signatures = Signatures::new();
    for (name, parameters) in kernels.map_err(|error| error.to_string())? {
        let versions = signatures.entry(name).or_default();
        if !versions.contains(&parameters) {
            versions.push(parameters);
        }
    }
    Ok(signatures)
}

/// PTX comes first, since its errors have the parameters' names.
fn of_fatbin(image: &[u8]) -> Result<Kernels> {
    if fatbin::total_size(image)? > image.len() as u64 {
        return Err(Error::new(image.len(), "the fatbin is cut short"));
    }
    let (mut typed, mut placed) = (Vec::new(), Vec::new());
    for entry in fatbin::entries(image) {
        let entry = entry?;
        match entry.kind {
            EntryKind::Ptx => typed.extend(of_ptx(&entry.bytes()?)?),
            EntryKind::Cubin => placed.extend(of_cubin(&entry.bytes()?)?),
            _ => {}
        }
    }
    typed.append(&mut placed);
    Ok(typed)
}

fn of_ptx(image: &[u8]) -> Result<Kernels> {
    // The driver stops at a NUL too.
    let image = &image[..memchr::memchr(0, image).unwrap_or(image.len())];
    let entries = Ptx::parse(image)?.entries.into_iter();
    entries
        .map(|entry| Ok((text(entry.name), entry.parameters(image)?)))
        .collect()
}

fn of_cubin(image: &[u8]) -> Result<Kernels> {
    let cubin = Cubin::parse(image)?;
    let mut parameters = cubin.parameters()?;
    let named = |entry: cubin::Entry| {
        let own = parameters.remove(entry.name).unwrap_or_default();
        (text(entry.name), own)
    };
    Ok(cubin.entries()?.into_iter().map(named).collect())
}
