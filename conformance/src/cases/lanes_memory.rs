//! Puts inputs and outputs against pages that may not be touched, so that an idle SIMD lane that strays kills the run.

use std::fmt::Debug;
use std::hint::black_box;

use outrigger::Device;

use crate::guarded::{Edge, Guarded};
use crate::support::{Outcome, bytes, same, words};

pub fn check(dev: &Device) -> Outcome {
    for edge in [Edge::Start, Edge::End] {
        for n in [1, 15, 16, 64, 65, 128, 333, 9000] {
            rows(dev, n, edge)?;
        }
        for (width, height) in [(3, 2), (64, 4), (70, 9), (131, 67)] {
            grid(dev, width, height, edge)?;
        }
    }
    Ok(())
}

fn compare<T: Copy + Send + PartialEq + Debug>(
    dev: &Device,
    label: &str,
    (mut want, edge): (Vec<T>, Edge),
    kernel: impl Fn(usize, &mut T) + Sync,
) -> Outcome {
    let mut got = Guarded::new(&want, edge);
    want.iter_mut()
        .enumerate()
        .for_each(|(i, item)| kernel(i, item));
    dev.for_each(&mut *got, kernel)?;
    same(label, &got, &want)
}

fn scramble(x: u32) -> u32 {
    (0..6).fold(x, |x, _| (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d))
}

fn rows(dev: &Device, n: usize, edge: Edge) -> Outcome {
    let triples = |seed| words(seed, 3 * n).as_chunks::<3>().0.to_vec();
    let (values, small, records) = (
        Guarded::new(&words(1, n), edge),
        Guarded::new(&bytes(2, n), edge),
        Guarded::new(&triples(3), edge),
    );
    let (values, small, records, beyond) = (&*values, &*small, &*records, black_box(n));

    compare(dev, "neighbours", (vec![0; n], edge), |i, out| {
        let at = |index: usize| values.get(index).copied().unwrap_or(5);
        *out = scramble(at(i.wrapping_sub(3)) ^ at(i + 2) << 1 ^ values[n - 1 - i] << 2);
    })?;
    compare(dev, "bytes", (vec![0u8; n], edge), |i, out| {
        let x = small.get(i + 1).copied().unwrap_or(5) ^ small[i];
        *out = (0..8).fold(x, |x, _| x.wrapping_add(x >> 3) ^ 0x5a);
    })?;
    compare(dev, "whole records", (vec![[0; 3]; n], edge), |i, out| {
        let [a, b, c] = records[n - 1 - i];
        *out = [c, scramble(a), b];
    })?;
    compare(dev, "single fields", (triples(4), edge), |i, out| {
        let x = scramble(scramble(records[i][1] ^ out[2]));
        if x & 1 == 0 {
            out[0] = x;
        }
    })?;
    compare(
        dev,
        "indices that only idle lanes have",
        (vec![0; n], edge),
        |i, out| {
            let x = scramble(values[i]);
            *out = scramble(values.get(x as usize % 512).copied().unwrap_or(1));
            if x == 12_345 {
                *out ^= values[beyond];
            }
        },
    )
}

fn grid(dev: &Device, width: usize, height: usize, edge: Edge) -> Outcome {
    let (image, mut got) = (
        Guarded::new(&words(5, width * height), edge),
        Guarded::new(&vec![0; width * height], edge),
    );
    let image = &*image;
    let unsigned = |x: usize, y: usize| {
        let at = |i: usize, j: usize| {
            image[(y + j).saturating_sub(1).min(height - 1) * width
                + (x + i).saturating_sub(1).min(width - 1)]
        };
        (0..9).fold(0u32, |sum, tap| scramble(sum) ^ at(tap % 3, tap / 3))
    };
    check_stencil(dev, "a stencil", &mut got, width, unsigned)?;
    // With the larger shifts, the sum wraps or no item is in the interior.
    for shift in black_box([-3, 2, -1000, i32::MAX - 70]) {
        let signed = |x: usize, y: usize| {
            let clamp = |index: usize, by: i32, length: usize| {
                (index as i32).wrapping_add(by).clamp(0, length as i32 - 1) as usize
            };
            let row = &image[clamp(y, -1, height) * width..];
            scramble(row[clamp(x, shift, width)]) ^ row[clamp(x, -2, width)]
        };
        check_stencil(
            dev,
            "a stencil with signed indices",
            &mut got,
            width,
            signed,
        )?;
    }
    // Without optimisation, the inner iterator stays in memory, and the loop sees only a pointer into it.
    let weighted = |x: usize, y: usize| {
        let mut sum = 0u32;
        for (j, row) in [1, 4, 6, 4, 1].into_iter().enumerate() {
            for (i, column) in [1, 4, 6, 4, 1].into_iter().enumerate() {
                let pixel = image[(x + i + (y + j) * width).min(image.len() - 1)];
                sum += row * column * (pixel >> 16);
            }
        }
        sum
    };
    check_stencil(
        dev,
        "a stencil over arrays of weights",
        &mut got,
        width,
        weighted,
    )
}

fn check_stencil(
    dev: &Device,
    label: &str,
    got: &mut [u32],
    width: usize,
    window: impl Fn(usize, usize) -> u32 + Sync,
) -> Outcome {
    dev.for_each_2d(&mut *got, width, |x, y, out| *out = window(x, y))?;
    let want = Vec::from_iter((0..got.len()).map(|i| window(i % width, i / width)));
    same(label, got, &want)
}
