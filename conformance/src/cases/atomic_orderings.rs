//! Checks that the last item to finish sees what the others have stored, with each way to release and acquire.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU32, compiler_fence, fence};

use outrigger::Device;

use crate::support::{Outcome, same, words};

const WAYS: usize = 6;
/// Enough for several blocks, and few enough to count in a byte.
const ITEMS: usize = 250;

/// Counts an item, and gives how many came before it.
fn arrive(way: usize, word: &AtomicU32, byte: &AtomicU8) -> u32 {
    match way {
        0 => word.fetch_add(1, AcqRel),
        1 => word.fetch_sub(1, SeqCst).wrapping_neg(),
        2 => byte.fetch_add(1, AcqRel).into(),
        3 => {
            fence(Release);
            let before = word.fetch_add(1, Relaxed);
            compiler_fence(SeqCst);
            fence(Acquire);
            before
        }
        4 => word
            .fetch_update(AcqRel, Relaxed, |count| Some(count + 1))
            .unwrap_or(0),
        // Only the ordering for a failure acquires.
        _ => {
            let before = word.fetch_add(1, Release);
            _ = word.compare_exchange(u32::MAX, 0, Relaxed, Acquire);
            before
        }
    }
}

pub fn check(dev: &Device) -> Outcome {
    let data = words(1, ITEMS);
    let mut totals = Vec::new();
    for way in 0..WAYS {
        let parts = Vec::from_iter(data.iter().map(|_| AtomicU32::new(0)));
        let (word, byte, total) = (AtomicU32::new(0), AtomicU8::new(0), AtomicU32::new(0));
        dev.for_range(0..data.len(), |i| {
            parts[i].store(data[i], Relaxed);
            if arrive(way, &word, &byte) as usize == ITEMS - 1 {
                let loaded = parts.iter().map(|part| part.load(Relaxed));
                total.swap(loaded.fold(0, u32::wrapping_add), SeqCst);
            }
        })?;
        totals.push(total.into_inner());
    }
    let total = data.into_iter().fold(0, u32::wrapping_add);
    same("totals", &totals, &[total; WAYS])
}
