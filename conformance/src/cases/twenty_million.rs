//! Checks a map, a reduction and a counting launch over 20 million items.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::Device;

use crate::support::{Outcome, exact, same};

pub fn check(dev: &Device) -> Outcome {
    let (n, factor) = black_box((20_000_003usize, 2_654_435_761u32));
    let data: Vec<u32> = (1..=n as u32).map(|i| i.wrapping_mul(factor)).collect();

    exact(dev, "map", n, 0xdead_beefu32, |i, out| {
        *out ^= data[n - 1 - i].wrapping_add(i as u32)
    })?;

    let total = dev.reduce(0..n, 0, |i| u64::from(data[i]), |a, b| a + b)?;
    same(
        "total",
        &[total],
        &[data.iter().map(|&x| u64::from(x)).sum()],
    )?;

    let bins: Vec<AtomicU32> = (0..4096).map(|_| AtomicU32::new(1)).collect();
    dev.for_range(0..n, |i| {
        bins[data[i] as usize >> 20].fetch_add(1, Relaxed);
    })?;
    let mut want = vec![1; 4096];
    data.iter().for_each(|&x| want[x as usize >> 20] += 1);
    same(
        "bins",
        &bins
            .into_iter()
            .map(AtomicU32::into_inner)
            .collect::<Vec<_>>(),
        &want,
    )?;
    Ok(())
}
