//! One LLVM offload binary: an image, or Outrigger's manifest.

use crate::bytes::Fields;
use crate::error::Result;
use crate::names::Names;
use crate::offload::{HEADER_SIZE, MANIFEST_KIND};
use crate::read::walk::{Label, Role, Span, Walker, short_name};

pub(super) fn visit(walker: &mut Walker, span: &Span) -> Result<usize> {
    let header = Fields::new(span.data, 0, "an offload binary");
    let version = header.u32(4)?;
    if version != 1 {
        return Err(header.error(format_args!(
            "an offload binary has version {version}, and only 1 is known; unpack it with its own LLVM's llvm-offload-binary"
        )));
    }
    let data = header.bytes(0, header.u64(8)?.max(HEADER_SIZE as u64))?;
    let whole = Fields::new(data, 0, "an offload binary");
    let entry = Fields::new(data, header.u64(16)? as usize, "an offload binary's entry");
    let table = whole.bytes(entry.u64(8)?, entry.u64(16)?.saturating_mul(16))?;
    let image = span.slice(whole.range(entry.u64(24)?, entry.u64(32)?)?);

    let names = Names::within(data);
    let mut label = Label::of(Role::Device);
    for pair in table.chunks_exact(16) {
        let pair = Fields::new(pair, 0, "a string");
        let slot = match names.at(data, pair.u64(0)?)? {
            b"arch" => &mut label.arch,
            b"triple" => &mut label.triple,
            b"kind" => &mut label.kind,
            _ => continue,
        };
        *slot = Some(short_name(names.at(data, pair.u64(8)?)?)).filter(|value| !value.is_empty());
    }
    if label.kind.as_deref() != Some(MANIFEST_KIND) {
        walker.visit(&image, &label);
    } else if walker.spend(&image.piece, image.data.len()) {
        walker.binary.manifests.push(image.piece);
    }
    Ok(data.len())
}
