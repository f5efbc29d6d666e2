//! Reads every fat-binary container, and writes Outrigger's. Internal.
//!
//! `Binary::open` lists a file's device images without expanding them, and each `Piece` gives its bytes on demand.
//! Without the `read` feature only [`offload`], [`fatbin`] and [`cuda`] remain, in pure Rust.

// The light build uses only part of the shared plumbing.
#![cfg_attr(not(feature = "read"), allow(dead_code))]

mod bytes;
mod compression;
pub mod cuda;
mod elf;
mod error;
pub mod fatbin;
mod names;
pub mod offload;
#[cfg(feature = "read")]
mod read;

pub use compression::MAX_DECOMPRESSED;
pub use error::Error;
#[cfg(feature = "read")]
pub use read::{Binary, Buffer, Card, Host, Image, Kernel, Piece, Search, demangle};
