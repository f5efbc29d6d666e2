//! Multiplies two square matrices in tiles, with each thread's sums in registers, and checks the product.
//!
//! ```text
//! cargo outrigger run --release --example tiled_matmul -- [SIDE]
//! ```

#[path = "../common/check.rs"]
mod check;
mod kernel;

fn main() -> std::process::ExitCode {
    check::run(500, |dev, n| {
        let matrix = |seed| {
            check::numbers(n * n, seed)
                .map(|number| (number % 200) as f32 / 64.0 - 1.5)
                .collect::<Vec<_>>()
        };
        let (a, b) = (matrix(1), matrix(2));
        let (on_a, on_b, mut product) = (
            dev.upload(&a)?,
            dev.upload(&b)?,
            dev.buffer(n * n, f32::NAN)?,
        );
        check::time(|| kernel::multiply(dev, &on_a, &on_b, n, &mut product))?;

        let mut want = vec![0.0; n * n];
        for (y, row) in want.chunks_mut(n.max(1)).enumerate() {
            for k in 0..n {
                row.iter_mut()
                    .zip(&b[k * n..])
                    .for_each(|(sum, b)| *sum += a[y * n + k] * b);
            }
        }
        check::same(&product.to_vec()?, &want)
    })
}
