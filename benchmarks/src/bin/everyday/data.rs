//! Seeded inputs, and checksums of results.

use std::hint::black_box;

pub fn words(seed: u64, n: usize) -> Vec<u32> {
    let mix = |x: u64| {
        let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        ((x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32) as u32
    };
    (0..black_box(n) as u64)
        .map(|i| mix((seed << 40) + i))
        .collect()
}

pub fn bytes(seed: u64, n: usize) -> Vec<u8> {
    words(seed, n).into_iter().map(|w| w as u8).collect()
}

pub fn floats(seed: u64, n: usize) -> Vec<f32> {
    words(seed, n)
        .into_iter()
        .map(|w| (w >> 8) as f32 / 8_388_608.0 - 1.0)
        .collect()
}

pub fn checksum<T: Copy + Into<f64>>(items: &[T]) -> f64 {
    items
        .iter()
        .enumerate()
        .map(|(i, &x)| x.into().abs() * (1 + i % 13) as f64)
        .sum()
}
