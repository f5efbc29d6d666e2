//! Outrigger's offload pass and back ends. Internal to Outrigger.
//!
//! [`compile`] takes the inputs of a link and returns objects to add to it. `tests/layers.rs` gives the order of the
//! modules: each uses only those before it.

mod analysis;
mod backend;
mod export;
mod extract;
mod ir;
mod llvm_faults;
mod loops;
mod options;
mod passes;
mod platform;
mod program;
mod report;
mod whole;

pub use backend::{can_generate, cpu_levels};
pub use export::Exported;
pub use loops::{Output, compile};
pub use options::Options;
pub use platform::{Platform, Processor, System};
pub use program::Replacement;
pub use report::{Error, Position, Refusal, Step};
pub use whole::compile as compile_whole;
