//! The readers and the writer, through the crate's interface.

mod compilers;
mod corpus;
mod damage;
mod offload;
