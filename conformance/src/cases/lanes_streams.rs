//! Writes outputs that are too large for any cache, from addresses that do not start a cache line.

use outrigger::Device;

use crate::support::{Outcome, ensure};

pub fn check(dev: &Device) -> Outcome {
    const WIDTH: usize = 2101;
    const LENGTH: usize = WIDTH * 1101;
    let mut out = vec![[7; 3]; LENGTH + 2];
    dev.for_each_2d(&mut out[1..=LENGTH], WIDTH, |x, y, out| {
        *out = [x as u32, y as u32, (x ^ y) as u32]
    })?;
    let is_right = |(i, item): (usize, &[u32; 3])| {
        *item == [i % WIDTH, i / WIDTH, (i % WIDTH) ^ (i / WIDTH)].map(|x| x as u32)
    };
    ensure(
        out[1..=LENGTH].iter().enumerate().all(is_right),
        "an item is wrong",
    )?;
    ensure(
        [out[0], out[LENGTH + 1]] == [[7; 3]; 2],
        "an item outside the output has changed",
    )
}
