//! Finds a program's code for each GPU in a file.

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use outrigger_abi::signature::Declared;
use outrigger_bundle::{Binary, Buffer, Search, cuda};
use outrigger_loader::Image;

/// Far above any real image, so that an endless stream is refused.
const MOST_BYTES: u64 = 1 << 30;

pub fn read(path: &Path) -> anyhow::Result<Vec<Image>> {
    let binary = match path.as_os_str() == "-" {
        true => read_standard_input(),
        false => Binary::open(path, Search::Sections).map_err(Into::into),
    };
    binary
        .and_then(programs)
        .with_context(|| format!("cannot load {path:?}"))
}

fn read_standard_input() -> anyhow::Result<Binary> {
    let mut bytes = Vec::new();
    std::io::stdin().take(MOST_BYTES).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() < MOST_BYTES as usize,
        "it is over 1 GiB; save it to a file"
    );
    Ok(Binary::from_bytes(bytes, Search::Sections))
}

fn programs(binary: Binary) -> anyhow::Result<Vec<Image>> {
    const WAY_OUT: &str =
        "build it with `cargo outrigger build --whole-program`, or link it with LLVM's GPU libc";
    if let Some(error) = binary.errors.first() {
        bail!("{error}");
    }
    let mut images = Vec::new();
    for image in &binary.images {
        let mut buffer = Buffer::default();
        let kernels = match image.kind.as_str() {
            "ptx" | "cubin" => cuda_kernels(image.read(&mut buffer)?)?,
            "hsaco" => {
                let kernels = image.kernels(&mut buffer)?.into_iter().flatten();
                kernels
                    .map(|kernel| (kernel.name, kernel.parameter_sizes))
                    .collect()
            }
            _ => continue,
        };
        images.push(Image {
            kind: image.kind.clone(),
            arch: image.arch.clone().unwrap_or("an unknown GPU".into()),
            bytes: image.read(&mut buffer)?.into(),
            kernels,
        });
    }
    ensure!(
        !images.is_empty(),
        "it holds no PTX, cubin or hsaco; {WAY_OUT}"
    );
    images.retain(|image| image.kernels.contains_key("_start"));
    ensure!(!images.is_empty(), "it has no kernel `_start`; {WAY_OUT}");
    Ok(images)
}

fn cuda_kernels(image: &[u8]) -> anyhow::Result<HashMap<String, Vec<u64>>> {
    let size = |parameter: &Declared| match parameter {
        Declared::Typed { slot, .. } => slot.size,
        Declared::Placed { size, .. } => *size,
    };
    let signatures = cuda::signatures(image)
        .map_err(|why| anyhow!(why))?
        .into_iter();
    Ok(signatures
        .map(|(name, versions)| (name, versions[0].iter().map(size).collect()))
        .collect())
}
