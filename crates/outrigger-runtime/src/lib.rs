//! Outrigger's drivers, transfers and launches. Internal to Outrigger.
//!
//! `driver` and `rpc` are public for the loader alone.

pub mod batch;
pub mod choice;
mod device;
#[doc(hidden)]
pub mod driver;
mod error;
pub mod foreign;
mod history;
pub mod host;
mod image;
mod launch;
mod limits;
mod log;
mod process;
mod program;
pub mod registry;
#[doc(hidden)]
pub mod rpc;
mod schedule;
pub mod size;
mod stack;
mod transfer;

pub use device::Device;
pub use device::memory::Memory;
pub use error::{Error, ErrorKind};
pub use host::Manner;
pub use launch::{
    Closure, Fallback, Moment, has_code, is_card, launch, needs_host_results, traffic,
};
pub use limits::Limits;
pub use program::Launch;
pub use transfer::{Kept, Term};

/// Locks a mutex whose data no panic can leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
