//! A piece of host or device code, on its way to a listing.

use outrigger_bundle::{Buffer, Error, Host, Image};

/// Code of one kind, in memory.
#[derive(Clone)]
pub struct Code {
    pub(crate) kind: String,
    pub(crate) arch: Option<String>,
    /// Some tools tell formats apart by the names of their files.
    pub(crate) extension: String,
    pub(crate) bytes: Vec<u8>,
}

impl Code {
    /// A device's code.
    pub fn of_image(image: &Image) -> Result<Self, Error> {
        Ok(Self {
            kind: image.kind.clone(),
            arch: image.arch.clone(),
            extension: image.extension().to_owned(),
            bytes: image.read(&mut Buffer::default())?.to_vec(),
        })
    }

    /// The host's code.
    pub fn of_host(host: &Host) -> Result<Self, Error> {
        Ok(Self {
            kind: host.kind.to_owned(),
            arch: host.arch.clone(),
            extension: host.extension().to_owned(),
            bytes: host.piece.read(&mut Buffer::default())?.to_vec(),
        })
    }

    pub(crate) fn of_llvm_text(bytes: Vec<u8>) -> Self {
        Self {
            kind: "llvm-ir-text".to_owned(),
            arch: None,
            extension: "ll".to_owned(),
            bytes,
        }
    }

    /// The architecture without its features: `gfx90a` of `gfx90a:xnack+`.
    pub(crate) fn processor(&self) -> Option<&str> {
        self.arch.as_deref()?.split(':').next()
    }
}
