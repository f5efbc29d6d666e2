//! The native peer of `benchmarks/simulator`: its mandelbrot on rayon. Takes the side; prints seconds and the checksum.

use rayon::prelude::*;

fn main() {
    let side: usize = std::env::args()
        .nth(1)
        .and_then(|side| side.parse().ok())
        .expect("the side");
    let mut out = vec![0f32; side * side];
    let start = std::time::Instant::now();
    out.par_iter_mut().enumerate().for_each(|(i, item)| {
        let step = 3.0 / side as f32;
        let (cr, ci) = (
            -2.0 + (i % side) as f32 * step,
            -1.5 + (i / side) as f32 * step,
        );
        let (mut zr, mut zi, mut count) = (0f32, 0f32, 0u16);
        while count < 256 && zr * zr + zi * zi <= 4.0 {
            (zr, zi, count) = (zr * zr - zi * zi + cr, 2.0 * zr * zi + ci, count + 1);
        }
        *item = count.into();
    });
    let seconds = start.elapsed().as_secs_f64();
    println!("{seconds} {}", out.into_iter().map(f64::from).sum::<f64>());
}
