//! The kernels in an image of any kind. The driver gets no length with an image, so this also checks that it is whole.

use std::collections::BTreeMap;

use outrigger_abi::signature::Declared;
use outrigger_bundle::fatbin::{self, EntryKind};

use super::{cubin, ptx};

/// For each kernel, every list of parameters that the image has for it.
pub type Signatures = BTreeMap<String, Vec<Vec<Declared>>>;

/// The kernels of one piece of PTX or one cubin.
pub type Kernels = Vec<(String, Vec<Declared>)>;

/// Reads PTX, a cubin or a fatbin.
pub fn signatures(image: &[u8]) -> Result<Signatures, String> {
    let kernels = if image.starts_with(&fatbin::MAGIC) {
        read_fatbin(image)?
    } else if image.starts_with(cubin::MAGIC) {
        cubin::read(image)?
    } else {
        ptx::read(image)?
    };
    let mut signatures = Signatures::new();
    for (name, parameters) in kernels {
        let versions = signatures.entry(name).or_default();
        if !versions.contains(&parameters) {
            versions.push(parameters);
        }
    }
    Ok(signatures)
}

/// PTX comes first, since its errors have the parameters' names.
fn read_fatbin(image: &[u8]) -> Result<Kernels, String> {
    let damaged = |error: outrigger_bundle::Error| error.to_string();
    if fatbin::total_size(image).map_err(damaged)? > image.len() as u64 {
        return Err("the fatbin is cut short".into());
    }
    let (mut typed, mut placed) = (Vec::new(), Vec::new());
    for entry in fatbin::entries(image) {
        let entry = entry.map_err(damaged)?;
        match entry.kind {
            EntryKind::Ptx => typed.extend(ptx::read(&entry.bytes().map_err(damaged)?)?),
            EntryKind::Cubin => placed.extend(cubin::read(&entry.bytes().map_err(damaged)?)?),
            _ => {}
        }
    }
    typed.append(&mut placed);
    Ok(typed)
}
