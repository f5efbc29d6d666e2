//! Questions about LLVM IR that change nothing.

pub mod address;
pub mod calls;
pub mod constant;
pub mod derived;
pub mod effects;
pub mod faults;
pub mod flow;
pub mod nans;
pub mod places;
pub mod portability;
pub mod sum;
