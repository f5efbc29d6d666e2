//! Outrigger's structured kernel IR. Internal to Outrigger.
//!
//! It is what Vulkan, Metal, Direct3D, OpenGL and OpenCL have in common: one function of nested `if`s and `loop`s,
//! scalars of five types, and memory that is named by a region and an offset. The compiler writes it as text, and
//! the runtime [binds](bind()) its regions to the buffers of a launch before a back end turns it into a shader.
//!
//! ```text
//! kernel double items {
//!   region 0
//!   %0:u32 = index item.0
//!   %1:u32 = shl %0 2:u32
//!   %2:u32 = load region.0 4 %1 0:u32
//!   %3:u32 = add %2 %2
//!   store region.0 4 %1 0:u32 %3
//! }
//! ```

pub mod address;
mod bind;
mod builder;
mod fold;
mod kernel;
pub mod llvmpipe;
mod parse;
mod print;
mod prune;
mod scope;
mod serialise;
mod status;
mod structure;
mod verify;

pub use bind::{Layout, Lookup, Placement, bind};
pub use builder::Builder;
pub use kernel::*;
pub use parse::parse;
pub use prune::prune;
pub use scope::repair_scopes;
pub use serialise::serialise;
pub use status::gate;
pub use structure::{BasicBlock, Edge, Exit, structure};
pub use verify::{DEEPEST, verify};
