//! Checks strided and reversed `ndarray` views, and `itertools` adaptors.

use itertools::{Itertools, iproduct, izip};
use ndarray::{Array2, s};
use outrigger::Device;

use crate::support::{Outcome, bytes, exact, same};

pub fn check(dev: &Device) -> Outcome {
    let cells = bytes(1, 23 * 19);
    let grid = Array2::from_shape_vec(
        (23, 19),
        cells.iter().map(|&b| i32::from(b) - 128).collect(),
    )?;

    exact(dev, "owned array", 19, i32::MIN, |i, out| {
        *out = grid.column(i).iter().sum()
    })?;

    // The view's pointer lies inside the array, and one of its strides is negative.
    let view = grid.slice(s![2..21;-2, 1..;3]).reversed_axes();
    let (rows, columns) = view.dim();
    let mut out = vec![i32::MIN; rows * columns];
    dev.for_each_2d(&mut out, columns, move |x, y, out| *out = view[[y, x]])?;
    same("view", &out, &view.iter().copied().collect_vec())?;

    // A resident view does not own the items between its own, and a view that repeats its items has them once.
    let boxes = Array2::from_shape_fn((4, 6), |(y, x)| Box::new(10 * y + x));
    let boxes: &Array2<_> = Box::leak(Box::new(boxes));
    let kept = dev.keep(boxes.slice(s![..;-1, ..;2]))?;
    let (odd, row) = (boxes.slice(s![1..3, 1..;2]), boxes.row(2));
    let rows = row.broadcast((1 << 40, 6)).ok_or("a row broadcasts")?;
    exact(dev, "views of pointers", 6, [0; 3], |i, out| {
        *out = [
            *kept[[i % 4, i % 3]],
            *odd[[i % 2, i % 3]],
            *rows[[i << 30, i]],
        ];
    })?;

    exact(dev, "itertools", 200, [usize::MAX; 5], |i, out| {
        let run = &cells[i..i + 12];
        *out = [
            run.iter()
                .tuple_windows()
                .filter(|(a, b, c)| a < b && b > c)
                .count(),
            run.iter().map(|b| b / 64).dedup().count(),
            run.iter().position_max().unwrap_or(0),
            iproduct!(&run[..3], &run[3..7])
                .filter(|(a, b)| a > b)
                .count(),
            izip!(run, &run[1..], &run[2..])
                .map(|(a, b, c)| usize::from(a ^ b ^ c))
                .sum(),
        ];
    })?;
    Ok(())
}
