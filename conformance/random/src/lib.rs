//! Compares what random programs do on a device with an unoptimised build for the host.
//!
//! The reference is not `host` in the same executable, since rustc's optimiser shares faults with ours.

pub mod build;
pub mod judge;
pub mod shrink;
