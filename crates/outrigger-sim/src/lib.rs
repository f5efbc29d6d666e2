//! Parses and executes PTX on the CPU, with checks, behind the CUDA driver API. Internal.
//!
//! `ptx` parses text, `decode` turns it into a `program`, `exec` runs that on `memory` and asks `check` what is wrong,
//! and [`driver`] is the only way in. [`profile`] keeps counts for the command line to read.
//!
//! The same sources are also compiled by one call of rustc, with `--cfg libcuda`, into the library that `outrigger sim`
//! puts in place of NVIDIA's. That build has no other crate to use.

// The formulas are written as the PTX manual writes them, with C's precedence.
#![allow(clippy::precedence)]

mod card;
mod check;
mod decode;
pub mod driver;
mod exec;
mod float;
mod memory;
pub mod profile;
mod program;
mod ptx;
mod status;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic is reported as a failed call, and must not make every later call panic too.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
