//! Chains that choose their own device. The tests run it with stand-ins for NVIDIA's driver.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::prelude::*;

fn stir(seed: u32, rounds: u32) -> u32 {
    (0..rounds).fold(seed, |x, _| (x ^ x >> 7).wrapping_mul(0x9e37_79b9))
}

fn main() -> Result<(), outrigger::Error> {
    let (mut items, rounds) = (Vec::from_iter(0..1u32 << 18), black_box(3000));
    for _ in 0..6 {
        eprintln!("heavy:");
        items.par_iter_mut().for_each(|x| *x = stir(*x, rounds));
    }
    eprintln!("sum:");
    let total: f32 = items.par_iter().map(|&x| stir(x, rounds) as f32).sum();
    eprintln!("few:");
    items[..100].par_iter_mut().for_each(|x| *x += 1);
    eprintln!("counted:");
    let odd = AtomicU32::new(0);
    (items.par_iter()).for_each(|x| _ = odd.fetch_add(x % 2, Relaxed));
    eprintln!("captured:");
    let table = outrigger::Device::open()?.upload(&[5u32, 6])?;
    let read: Vec<u32> = (0..2usize).into_par_iter().map(|i| table[i]).collect();
    println!("{total} {odd:?} {read:?}");
    Ok(())
}
