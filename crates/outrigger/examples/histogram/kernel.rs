//! The histogram itself.

use std::sync::atomic::Ordering::Relaxed;

use outrigger::{Buffer, Device, Error, Math};

pub const BINS: usize = 256;
/// The bytes that one block counts.
const TILE: usize = 1 << 14;

/// Adds to each bin the number of bytes that have its value. Only a block's totals touch the device's memory.
pub fn count<M: Math>(
    dev: &Device<M>,
    bytes: &Buffer<u8>,
    totals: &mut Buffer<u32>,
) -> Result<(), Error> {
    let totals = totals.as_atomic();
    dev.for_each_block([bytes.len()], [TILE], |block| {
        let ([start], [length], mut bins) =
            (block.origin(), block.size(), block.shared([BINS], 0u32));
        let counters = bins.as_atomic();
        block.for_range(start..start + length, |i| {
            counters[usize::from(bytes[i])].fetch_add(1, Relaxed);
        });
        block.for_range(0..BINS, |bin| {
            totals[bin].fetch_add(bins[bin], Relaxed);
        });
    })
}
