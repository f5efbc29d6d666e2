//! Reads every fat-binary container, and writes Outrigger's. Internal.

mod bytes;
mod compression;
mod error;
pub mod fatbin;
pub mod offload;

pub use compression::MAX_DECOMPRESSED;
pub use error::Error;
