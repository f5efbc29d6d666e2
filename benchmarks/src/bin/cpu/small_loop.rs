//! What a loop costs when it has almost nothing to do.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use benchmarks::contest::median;
use benchmarks::protocol::input;
use outrigger::Device;
use rayon::prelude::*;

const ITEMS: usize = 1000;
const ROUNDS: usize = 15;
const CALLS: u32 = 200;

pub fn compare(dev: &Device) -> Result<()> {
    let x = input(black_box(ITEMS), 1, 0.0, 1.0);
    let (mut ours, mut rayons) = (vec![0.0; ITEMS], vec![0.0; ITEMS]);
    let (mut our_times, mut rayon_times) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        our_times.push(microseconds(|| {
            Ok(dev.for_each(&mut ours, |i, y| *y += 2.5 * x[i])?)
        })?);
        rayon_times.push(microseconds(|| {
            rayons
                .par_iter_mut()
                .zip(&x)
                .for_each(|(y, x)| *y += 2.5 * x);
            Ok(())
        })?);
    }
    ensure!(ours == rayons, "the small loop's results differ");
    let [ours, rayons] = [our_times, rayon_times].map(median);
    println!("a loop of {ITEMS} items takes {ours:.2} µs, and {rayons:.2} µs with rayon");
    Ok(())
}

fn microseconds(mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    (0..CALLS).try_for_each(|_| call())?;
    Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS))
}
