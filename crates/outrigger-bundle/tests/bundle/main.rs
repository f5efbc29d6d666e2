//! The readers and the writer, through the crate's interface.

mod offload;
