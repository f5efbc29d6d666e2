//! Does some things twice, and heads the second time with its name on standard error, for a test that counts the driver's calls.

use std::hint::black_box;

use outrigger::{Device, Error};

fn step(name: &str, mut work: impl FnMut() -> Result<(), Error>) -> Result<(), Error> {
    eprintln!("setup:");
    work()?;
    eprintln!("{name}:");
    work()
}

fn main() -> Result<(), Error> {
    let (dev, n) = (Device::open()?, black_box(70_000));
    let (mut a, mut b) = (dev.buffer(n, 1u32)?, dev.buffer(n, 2u32)?);
    step("fill", || dev.buffer(n, 7u32).map(drop))?;
    step("clone", || a.try_clone().map(drop))?;
    step("batch", || {
        dev.batch(|dev| {
            (0..100).try_for_each(|_| {
                std::mem::swap(&mut a, &mut b);
                dev.for_each(&mut b, |i, b| *b = a[i] ^ 1)
            })
        })
    })?;
    let frame = vec![3; n];
    step("frames", || {
        dev.batch(|dev| (0..4).try_for_each(|_| dev.for_each(&mut b, |i, b| *b ^= frame[i])))
    })?;
    step("reduce", || {
        dev.reduce(0..n, 0, |i| a[i], u32::max).map(drop)
    })?;
    step("scan", || dev.scan(&mut a, u32::wrapping_add))?;
    step("filter", || dev.filter(&a, |&item| item == 5).map(drop))?;
    step("sort", || dev.sort_by_key(b.view_mut(..3000), |&key| key))?;
    step("to_vec", || a.to_vec().map(drop))?;
    step("keep", || dev.keep(vec![0u8; 5000]).map(drop))?;
    let layers = vec![(vec![1u32; 256], vec![2u32; 25_600]); 8];
    let l = black_box(3);
    step("layer", || dev.map(0..256, |i| layers[l].0[i]).map(drop))
}
