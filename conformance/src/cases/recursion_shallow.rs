//! Checks the recursion that every device has, and its limit on those without a stack.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, fails_with, has_stack, maps, same, words};

/// `depth + 1` calls are open at the end, each with a local that the next one reads and changes.
fn chain(depth: u32, above: &mut [u32; 2]) -> u32 {
    above[depth as usize % 2] += depth;
    let mut own = black_box([above[1], above[0] + 1]);
    match depth {
        0 => own[0],
        _ => chain(depth - 1, &mut own).wrapping_mul(3) ^ own[0] ^ own[1],
    }
}

pub fn check(dev: &Device) -> Outcome {
    let data = words(1, 90);
    maps(dev, "a median", 40, |i| {
        let mut window: [u32; 45] = std::array::from_fn(|k| data[i + k]);
        *window.select_nth_unstable(22).1
    })?;

    let deep = |depth| dev.map(0..2, |i| chain(depth * i as u32, &mut [1, 2]));
    same(
        "32 calls",
        &deep(black_box(31))?[1..],
        &[chain(31, &mut [1, 2])],
    )?;
    match has_stack(dev) {
        true => same(
            "more",
            &deep(black_box(40))?[1..],
            &[chain(40, &mut [1, 2])],
        ),
        false => fails_with(
            "more",
            deep(black_box(40)),
            &["item 1", "more than 32 calls", "chain"],
        ),
    }
}
