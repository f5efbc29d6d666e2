//! The IR through its public interface.

mod files;
mod folding;
mod structure;
