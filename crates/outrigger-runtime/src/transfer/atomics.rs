//! Carries captured atomics to a device and back without losing an update.

use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use super::regions::Regions;
use super::turns::Turn;
use crate::{Error, ErrorKind};

/// Atomics of one width, in a row in host memory.
#[derive(Clone, Copy)]
pub struct Cells {
    pub start: usize,
    pub bytes: usize,
    pub width: u8,
}

/// The values that a launch's atomics had when it began. While it lives, no other launch uses those atomics.
pub struct Snapshot {
    /// Disjoint, in the order of their addresses.
    runs: Vec<(Cells, Vec<u8>)>,
    _turn: Option<Turn>,
}

/// Runs `$body` with `$atomic` bound to the atomic at an address.
macro_rules! with_atomic {
    ($address:expr, $width:expr, |$atomic:ident| $body:expr) => {
        with_atomic!($address, $width, $atomic, $body, 1 => AtomicU8, 2 => AtomicU16, 4 => AtomicU32, _ => AtomicU64)
    };
    ($address:expr, $width:expr, $atomic:ident, $body:expr, $($case:pat => $ty:ty),*) => {
        match $width {
            $($case => {
                // SAFETY: the function's caller vouches that there is an atomic of this width.
                let $atomic = unsafe { <$ty>::from_ptr(with_exposed_provenance_mut($address)) };
                $body
            })*
        }
    };
}

impl Snapshot {
    /// Waits for launches that share any of the atomics, and reads them.
    ///
    /// # Safety
    ///
    /// The atomics must be alive.
    pub unsafe fn take(found: &[Cells]) -> Self {
        let cells = disjoint(found);
        let turn = (!cells.is_empty()).then(|| {
            Turn::to_copy(
                cells
                    .iter()
                    .map(|run| run.start..run.start + run.bytes)
                    .collect(),
            )
        });
        let read = |run: Cells| {
            let mut values = Vec::with_capacity(run.bytes);
            for address in (run.start..run.start + run.bytes).step_by(run.width.into()) {
                with_atomic!(address, run.width, |atomic| values
                    .extend(atomic.load(Acquire).to_le_bytes()));
            }
            (run, values)
        };
        Snapshot {
            runs: cells.into_iter().map(read).collect(),
            _turn: turn,
        }
    }

    /// Each run's address and values.
    pub fn runs(&self) -> impl Iterator<Item = (usize, &[u8])> {
        self.runs
            .iter()
            .map(|(cells, values)| (cells.start, &values[..]))
    }

    /// Stores the values that the device changed. Gives the number of bytes fetched, and whether any had changed.
    ///
    /// # Safety
    ///
    /// The atomics must be alive.
    pub unsafe fn write_back(&self, regions: &Regions) -> Result<(usize, bool), Error> {
        // All atomics lie in the staging block, in order, so one copy fetches them.
        let (Some((first, _)), Some((last, _))) = (self.runs.first(), self.runs.last()) else {
            return Ok((0, false));
        };
        let base = regions.address_of(first.start);
        let fetched = regions.read(
            base,
            (regions.address_of(last.start) - base) as usize + last.bytes,
        )?;
        let number = |bytes: &[u8]| {
            bytes
                .iter()
                .rev()
                .fold(0, |number, &byte| number << 8 | u64::from(byte))
        };
        let mut clashes = 0;
        let mut has_changed = false;
        for (cells, before) in &self.runs {
            let after =
                &fetched[(regions.address_of(cells.start) - base) as usize..][..cells.bytes];
            // SAFETY: these bytes were sent as numbers, and the kernel stores only numbers there.
            let after = unsafe { after.assume_init_ref() };
            has_changed |= before != after;
            let width = usize::from(cells.width);
            for (index, (old, new)) in before.chunks(width).zip(after.chunks(width)).enumerate() {
                let stored = old == new
                    || with_atomic!(cells.start + index * width, width, |atomic| atomic
                        .compare_exchange(number(old) as _, number(new) as _, AcqRel, Acquire)
                        .is_ok());
                clashes += usize::from(!stored);
            }
        }
        if clashes != 0 {
            let message = format!(
                "host code changed {clashes} atomic(s) while a loop changed the device's copy, and the host's values \
                 were kept; update them before or after the loop, or give the loop its own"
            );
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        Ok((fetched.len(), has_changed))
    }
}

/// Sorts runs, drops what was reached twice, and joins neighbours.
fn disjoint(found: &[Cells]) -> Vec<Cells> {
    let mut sorted = found.to_vec();
    sorted.sort_unstable_by_key(|run| run.start);
    sorted.dedup_by(|run, kept| {
        let joins = run.start < kept.start + kept.bytes
            || (run.start == kept.start + kept.bytes && run.width == kept.width);
        if joins {
            kept.bytes = kept.bytes.max(run.start + run.bytes - kept.start);
        }
        joins
    });
    sorted
}
