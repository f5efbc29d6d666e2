//! The passes, one file each. `pipeline.rs` gives their order.

pub mod blocks;
pub mod extremes;
pub mod fast_math;
pub mod features;
pub mod inline;
pub mod intrinsics;
pub mod key;
pub mod landing_pads;
pub mod overwrites;
pub mod panics;
pub mod parameters;
pub mod portability;
pub mod specialise;
pub mod unwind;

use outrigger_llvm::{Module, Value};

use crate::names;

/// The function that runs one item.
fn item<'c>(module: &Module<'c>) -> Value<'c> {
    module
        .global(names::ITEM)
        .expect("a kernel has its item function")
}
