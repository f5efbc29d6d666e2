//! Runs ordinary Rust closures on GPUs and SIMD CPUs.
//!
//! A rayon program needs only [another prelude](iter):
//!
//! ```
//! use outrigger::prelude::*;
//!
//! let (x, y) = (vec![1.0f32, 2.0, 3.0], vec![10.0f32; 3]);
//! assert_eq!(x.par_iter().zip(&y).map(|(x, y)| x * y).sum::<f32>(), 60.0);
//! ```
//!
//! A [`Device`] has loops by index, in which a failure is a value:
//!
//! ```
//! # fn main() -> Result<(), outrigger::Error> {
//! let dev = outrigger::Device::open()?;
//! let x = vec![1.0f32, 2.0, 3.0];
//! let mut y = vec![10.0f32; 3];
//! dev.for_each(&mut y, |i, y| *y += 2.0 * x[i])?;
//! assert_eq!(y, [12.0, 14.0, 16.0]);
//! # Ok(()) }
//! ```
//!
//! After a plain `cargo build`, loops run on the `host` device: the closure as rustc compiled it, on rayon's threads.
//! `cargo outrigger build` also compiles each closure, with all that it calls and captures, for the other devices.
//!
//! # What a loop means
//!
//! - Integers, and float `+ - * / sqrt mul_add`, give the host's bits. Other math functions are within 2 ulp.
//! - A loop may capture, call and return anything. `host` and `cpu` run all of it. A GPU gets a copy of plain data,
//!   references, `std`'s collections, trait objects and atomics, and fails only at an item that uses what it cannot
//!   have, such as a lock or a C function.
//! - A panic is an [`Error`] with the message, the line and the item. Outputs then hold valid but unspecified values.
//! - On `host`, the line comes from a panic hook that is chained to the program's own when the first loop runs. With
//!   `panic = "abort"`, a panic on `host` aborts.

/// Calls a macro with the members of each tuple of up to twelve.
macro_rules! for_tuples {
    ($then:ident) => {
        for_tuples!($then [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
    };
    ($then:ident [$($done:tt)*]) => {};
    ($then:ident [$($member:ident $index:tt)*] $next:ident $place:tt $($rest:tt)*) => {
        $then!($($member $index,)* $next $place);
        for_tuples!($then [$($member $index)* $next $place] $($rest)*);
    };
}

mod atomic;
mod batch;
pub mod block;
mod buffer;
mod device;
mod export;
mod extent;
mod group;
pub mod iter;
mod job;
mod loops;
mod module;
mod numbers;
mod outputs;
pub mod prelude;
mod primitives;
mod producer;
mod reduce;
mod resident;
#[doc(hidden)]
pub mod substitutes;
mod view;

pub use atomic::{AtomicF32, AtomicF64};
pub use buffer::{Buffer, HasAtomic};
pub use device::{Device, Exact, FastMath, Math};
pub use group::Group;
pub use module::{Call, Module};
pub use outputs::{ChunkLengths, Lend, Output, Outputs};
pub use outrigger_abi::export::Thread;
pub use outrigger_runtime::{Error, ErrorKind, Limits};
pub use primitives::SortKey;
pub use producer::Indices;
pub use resident::Resident;
pub use view::{View, ViewMut};

/// Whether this code is running in an extracted kernel, which includes the `cpu` device, and not as host code.
///
/// ```
/// assert!(!outrigger::on_device());
/// ```
#[inline]
pub fn on_device() -> bool {
    cfg!(outrigger_offload) && outrigger_abi::intrinsic::on_device()
}

/// What [`export!`] expands to.
#[doc(hidden)]
pub mod __export {
    pub use outrigger_abi::VERSION;
    pub use outrigger_abi::export::{Export, OUTRIGGER_EXPORT_MARK};
}

/// What [`extent!`] expands to.
#[doc(hidden)]
pub use outrigger_abi::extent as __extent;

/// Runs the code in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/getting-started.md")]
#[doc = include_str!("../../../docs/porting.md")]
#[doc = include_str!("../../../docs/loops.md")]
#[doc = include_str!("../../../docs/crates.md")]
#[doc = include_str!("../../../docs/blocks.md")]
#[doc = include_str!("../../../docs/batches.md")]
#[doc = include_str!("../../../docs/performance.md")]
#[doc = include_str!("../../../docs/devices.md")]
#[doc = include_str!("../../../docs/several-devices.md")]
#[doc = include_str!("../../../docs/cuda-kernels.md")]
#[doc = include_str!("../../../docs/loader.md")]
struct Manual;
