//! Device compilers, disassembly and the explorer's page. Internal to Outrigger.
//!
//! [`Code`] goes through the `compilers` that the [`Settings`] describe until a `reader` can print it, and the result
//! is a [`Listing`] whose lines know their source. The [`explorer`] serves listings to a browser.

mod code;
mod compilers;
pub mod explorer;
mod listing;
mod process;
mod reader;

pub use code::Code;
pub use compilers::{Route, Settings};
pub use listing::{Class, Extent, Listing};
pub use reader::worker::{WORKER_COMMAND, work};
