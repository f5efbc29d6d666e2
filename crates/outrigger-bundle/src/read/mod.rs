//! Finds the host piece and the innermost device images of any file.
//!
//! `walk` descends through `containers` until it meets `images`. Damage is recorded and passed by, so the sound
//! parts of a file are always listed.

mod bitstream;
mod card;
mod containers;
mod demangle;
mod format;
mod images;
mod piece;
mod walk;

use std::io;
use std::path::Path;

pub use card::Card;
pub use demangle::demangle;
pub use piece::{Buffer, Piece};

use crate::error::Error;

/// What a file holds. Every string in it may come from the file, so escape it before showing it.
#[derive(Debug, Default)]
pub struct Binary {
    /// The host's code, unless the file has only device code.
    pub host: Option<Host>,
    /// The innermost images, in the order of the file.
    pub images: Vec<Image>,
    /// Outrigger's manifests, which are JSON.
    pub manifests: Vec<Piece>,
    /// What could not be read. [`Image::kernels`] and [`Piece::read`] may find more.
    pub errors: Vec<Error>,
}

/// Where to look in a host file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Search {
    /// Where compilers put device code.
    #[default]
    Sections,
    /// Also in ordinary data, for images that a program loads itself, and in files of unknown formats.
    Everywhere,
}

impl Binary {
    /// Lists the file at `path`. A large file is mapped, and must not be rewritten in place while its pieces live.
    pub fn open(path: &Path, search: Search) -> io::Result<Self> {
        Ok(walk::walk(Piece::of_file(path)?, search))
    }

    /// Lists a file that is in memory.
    pub fn from_bytes(bytes: Vec<u8>, search: Search) -> Self {
        walk::walk(Piece::of_bytes(bytes), search)
    }
}

/// The host's code: the file itself, or the host entry of a bundle.
#[derive(Clone, Debug)]
pub struct Host {
    /// `elf`, `coff`, `pe`, `macho`, `archive`, `asm`, `llvm-bitcode`, `llvm-ir-text` or `unknown`.
    pub kind: &'static str,
    /// Such as `x86_64`, where the file tells.
    pub arch: Option<String>,
    /// Its bytes.
    pub piece: Piece,
}

impl Host {
    /// The usual file extension for this kind.
    pub fn extension(&self) -> &'static str {
        extension(self.kind)
    }
}

/// Code for one device.
#[derive(Clone, Debug)]
pub struct Image {
    /// Such as `ptx`, `cubin`, `hsaco`, `spirv` or `llvm-bitcode`. `docs/inspect.md` lists them.
    pub kind: String,
    /// Such as `sm_90a` or `gfx90a:xnack+`.
    pub arch: Option<String>,
    /// LLVM's target triple, where the image or its container tells.
    pub triple: Option<String>,
    /// The members, sections and bundle entries around it, outermost first.
    pub path: Vec<String>,
    /// Whether one of [`Binary::errors`] is about its contents.
    pub damaged: bool,
    /// Its bytes.
    pub piece: Piece,
    kernels: Kernels,
}

#[derive(Clone, Debug)]
enum Kernels {
    Read(Option<Vec<Kernel>>),
    /// A fatbin's headers tell everything else, so its entries stay compressed until someone asks.
    Later(fn(&[u8]) -> Result<images::Contents, Error>),
}

impl Image {
    /// The image's kernels, or `None` if its format does not tell. This may decompress the image into `buffer`.
    pub fn kernels(&self, buffer: &mut Buffer) -> Result<Option<Vec<Kernel>>, Error> {
        match &self.kernels {
            Kernels::Read(kernels) => Ok(kernels.clone()),
            Kernels::Later(read) => match read(self.read(buffer)?) {
                Ok(contents) => Ok(contents.kernels),
                Err(error) => Err(self.within(self.piece.locate(error))),
            },
        }
    }

    /// Like [`Piece::read`], but an error also names the containers around the image.
    pub fn read<'a>(&'a self, buffer: &'a mut Buffer) -> Result<&'a [u8], Error> {
        self.piece.read(buffer).map_err(|error| self.within(error))
    }

    /// The usual file extension for this kind.
    pub fn extension(&self) -> &'static str {
        extension(&self.kind)
    }

    fn within(&self, error: Error) -> Error {
        Error {
            path: self.path.clone(),
            ..error
        }
    }
}

/// An entry point of an image.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Kernel {
    /// Its symbol.
    pub name: String,
    /// Registers for each thread. On AMD GPUs, the vector registers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registers: Option<u64>,
    /// Bytes of statically allocated shared memory for each block.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shared_bytes: Option<u64>,
    /// On AMD GPUs, the size of each parameter that a launch passes.
    #[serde(skip)]
    pub parameter_sizes: Vec<u64>,
}

impl Kernel {
    fn named(name: &[u8]) -> Self {
        Self {
            name: crate::bytes::text(name),
            ..Self::default()
        }
    }
}

fn extension(kind: &str) -> &'static str {
    match kind {
        "ptx" => "ptx",
        "outrigger-ir" => "ir",
        "cubin" => "cubin",
        "nvvm-lto-ir" => "ltoir",
        "hsaco" => "hsaco",
        "spirv" => "spv",
        "dxil" => "dxil",
        "dxbc" => "dxbc",
        "zebin" => "zebin",
        "llvm-bitcode" => "bc",
        "llvm-ir-text" => "ll",
        "asm" | "host-asm" | "amdgcn-asm" => "s",
        "elf" | "host-elf" | "intel-opencl-cpu" | "intel-ir-wrapper-elf" => "elf",
        "coff" | "host-coff" => "obj",
        "pe" | "host-pe" => "pe",
        "macho" | "host-macho" => "macho",
        "archive" => "a",
        "opencl-c" => "cl",
        "wgsl" => "wgsl",
        "glsl" => "glsl",
        "hlsl" => "hlsl",
        "msl" => "metal",
        _ => "bin",
    }
}
