//! Formats that hold other things, one file each. Each hands its parts back to the walker.

pub(super) mod archive;
pub(super) mod assembly;
pub(super) mod bundle;
mod cuda;
pub(super) mod embedded;
mod gcc;
pub(super) mod native;
mod offload;
pub(super) mod scan;
pub(super) mod sequence;
pub(super) mod text_bundle;
