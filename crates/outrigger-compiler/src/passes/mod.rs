//! The passes, one file each. `pipeline.rs` gives their order.

pub mod addresses;
mod arm_assembly;
pub mod bfloats;
pub mod blocks;
pub mod confine;
pub mod dispatch;
pub mod extremes;
pub mod fast_math;
pub mod features;
pub mod halves;
pub mod inline;
pub mod intrinsics;
pub mod key;
pub mod landing_pads;
pub mod left_out;
pub mod literals;
mod neon;
pub mod obstacles;
pub mod overwrites;
pub mod panics;
pub mod parameters;
pub mod peeling;
pub mod pipeline;
pub mod scratch;
pub mod self_test;
pub mod specialise;
pub mod stack;
pub mod unwind;
pub mod verify;

use outrigger_llvm::{Module, Value};

use crate::ir::names;

/// The steps of a loop's module, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Pass {
    Extract,
    Intrinsics,
    FastMath,
    Extremes,
    Halves,
    Cut,
    Inline,
    Open,
    Scratch,
    Features,
    Panics,
    Dispatch,
    Bfloats,
    Obstacles,
    Addresses,
    Literals,
    Parameters,
    LeftOut,
    Overwrites,
    Arrays,
    Specialise,
    Outline,
    Unwind,
    /// Fits a loop over blocks to one target.
    Blocks,
    /// A back end.
    Generate,
}

/// The function that runs one item.
fn item<'c>(module: &Module<'c>) -> Value<'c> {
    module
        .global(names::ITEM)
        .expect("a kernel has its item function")
}
