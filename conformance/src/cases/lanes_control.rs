//! Checks loops whose neighbouring items disagree, on lengths that end in every part of a SIMD register.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, exact, fails_with, floats, same, words};

pub fn check(dev: &Device) -> Outcome {
    for n in [1, 37, 1000] {
        divergence(dev, n)?;
        indices(dev, n)?;
    }
    panics(dev)
}

fn divergence(dev: &Device, n: usize) -> Outcome {
    let (seeds, rounds) = (words(1, n), black_box(5));
    exact(dev, "nested loops with several exits", n, 0, |i, out| {
        let (mut x, mut steps) = (seeds[i] % 999 + 1, 0u32);
        'rounds: for round in 0..rounds {
            while x != 1 {
                steps = steps.wrapping_add(round);
                x = if x % 2 == 0 {
                    x / 2
                } else {
                    x.wrapping_mul(3).wrapping_add(1)
                };
                match x % 23 {
                    3 | 7 => continue 'rounds,
                    11 => break 'rounds,
                    12 => return *out = !steps,
                    _ => {}
                }
            }
            x = steps % 50 + 2;
        }
        *out = steps ^ x << 16;
    })?;

    exact(dev, "a local array", n, 0, |i, out| {
        let (mut x, mut cells) = (seeds[i], [1u32; 24]);
        for round in 0..rounds as usize * 4 {
            for _ in 0..6 {
                x = (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d);
            }
            if x & 4 != 0 {
                cells[round % 24] = cells[(round + 23) % 24].wrapping_add(x);
            }
        }
        *out = cells[x as usize % 24];
    })?;

    let mut reals = floats(2, n, -300.0, 300.0);
    let special = [
        f32::NAN,
        f32::INFINITY,
        f32::MIN,
        2_147_483_648.0,
        -2_147_483_648.0,
        -0.9,
        255.9,
    ];
    reals
        .iter_mut()
        .step_by(5)
        .zip(special)
        .for_each(|(real, special)| *real = special);
    exact(dev, "casts and idle divisors", n, [0; 4], |i, out| {
        let (x, divisor) = (reals[i], (seeds[i] % 7).cast_signed().wrapping_sub(3));
        let quotient = (x as i32).checked_div(divisor).unwrap_or(9);
        *out = [
            i32::from(x as u8),
            (x as u32).cast_signed(),
            quotient,
            i32::from((x * 200.0) as i16),
        ];
    })
}

/// Indices that grow with the item only piece by piece.
fn indices(dev: &Device, n: usize) -> Outcome {
    let (values, width, near_wrap) = (words(3, n + 300), black_box(300), black_box(u32::MAX - 500));
    exact(dev, "rows and columns of a flat index", n, 0, |i, out| {
        let (x, y) = (i % width, i / width);
        let left = if x > 0 { values[y * width + x - 1] } else { 7 };
        *out = left ^ values[y * width + (x + 2).min(width - 1)] ^ values[i & 255];
    })?;
    exact(dev, "an index that wraps", n, 0, |i, out| {
        *out = u64::from(near_wrap.wrapping_add(i as u32))
            .wrapping_add(i64::from((near_wrap / 2).wrapping_add(i as u32).cast_signed()) as u64);
    })
}

fn panics(dev: &Device) -> Outcome {
    let table = words(4, 100);
    for culprit in [0, 341, 998] {
        let mut picks: Vec<u32> = (0..999).map(|i| i % 100).collect();
        picks[culprit] = 4321;
        let (item, mut out) = (format!("item {culprit}"), vec![[0; 2]; 999]);
        let scramble = |x: u32| (0..8).fold(x, |x, _| (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d));
        let early = dev.for_each(&mut out, |i, out| {
            *out = [1, scramble(table[picks[i] as usize])]
        });
        fails_with("a panic before any store", early, &[&item, "4321"])?;

        out.fill([0; 2]);
        let late = dev.for_each(&mut out, |i, out| {
            out[0] = scramble(i as u32) | 1;
            out[1] = scramble(table[picks[i] as usize]) | 1;
        });
        fails_with("a panic after a store", late, &[&item, "4321"])?;
        // An item that is left half done could hold a value that its type forbids.
        let half_done: Vec<_> = (0..999)
            .filter(|&i| i != culprit && (out[i][0] == 0) != (out[i][1] == 0))
            .collect();
        same("items left half done", &half_done, &[])?;
    }
    Ok(())
}
