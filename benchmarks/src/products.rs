//! A matrix product on tensor cores.

use half::bf16;
use outrigger::block::Matrix;
use outrigger::{Buffer, Device, Error, Math};

/// The outputs of one block.
const WIDTH: usize = 256;
const HEIGHT: usize = 128;

/// `c = a b`, for row-major matrices of `n` by `n`.
pub fn bf16_matmul<M: Math>(
    dev: &Device<M>,
    a: &Buffer<bf16>,
    b: &Buffer<bf16>,
    n: usize,
    c: &mut Buffer<f32>,
) -> Result<(), Error> {
    dev.for_each_tile(c, n.max(1), [WIDTH, HEIGHT], |block, mut tile| {
        let [x, y] = block.origin();
        let rows = Matrix::new(a, [n, n]).part([0, y], [n, HEIGHT]);
        let columns = Matrix::new(b, [n, n]).part([x, 0], [WIDTH, n]);
        let mut sums = block.sums::<f32, WIDTH, HEIGHT>();
        block.multiply_add(&mut sums, rows, columns);
        block.for_each_sum(&sums, &mut tile, |_, _, sum, item| *item = sum);
    })
}
