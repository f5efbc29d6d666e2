//! The simulator as part of a Rust program, which asks for reports instead of having them printed.

use std::cell::RefCell;

use outrigger_bundle::fatbin::{self, EntryKind};

use crate::card;
use crate::status::Failure;

const KEPT_REPORTS: usize = 16;

thread_local! {
    static REPORTS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// Why the calls that failed on this thread since the last time did so, oldest first.
///
/// A kernel's fault is sticky: each later call in its context fails with the same report, on whichever thread.
pub fn take_reports() -> Vec<String> {
    REPORTS.take()
}

/// The newest PTX in a fatbin that the simulated card accepts. Failing that, the PTX in one of its cubins.
pub fn ptx_in_fatbin(bytes: &[u8]) -> Result<Vec<u8>, String> {
    let mut entries = fatbin::entries(bytes)
        .collect::<Result<Vec<_>, _>>()
        .map_err(|error| error.to_string())?;
    entries.retain(|entry| entry.sm <= card::ARCHITECTURE);
    entries.sort_by_key(|entry| (entry.kind == EntryKind::Ptx, entry.sm));
    for entry in entries.iter().rev() {
        let bytes = entry.bytes().map_err(|error| error.to_string())?;
        if entry.kind == EntryKind::Ptx {
            return Ok(bytes.into());
        }
        if let Some(ptx) = super::cubin::ptx(&bytes) {
            return Ok(ptx);
        }
    }
    Err("the fatbin holds no PTX for sm_90 or older; add -gencode arch=compute_90,code=compute_90 to nvcc's flags".into())
}

pub fn initialise() {}

pub fn check_failed(_: &Failure) {}

pub fn call_failed(_: &str, failure: &Failure) {
    // A call from a thread's destructors has nowhere to leave its report.
    let _ = REPORTS.try_with(|reports| {
        let mut reports = reports.borrow_mut();
        if reports.last() != Some(&failure.text) {
            if reports.len() == KEPT_REPORTS {
                reports.remove(0);
            }
            reports.push(failure.text.clone());
        }
    });
}

pub fn missing(_: &str) -> Option<*const std::ffi::c_void> {
    None
}
