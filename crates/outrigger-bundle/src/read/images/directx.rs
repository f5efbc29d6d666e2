//! DirectX's container of named parts. The `DXIL` part is bitcode, and shaders before model 6 have none.

use super::{Contents, llvm};
use crate::bytes::Fields;
use crate::error::Result;

/// The prefixes of shader profiles, by the number of their stage.
const STAGES: [&str; 15] = [
    "ps", "vs", "gs", "hs", "ds", "cs", "lib", "lib", "lib", "lib", "lib", "lib", "lib", "ms", "as",
];

pub(super) fn read(data: &[u8]) -> Result<Contents> {
    let container = Fields::new(data, 0, "the DirectX container");
    container.range(0, container.u32(24)?.into())?;
    for index in 0..u64::from(container.u32(28)?) {
        let start = container.u32(32 + 4 * index)? as usize;
        let part = Fields::new(data, start, "a part of the DirectX container");
        let (name, version) = (part.bytes(0, 4)?, || part.u32(8));
        let profile = || {
            let version = version()?;
            Ok(STAGES
                .get(version as usize >> 16)
                .map(|stage| format!("{stage}_{}_{}", version >> 4 & 15, version & 15)))
        };
        match name {
            b"SHEX" | b"SHDR" => {
                return Ok(Contents {
                    arch: profile()?,
                    ..Contents::opaque("dxbc")
                });
            }
            b"DXIL" => {
                let bitcode = part.range(16 + u64::from(part.u32(24)?), part.u32(28)?.into())?;
                let module = llvm::Module::parse(&data[bitcode.clone()])
                    .map_err(|error| error.shifted(bitcode.start))?;
                return Ok(Contents {
                    triple: module.triple,
                    ..Contents::new("dxil", profile()?, module.kernels)
                });
            }
            _ => {}
        }
    }
    Ok(Contents::opaque("dxbc"))
}
