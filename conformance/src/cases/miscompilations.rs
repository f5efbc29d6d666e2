//! Checks loops that LLVM 22 gets wrong when it is left to itself. rustc may get them wrong too, so no plain loop here
//! has the same shape.

use std::hint::black_box;
use std::mem;

use outrigger::Device;

use crate::support::{Outcome, bytes, same};

pub fn check(dev: &Device) -> Outcome {
    // On Arm, `host` runs what rustc gets wrong.
    if dev.limits().exact_rounding && (cfg!(target_arch = "x86_64") || dev.name() != "host") {
        float_bounds(dev)?;
    }
    masked_loads(dev)?;
    medians(dev)?;
    shifts(dev)?;
    wrapping_indices(dev)
}

/// Choices and comparisons that look like a minimum or a maximum, which would treat -0 or a signalling NaN otherwise.
fn float_bounds(dev: &Device) -> Outcome {
    let values = black_box([-0.0, -1.5, f32::from_bits(0x7fa0_0000), 3.0].repeat(9));
    let results = dev.map(0..values.len() - 1, |i| {
        let (x, next) = (values[i], values[i + 1]);
        let below = [if x < 0.0 { x } else { 0.0 }, if x < 2.0 { x } else { 2.0 }];
        (below.map(f32::to_bits), (x >= 1.0) | (next >= 1.0))
    })?;
    let wanted = [
        ([0.0, -0.0], false),
        ([-1.5, -1.5], false),
        ([0.0, 2.0], true),
        ([0.0, 2.0], true),
    ];
    let wanted = wanted.map(|(below, either)| (below.map(f32::to_bits), either));
    same("float bounds", &results, &wanted.repeat(9)[..results.len()])
}

/// A value that some items read, overwrite and then use.
fn masked_loads(dev: &Device) -> Outcome {
    let due: Vec<bool> = bytes(1, 301).iter().map(|byte| byte % 3 == 0).collect();
    let by_due = |yes: i32, no| Vec::from_iter(due.iter().map(|&due| if due { yes } else { no }));
    let (mut balance, mut paid) = (vec![5; due.len()], vec![0; due.len()]);
    dev.for_each((&mut balance, &mut paid), |i, (balance, paid)| {
        *paid = if due[i] { mem::take(balance) } else { -1 };
    })?;
    same("taken", &paid, &by_due(5, -1))?;
    same("left", &balance, &by_due(0, 5))?;

    // Here it is the item's own loop that is vectorised.
    let mut rows = vec![7; 4 * due.len()];
    dev.for_each_chunk(&mut rows, 2 * due.len(), |_, row| {
        let (stock, sold) = row.split_at_mut(due.len());
        for ((stock, sold), &due) in stock.iter_mut().zip(sold).zip(&due) {
            *sold = if due { mem::replace(stock, 1) } else { -1 };
        }
    })?;
    same(
        "rows",
        &rows,
        &[by_due(1, 7), by_due(7, -1)].concat().repeat(2),
    )
}

/// Signed indices that differ by one, unless they wrap.
fn wrapping_indices(dev: &Device) -> Outcome {
    let table: [i32; 1024] = black_box(std::array::from_fn(|i| i as i32 - 512));
    let phases: Vec<i8> = black_box(vec![-128, -1, 0, 126, 127]);
    let pairs = dev.map(0..phases.len(), |i| {
        [phases[i], phases[i].wrapping_add(1)].map(|phase| table[(512 + phase as isize) as usize])
    })?;
    let want = [[-128, -127], [-1, 0], [0, 1], [126, 127], [127, -128]];
    same("phases", &pairs, &want)
}

/// A shift by an amount that is too large only in its high half, and one into the sign.
fn shifts(dev: &Device) -> Outcome {
    let inputs: Vec<(u64, i8)> =
        black_box(vec![(3, 1), (64, -1), (1 << 32, 0), (1 << 40 | 2, -128)]);
    let shifted = dev.map(0..inputs.len(), |i| {
        let (amount, signed) = inputs[i];
        let power = if amount < 64 { 5u64 << amount } else { 0 };
        (power, i64::from(i32::from(signed >> 7) << 31))
    })?;
    let least = i64::from(i32::MIN);
    same(
        "shifts",
        &shifted,
        &[(40, 0), (0, least), (0, 0), (0, least)],
    )
}

/// The standard sort picks addresses by the signs of comparisons.
fn medians(dev: &Device) -> Outcome {
    let pixels = bytes(2, 64);
    let medians = dev.map(0..40, |i| {
        let mut window: [u8; 25] = std::array::from_fn(|k| pixels[i + k]);
        window.sort_unstable();
        window[12]
    })?;
    let median = |window: &[u8]| {
        let rank = |value: u8| window.iter().filter(|&&other| other <= value).count();
        (0..=255).find(|&value| rank(value) > 12).unwrap_or(0)
    };
    same(
        "medians",
        &medians,
        &Vec::from_iter(pixels.windows(25).map(median)),
    )
}
