//! A matrix times a vector, with one row for each item, as a user would write it. The twins are in `peers/rows.cu`.

use std::hint::black_box;

use half::{bf16, f16};
use outrigger::{Device, Error, Math};

use crate::cases::Bench;

const ROWS: usize = 512;
const COLUMNS: usize = 2048;
const WEIGHTS: (u32, f32, f32) = (21, -1.0, 2.0);
const VECTOR: (u32, f32, f32) = (22, -1.0, 2.0);

pub fn of_floats<M: Math>(bench: &Bench, dev: &Device<M>, columns: usize) -> Result<f64, Error> {
    product(bench, dev, columns, f32::from, f32::from)
}

pub fn of_f16(bench: &Bench) -> Result<f64, Error> {
    product(bench, &bench.fast, COLUMNS, f16::from_f32, f16::to_f32)
}

pub fn of_bf16(bench: &Bench) -> Result<f64, Error> {
    product(bench, &bench.fast, COLUMNS, bf16::from_f32, bf16::to_f32)
}

fn product<M: Math, W: Copy + Send + Sync + 'static>(
    bench: &Bench,
    dev: &Device<M>,
    columns: usize,
    narrow: impl Fn(f32) -> W,
    widen: impl Fn(W) -> f32 + Sync,
) -> Result<f64, Error> {
    let n = black_box(columns);
    let weights = bench.upload(ROWS * n, WEIGHTS, narrow)?;
    let x = bench.upload(n, VECTOR, f32::from)?;
    bench.run(dev.buffer(ROWS, 0.0f32)?, |out| {
        dev.for_each(out, |row, out| {
            let row = &weights[row * n..][..n];
            *out = row.iter().zip(&x[..]).map(|(&w, x)| widen(w) * x).sum();
        })
    })
}

fn byte(number: f32) -> i8 {
    (127.0 * number) as i8
}

/// Integers may be regrouped without `fast_math`.
pub fn of_bytes(bench: &Bench) -> Result<f64, Error> {
    let n = black_box(2 * COLUMNS);
    let weights = bench.upload(ROWS * n, WEIGHTS, byte)?;
    let x = bench.upload(n, VECTOR, byte)?;
    bench.run(bench.exact.buffer(ROWS, 0)?, |out| {
        bench.exact.for_each(out, |row, out| {
            let mut sum = 0;
            for k in 0..n {
                sum += i32::from(weights[row * n + k]) * i32::from(x[k]);
            }
            *out = sum;
        })
    })
}

/// Bytes in groups of 32, each with a scale.
pub fn of_groups(bench: &Bench) -> Result<f64, Error> {
    let n = black_box(COLUMNS);
    let quants = bench.upload(ROWS * n, WEIGHTS, byte)?;
    let scales = bench.upload(ROWS * n / 32, (23, 0.0, 1.0), f32::from)?;
    let x = bench.upload(n, VECTOR, f32::from)?;
    let dot = |q: &[i8], x: &[f32]| q.iter().zip(x).map(|(&q, x)| f32::from(q) * x).sum::<f32>();
    bench.run(bench.fast.buffer(ROWS, 0.0f32)?, |out| {
        bench.fast.for_each(out, |row, out| {
            let groups = quants[row * n..][..n]
                .chunks_exact(32)
                .zip(x.chunks_exact(32));
            let scaled = groups.zip(&scales[row * n / 32..]);
            *out = scaled.map(|((q, x), scale)| scale * dot(q, x)).sum();
        })
    })
}

/// Divides each row by its root mean square, and weighs its columns.
pub fn normalised(bench: &Bench) -> Result<f64, Error> {
    let n = black_box(COLUMNS);
    let gains = bench.upload(n, VECTOR, f32::from)?;
    bench.run(bench.upload(ROWS * n, WEIGHTS, f32::from)?, |rows| {
        bench.fast.for_each_chunk(rows, n, |_, row| {
            let squares: f32 = row.iter().map(|v| v * v).sum();
            let scale = 1.0 / (squares / n as f32 + 1e-5).sqrt();
            for (v, gain) in row.iter_mut().zip(&gains[..]) {
                *v *= scale * gain;
            }
        })
    })
}
