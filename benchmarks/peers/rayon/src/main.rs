//! The workloads in safe Rust with rayon, as a contestant.

#[path = "../../../src/protocol.rs"]
mod protocol;

use std::hint::black_box;

use rayon::prelude::*;

use crate::protocol::input;

fn bench(name: &str, length: usize, mut kernel: impl FnMut(&mut [f32])) {
    let mut out = vec![0.0f32; length];
    kernel(&mut out);
    protocol::serve(protocol::checksum(name, &out), || {
        kernel(black_box(&mut out))
    });
}

fn saxpy() {
    const N: usize = 1 << 25;
    let (x, y) = (input(N, 1, 0.0, 1.0), input(N, 2, 0.0, 1.0));
    bench("saxpy", N, |out| {
        out.par_iter_mut()
            .zip(&x)
            .zip(&y)
            .for_each(|((o, x), y)| *o = 2.5 * x + y);
    });
}

fn mandelbrot() {
    const W: usize = 2048;
    const STEP: f32 = 3.0 / W as f32;
    bench("mandelbrot", W * W, |out| {
        out.par_chunks_mut(W).enumerate().for_each(|(y, row)| {
            let ci = -1.5 + y as f32 * STEP;
            for (x, o) in row.iter_mut().enumerate() {
                let cr = -2.0 + x as f32 * STEP;
                let (mut zr, mut zi, mut n) = (0.0f32, 0.0f32, 0);
                while n < 256 && zr * zr + zi * zi <= 4.0 {
                    (zr, zi) = (zr * zr - zi * zi + cr, 2.0 * zr * zi + ci);
                    n += 1;
                }
                *o = n as f32;
            }
        });
    });
}

#[inline]
fn cnd(d: f32) -> f32 {
    let k = 1.0 / (1.0 + 0.2316419 * d.abs());
    let p = k
        * (0.319_381_54
            + k * (-0.356_563_78 + k * (1.781_477_9 + k * (-1.821_255_9 + k * 1.330_274_5))));
    let w = 0.398_942_3 * (-0.5 * d * d).exp() * p;
    if d > 0.0 { 1.0 - w } else { w }
}

fn black_scholes() {
    const N: usize = 1 << 23;
    let (s, k, t) = (
        input(N, 3, 16.0, 32.0),
        input(N, 4, 16.0, 32.0),
        input(N, 5, 0.25, 4.0),
    );
    bench("black_scholes", 2 * N, |out| {
        let (call, put) = out.split_at_mut(N);
        (call, put, &s, &k, &t)
            .into_par_iter()
            .for_each(|(call, put, &s, &k, &t)| {
                let vt = 0.3 * t.sqrt();
                let d1 = ((s / k).ln() + 0.065 * t) / vt;
                let (n1, n2) = (cnd(d1), cnd(d1 - vt));
                let kd = k * (-0.02 * t).exp();
                *call = s * n1 - kd * n2;
                *put = kd * (1.0 - n2) - s * (1.0 - n1);
            });
    });
}

fn blur(name: &str) {
    const W: usize = 4096;
    const B: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];
    let img = input(W * W, 6, 0.0, 1.0);
    let clamp = |v: usize| v.saturating_sub(2).min(W - 1);
    let naive = name == "blur_naive";
    bench(name, W * W, |out| {
        out.par_chunks_mut(W).enumerate().for_each(|(y, row)| {
            let src: [&[f32]; 5] = std::array::from_fn(|j| &img[clamp(y + j) * W..][..W]);
            if naive {
                for (x, o) in row.iter_mut().enumerate() {
                    *o = taps(|j, i| src[j][clamp(x + i)]);
                }
            } else {
                let row = &mut row[..W];
                for x in 2..W - 2 {
                    row[x] = taps(|j, i| src[j][x + i - 2]);
                }
                for x in [0, 1, W - 2, W - 1] {
                    row[x] = taps(|j, i| src[j][clamp(x + i)]);
                }
            }
        });
    });

    #[inline(always)]
    fn taps(at: impl Fn(usize, usize) -> f32) -> f32 {
        let mut sum = 0.0;
        for (j, row) in B.iter().enumerate() {
            for (i, column) in B.iter().enumerate() {
                sum += row * column * at(j, i);
            }
        }
        sum
    }
}

fn nbody() {
    const N: usize = 8192;
    let [x, y, z] = [7, 8, 9].map(|seed| input(N, seed, -1.0, 2.0));
    let m = input(N, 10, 0.5, 1.0);
    bench("nbody", 3 * N, |out| {
        let (ax, rest) = out.split_at_mut(N);
        let (ay, az) = rest.split_at_mut(N);
        (ax, ay, az, &x, &y, &z)
            .into_par_iter()
            .for_each(|(ax, ay, az, &xi, &yi, &zi)| {
                let (mut sx, mut sy, mut sz) = (0.0f32, 0.0f32, 0.0f32);
                for (((xj, yj), zj), mj) in x.iter().zip(&y).zip(&z).zip(&m) {
                    let (dx, dy, dz) = (xj - xi, yj - yi, zj - zi);
                    let inv = 1.0 / (dx * dx + dy * dy + dz * dz + 0.01).sqrt();
                    let f = mj * inv * inv * inv;
                    sx += f * dx;
                    sy += f * dy;
                    sz += f * dz;
                }
                (*ax, *ay, *az) = (sx, sy, sz);
            });
    });
}

fn matmul() {
    const N: usize = 1024;
    let (a, b) = (input(N * N, 11, -1.0, 2.0), input(N * N, 12, -1.0, 2.0));
    bench("matmul", N * N, |out| {
        out.par_chunks_mut(N)
            .zip(a.par_chunks(N))
            .for_each(|(row, a)| {
                for (x, o) in row.iter_mut().enumerate() {
                    *o = a
                        .iter()
                        .zip(b.chunks_exact(N))
                        .fold(0.0, |sum, (a, b)| sum + a * b[x]);
                }
            });
    });
}

fn main() {
    for name in std::env::args().skip(1) {
        match name.as_str() {
            "saxpy" => saxpy(),
            "mandelbrot" => mandelbrot(),
            "black_scholes" => black_scholes(),
            "blur" | "blur_naive" => blur(&name),
            "nbody" => nbody(),
            "matmul" => matmul(),
            _ => panic!("unknown workload {name}"),
        }
    }
}
