//! Checks matrix products of each kind of factor and in each layout, with rows that are aligned and rows that are not.

use half::{bf16, f16};
use outrigger::Device;
use outrigger::block::Matrix;

use crate::support::{Outcome, bytes, close, fails_with, floats, same};

/// Widths, heights and depths.
const SIZES: [[usize; 3]; 4] = [[1, 1, 0], [37, 19, 45], [16, 16, 16], [144, 80, 272]];

pub fn check(dev: &Device) -> Outcome {
    for size in SIZES {
        brain_floats(dev, size)?;
        integers(dev, size)?;
    }
    from_shared_memory(dev)
}

/// Each item of a product of the size `[width, height]`, from its terms in their order.
fn product<S: std::iter::Sum>(
    [width, height, depth]: [usize; 3],
    term: impl Fn(usize, usize, usize) -> S,
) -> Vec<S> {
    let item = |i: usize| (0..depth).map(|k| term(i % width, i / width, k)).sum();
    (0..width * height).map(item).collect()
}

fn brain_floats(dev: &Device, size @ [width, height, depth]: [usize; 3]) -> Outcome {
    let make = |seed, n| Vec::from_iter(floats(seed, n, -1.0, 1.0).into_iter().map(bf16::from_f32));
    let (a, b) = (make(1, depth * height), make(2, width * depth));
    let mut got = vec![7.0; width * height];
    dev.for_each_tile(&mut got, width, [128, 64], |block, mut tile| {
        let [x, y] = block.origin();
        let left = Matrix::new(&a, [depth, height]).part([0, y], [depth, 64]);
        let right = Matrix::new(&b, [width, depth]).part([x, 0], [128, depth]);
        let mut sums = block.sums::<f32, 128, 64>();
        block.multiply_add(&mut sums, left, right);
        block.for_each_sum(&sums, &mut tile, |_, _, sum, item| *item = sum);
    })?;
    let term = |x, y, k| f32::from(a[y * depth + k]) * f32::from(b[k * width + x]);
    let has_own_order = ["cuda", "sim"]
        .iter()
        .any(|name| dev.name().starts_with(name));
    match has_own_order || !dev.limits().exact_rounding {
        true => close("bf16", &got, &product(size, term), 1e-4),
        false => same("bf16", &got, &product(size, term)),
    }
}

/// Two products add up, and each has one matrix that tensor cores cannot take as it lies.
fn integers(dev: &Device, size @ [width, height, depth]: [usize; 3]) -> Outcome {
    let make = |seed, n| Vec::from_iter(bytes(seed, n).into_iter().map(u8::cast_signed));
    let (a, b) = (make(3, depth * height), make(4, width * depth));
    let (left, right) = (
        Matrix::new(&a, [depth, height]),
        Matrix::new(&b, [width, depth]),
    );
    let turned_left = Matrix::new(&a, [height, depth]).transposed();
    let turned_right = Matrix::new(&b, [depth, width]).transposed();
    let mut got = vec![7; width * height];
    dev.for_each_tile(&mut got, width, [16, 32], |block, mut tile| {
        let [x, y] = block.origin();
        let (rows, columns) = ([depth, 32], [16, depth]);
        let mut sums = block.sums::<i32, 16, 32>();
        block.multiply_add(
            &mut sums,
            left.part([0, y], rows),
            right.part([x, 0], columns),
        );
        let (left, right) = (
            turned_left.part([0, y], rows),
            turned_right.part([x, 0], columns),
        );
        block.multiply_add(&mut sums, left, right);
        block.for_each_sum(&sums, &mut tile, |i, _, sum, item| {
            *item += sum + (x + i) as i32
        });
    })?;
    let times = |i: usize, j: usize| i32::from(a[i]) * i32::from(b[j]);
    let term = |x, y, k| times(y * depth + k, k * width + x) + times(k * height + y, x * depth + k);
    let sums = product(size, term).into_iter().enumerate();
    let want = Vec::from_iter(sums.map(|(i, sum)| 7 + sum + (i % width) as i32));
    same("i8", &got, &want)
}

/// The block makes the left matrix of each round itself, and both are transposed. Small integers add up exactly.
fn from_shared_memory(dev: &Device) -> Outcome {
    let (a, b) = (bytes(5, 32 * 120), bytes(6, 120 * 32));
    let small = |byte: u8| f32::from(byte % 16) - 8.0;
    let b = Vec::from_iter(b.into_iter().map(|byte| f16::from_f32(small(byte))));
    let run = |depth: usize, width: usize| {
        let mut got = vec![7.0; 32 * 32];
        let launch = dev.for_each_tile(&mut got, 32, [32, 32], |block, mut tile| {
            let mut sums = block.sums::<f32, 32, 32>();
            for start in (0..b.len() / 32).step_by(40) {
                let item = |[y, k]: [usize; 2]| f16::from_f32(small(a[(start + k) * 32 + y]));
                let left = block.shared_from([32, 40], item);
                let right = Matrix::new(&b, [3840 / width, width]).transposed();
                let right = right.part([0, start], [width, depth]);
                block.multiply_add(&mut sums, Matrix::new(&left, [32, 40]).transposed(), right);
            }
            block.for_each_sum(&sums, &mut tile, |_, _, sum, item| *item = sum);
        });
        launch.map(|()| got)
    };
    let term = |x: usize, y: usize, k: usize| small(a[k * 32 + y]) * f32::from(b[x * 120 + k]);
    same("f16", &run(40, 32)?, &product([32, 32, 120], term))?;
    fails_with("depths", run(39, 32), &["40 columns", "39 rows"])?;
    fails_with(
        "too wide",
        run(40, 40),
        &["40 columns", "larger than its sums"],
    )?;
    fails_with("no matrix", run(40, 7), &["3840 items"])
}
