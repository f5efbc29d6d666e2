//! The readers and the writer, through the crate's interface.

mod corpus;
mod damage;
mod offload;
