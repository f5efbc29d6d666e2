//! The product itself.

use std::array::from_fn;

use outrigger::{Buffer, Device, Error, Math};

/// The side of the outputs that one block computes, and of those that one thread does.
const TILE: usize = 64;
const PART: usize = 4;
/// How far along the shared axis one round goes.
const DEPTH: usize = 16;

/// `c = a b`, for row-major matrices of `n` by `n`.
pub fn multiply<M: Math>(
    dev: &Device<M>,
    a: &Buffer<f32>,
    b: &Buffer<f32>,
    n: usize,
    c: &mut Buffer<f32>,
) -> Result<(), Error> {
    // Zeros beyond the edges let every tile do the same work.
    let at = |matrix: &[f32], x: usize, y: usize| {
        if x < n && y < n {
            matrix[y * n + x]
        } else {
            0.0
        }
    };
    dev.for_each_tile(c, n.max(1), [TILE, TILE], |block, mut tile| {
        let [x0, y0] = block.origin();
        let mut sums = block.per_thread([TILE / PART; 2], [[0.0f32; PART]; PART]);
        for k0 in (0..n).step_by(DEPTH) {
            let left = block.shared_from([DEPTH, TILE], |[k, y]| at(a, k0 + k, y0 + y));
            let right = block.shared_from([TILE, DEPTH], |[x, k]| at(b, x0 + x, k0 + k));
            block.for_each_2d(&mut sums, |x, y, sums| {
                for k in 0..DEPTH {
                    let column: [f32; PART] = from_fn(|j| left[[k, PART * y + j]]);
                    let row: [f32; PART] = from_fn(|i| right[[PART * x + i, k]]);
                    *sums = from_fn(|j| from_fn(|i| sums[j][i] + column[j] * row[i]));
                }
            });
        }
        block.for_each_2d(
            (&mut sums, tile.parts([PART, PART])),
            |_, _, (sums, mut part)| {
                let [width, height] = part.size();
                for (j, row) in sums.iter().enumerate() {
                    for (i, &sum) in row.iter().enumerate() {
                        if i < width && j < height {
                            part[[i, j]] = sum;
                        }
                    }
                }
            },
        );
    })
}
