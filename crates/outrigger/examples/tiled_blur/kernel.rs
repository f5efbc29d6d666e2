//! The blur itself.

use outrigger::{Buffer, Device, Error, Math};

pub const WEIGHTS: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];
const TILE: usize = 32;

/// Weighs five neighbours.
pub fn weigh(at: impl Fn(usize) -> f32) -> f32 {
    WEIGHTS
        .iter()
        .enumerate()
        .map(|(i, weight)| weight * at(i))
        .sum()
}

/// Blurs a square image along its rows into shared memory, and from there along its columns. Edges repeat.
pub fn blur<M: Math>(
    dev: &Device<M>,
    image: &Buffer<f32>,
    side: usize,
    out: &mut Buffer<f32>,
) -> Result<(), Error> {
    let clamp = |index: usize| index.saturating_sub(2).min(side - 1);
    dev.for_each_tile(out, side.max(1), [TILE, TILE], |block, mut tile| {
        let [x0, y0] = block.origin();
        let rows = block.shared_from([TILE, TILE + 4], |[x, y]| {
            weigh(|i| image[clamp(y0 + y) * side + clamp(x0 + x + i)])
        });
        block.for_each_2d(&mut tile, |x, y, pixel| {
            *pixel = weigh(|j| rows[[x, y + j]])
        });
    })
}
