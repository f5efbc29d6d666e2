//! What every contestant has in common. `peers/protocol.h` is the same for C++.
//!
//! A contestant is started with a workload's name. It makes the inputs, runs the workload once and prints the output's
//! checksum. For each line on its standard input, it then runs the workload again and prints the milliseconds taken.

use std::io::stdin;
use std::time::Instant;

/// 32 scrambled bits.
pub fn word(index: usize, seed: u32) -> u32 {
    let mut hash = (index as u32).wrapping_add(seed.wrapping_mul(0x9E37_79B9));
    hash = (hash ^ (hash >> 16)).wrapping_mul(0x85EB_CA6B);
    hash = (hash ^ (hash >> 13)).wrapping_mul(0xC2B2_AE35);
    hash ^ (hash >> 16)
}

/// A number in `0.0..1.0` that is exact in an `f32`.
fn uniform(index: usize, seed: u32) -> f32 {
    (word(index, seed) >> 8) as f32 / 16_777_216.0
}

/// Numbers from `low` up to `low + span`. With a power of two for `span`, they have the same bits with or without FMA.
pub fn input(length: usize, seed: u32, low: f32, span: f32) -> Vec<f32> {
    (0..length)
        .map(|index| low + span * uniform(index, seed))
        .collect()
}

/// A weighted sum of an output. Signed weights keep it small, so that a few wrong or misplaced items show. Those of
/// `mandelbrot` are positive, because its boundary changes with rounding.
pub fn checksum(workload: &str, output: &[f32]) -> f64 {
    let bias = if workload == "mandelbrot" { 0.5 } else { -0.5 };
    let weighted = |(index, &value)| f64::from(value) * (f64::from(uniform(index, 99)) + bias);
    output.iter().enumerate().map(weighted).sum()
}

/// Plays a contestant's part, after its first run.
pub fn serve(checksum: f64, mut run: impl FnMut()) {
    println!("{checksum:e}");
    for _ in stdin().lines().map_while(Result::ok) {
        let start = Instant::now();
        run();
        println!("{}", start.elapsed().as_secs_f64() * 1e3);
    }
}
