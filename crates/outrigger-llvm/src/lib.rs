//! A small wrapper over LLVM's C API, opened at run time from the Rust toolchain. Internal to Outrigger.
//!
//! Call [`load`] first. Handles are `Copy` and borrow their [`Context`], and each method checks the kind of object
//! that it is given. One rule is left to the caller, as in LLVM itself: a handle must not be used after its object
//! was erased, whether directly, by a pass, or by dropping its module.

mod attribute;
mod block;
mod builder;
mod constant;
mod context;
mod debug_info;
mod dialect;
mod disassembler;
mod global;
mod instruction;
mod library;
mod line_table;
mod machine;
mod module;
mod self_test;
mod sys;
mod types;
mod value;

pub use attribute::{Attribute, On, memory, unwind_table};
pub use block::Block;
pub use builder::Builder;
pub use constant::Image;
pub use context::Context;
pub use debug_info::{DebugType, Frame, Location, Tag};
pub use disassembler::Disassembler;
pub use global::{Convention, Linkage};
pub use instruction::{FastMath, Opcode, Ordering, Predicate, Update};
pub use library::{Error, KNOWN_VERSIONS, load, on_fatal_error, set_options, toolchain_library};
pub use line_table::LineTable;
pub use machine::{Machine, Output};
pub use module::Module;
pub use types::{Type, TypeKind};
pub use value::{Kind, Value};
