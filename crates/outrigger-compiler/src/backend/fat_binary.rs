//! The entry that each target's image gets in a fat binary.

use outrigger_abi::manifest::Target;
use outrigger_bundle::offload::{self, Entry, ImageKind, Producer};

/// Adds an image to a fat binary, and gives its place there.
pub fn append(
    container: &mut Vec<u8>,
    target: Target,
    [triple, arch]: [&str; 2],
    image: &[u8],
) -> std::ops::Range<usize> {
    let (image_kind, producer) = match target {
        Target::Cpu => (ImageKind::Object, Producer::None),
        Target::Cuda => (ImageKind::Ptx, Producer::Cuda),
        Target::Hip => (ImageKind::Object, Producer::Hip),
        Target::Wgpu | Target::OpenCl => (ImageKind::None, Producer::None),
    };
    let strings = &[("triple", triple), ("arch", arch)];
    offload::append(
        container,
        &Entry {
            image_kind,
            producer,
            strings,
            image,
        },
    )
}
