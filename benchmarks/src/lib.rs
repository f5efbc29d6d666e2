//! The workloads that every device is timed on, and the way to time them beside other programs.

pub mod contest;
pub mod primitives;
pub mod process;
pub mod products;
pub mod protocol;
pub mod workloads;
