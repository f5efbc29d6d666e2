//! Checks closures with no captures, zero-sized captures, captures never read and a 64 KiB array held by value.

use std::hint::black_box;
use std::marker::PhantomData;

use outrigger::Device;

use crate::support::{Outcome, exact, words};

#[derive(Clone, Copy)]
struct Doubler(PhantomData<u64>);

impl Doubler {
    fn apply(self, x: u32) -> u32 {
        x.wrapping_mul(2)
    }
}

pub fn check(dev: &Device) -> Outcome {
    let n = black_box(257);
    let data = words(1, n);

    exact(dev, "no captures", n, usize::MAX, |i, out| *out = i * i + 1)?;

    let (doubler, reverse) = (Doubler(PhantomData), u32::reverse_bits);
    exact(
        dev,
        "only zero-sized captures",
        n,
        u32::MAX,
        move |i, out| {
            *out = reverse(doubler.apply(i as u32));
        },
    )?;

    let units = vec![(); black_box(12_345)];
    let empty: Vec<u64> = black_box(Vec::new());
    exact(dev, "vectors without storage", n, usize::MAX, |i, out| {
        *out = units.len()
            + empty.iter().filter(|&&x| x > 3).count()
            + doubler.apply(data[i]) as usize;
    })?;

    let unused = (words(2, 100), String::from("never read"));
    let slice = &data[..];
    exact(dev, "unused capture", n, u32::MAX, move |i, out| {
        let _kept = &unused;
        *out = slice[i] >> 1;
    })?;

    let table: [u32; 16_384] = words(3, 16_384).try_into().expect("the length matches");
    let (before, after) = black_box((3u8, 5u16));
    exact(dev, "64 KiB by value", n, [u32::MAX; 3], move |i, out| {
        let picked = table[slice[i] as usize % table.len()];
        *out = [
            table[i] ^ u32::from(before),
            picked,
            table[16_383 - i] ^ u32::from(after),
        ];
    })?;
    Ok(())
}
