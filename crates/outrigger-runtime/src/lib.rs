//! Outrigger's drivers, transfers and launches. Internal to Outrigger.

mod blocks;
mod device;
mod driver;
mod error;
pub mod foreign;
pub mod host;
mod launch;
#[cfg(feature = "loader")]
pub mod loader;
mod log;
mod memory;
mod pool;
mod process;
mod program;
pub mod registry;
mod rpc;
mod schedule;
pub mod size;
mod stack;
mod transfer;

pub use device::{Device, Limits};
pub use error::{Error, ErrorKind};
pub use launch::{Launch, launch};
pub use memory::Memory;
pub use transfer::Kept;

/// Locks a mutex whose data no panic can leave half changed.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex
        .lock()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}
