//! Checks shared arrays whose sizes go by the variable of a loop in the block.

use std::hint::black_box;

use outrigger::Device;
use outrigger::block::Block;

use crate::support::{Outcome, fails_with, same};

pub fn check(dev: &Device) -> Outcome {
    let n = black_box(11);
    agree(dev, "to the block's index", |block| {
        let ([index], mut total) = (block.index(), 0);
        if index % 2 == 0 {
            total = sum(block, n);
        }
        for round in 0..index {
            total += sum(block, n + round);
            if total % 7 == 0 {
                break;
            }
        }
        total
    })?;
    agree(dev, "ranges", |block| {
        let ([index], mut total) = (block.index(), 0);
        for length in (0..n).rev() {
            total = 2 * total + sum(block, length);
        }
        for length in (index..=n).step_by(3) {
            total += sum(block, length);
        }
        for round in -2..=index as i32 {
            total += sum(block, (round + 3) as usize);
        }
        total
    })?;
    agree(dev, "halves and doubles", |block| {
        let (mut length, mut total) = (n + block.index()[0], 0);
        while length > 1 {
            total += sum(block, length);
            length = length.div_ceil(2);
        }
        let mut length = 1;
        while length < 3 * n {
            total += sum(block, length);
            length *= 2;
        }
        let mut length = n;
        for _ in 0..block.index()[0] {
            total += sum(block, length);
            length += 2;
        }
        total
    })?;

    // It starts past its limit, and only the data ends it.
    let past = dev.for_each_tile_1d(&mut [0; 2], 1, |block, mut total| {
        let mut length = n + block.index()[0];
        while length != n {
            total[0] += sum(block, length);
            if total[0] > 5000 {
                break;
            }
            length += 1;
        }
    });
    match dev.name() {
        "host" => Ok(past?),
        _ => fails_with("past its limit", past, &["limit its size with `.min(..)`"]),
    }
}

fn sum(block: &Block<1>, length: usize) -> u32 {
    block
        .shared_from([length], |[i]| (i * length) as u32)
        .iter()
        .sum()
}

fn agree(dev: &Device, label: &str, total: impl Fn(&Block<1>) -> u32 + Sync) -> Outcome {
    let run = |dev: &Device| {
        let mut totals = [0; 6];
        let result = dev.for_each_tile_1d(&mut totals, 1, |block, mut tile| tile[0] = total(block));
        result
            .map(|()| totals)
            .map_err(|error| format!("{label}: {error}"))
    };
    same(label, &run(dev)?, &run(&Device::named("host")?)?)
}
