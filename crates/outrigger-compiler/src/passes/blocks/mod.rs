//! The passes for loops over blocks.
//!
//! A thread loop starts as a call with a closure. [`open`] inlines that into an opaque loop, so that the other passes
//! see the block as one function, and can follow captures and prove checks across its threads. [`arrays`] measures
//! the block's arrays and loops. [`outline`] then makes each body a function again, with plain values as arguments.
//! What becomes of those on each target is in `backend/blocks`.

pub mod arrays;
pub mod open;
pub mod outline;
