//! Conjugate gradients with a diagonal preconditioner. The matrix and all vectors stay on the device.

use std::error::Error;
use std::ops::Deref;

use outrigger::{Buffer, Device};

use crate::market::Entries;

/// A symmetric matrix in compressed rows, in `Vec`s or in `Buffer`s.
pub struct Matrix<Starts = Vec<usize>, Columns = Vec<u32>, Values = Vec<f64>> {
    starts: Starts,
    columns: Columns,
    values: Values,
    diagonal: Values,
}

impl<S: Deref<Target = [usize]>, C: Deref<Target = [u32]>, V: Deref<Target = [f64]>>
    Matrix<S, C, V>
{
    pub fn row_times(&self, row: usize, x: &[f64]) -> f64 {
        let entries = self.starts[row]..self.starts[row + 1];
        let pairs = self.columns[entries.clone()]
            .iter()
            .zip(&self.values[entries]);
        pairs
            .map(|(&column, value)| value * x[column as usize])
            .sum()
    }
}

impl Matrix {
    /// Fails if the matrix plainly is not symmetric and positive definite.
    pub fn new(
        Entries {
            rows,
            columns,
            mut values,
        }: Entries,
    ) -> Result<Self, String> {
        if rows != columns || rows == 0 {
            return Err(format!(
                "the matrix is {rows} x {columns}, but must be square and not empty"
            ));
        }
        values.sort_by_key(|entry| (entry.0, entry.1));
        values.dedup_by(|next, kept| {
            let is_repeat = (next.0, next.1) == (kept.0, kept.1);
            kept.2 += if is_repeat { next.2 } else { 0.0 };
            is_repeat
        });
        let at = |row, column| {
            let found = values.binary_search_by_key(&(row, column), |entry| (entry.0, entry.1));
            found.map_or(0.0, |index| values[index].2)
        };
        let diagonal = (0..rows as u32).map(|row| match at(row, row) {
            value if value > 0.0 => Ok(value),
            value => Err(format!(
                "the matrix is not positive definite: row {} has {value} on the diagonal",
                row + 1
            )),
        });
        let diagonal = diagonal.collect::<Result<_, _>>()?;
        let is_lopsided = |&&(row, column, value): &&_| {
            f64::abs(value - at(column, row)) > 1e-12 * f64::abs(value)
        };
        if let Some((row, column, _)) = values.iter().find(is_lopsided) {
            let (row, column) = (row + 1, column + 1);
            return Err(format!(
                "the matrix is not symmetric: ({row}, {column}) differs from ({column}, {row})"
            ));
        }
        Ok(Matrix {
            starts: (0..=rows)
                .map(|row| values.partition_point(|entry| (entry.0 as usize) < row))
                .collect(),
            columns: values.iter().map(|entry| entry.1).collect(),
            values: values.iter().map(|entry| entry.2).collect(),
            diagonal,
        })
    }

    pub fn rows(&self) -> usize {
        self.diagonal.len()
    }

    pub fn entries(&self) -> usize {
        self.values.len()
    }
}

/// Solves `a x = b` until the residual is at most `tolerance` times `b`. Gives `x`, and the iterations that it took.
pub fn solve(
    dev: &Device,
    a: &Matrix,
    b: &[f64],
    tolerance: f64,
    limit: usize,
) -> Result<(Vec<f64>, usize), Box<dyn Error>> {
    let n = a.rows();
    let a = Matrix {
        starts: dev.upload(&a.starts)?,
        columns: dev.upload(&a.columns)?,
        values: dev.upload(&a.values)?,
        diagonal: dev.upload(&a.diagonal)?,
    };
    let (mut x, mut residual) = (dev.buffer(n, 0.0)?, dev.upload(b)?);
    let (mut direction, mut product) = (dev.buffer(n, 0.0)?, dev.buffer(n, 0.0)?);

    // One pass gives the residual's squared length, both plain and preconditioned.
    let lengths = |r: &Buffer<f64>| {
        let squares = |i: usize| [r[i] * r[i], r[i] * r[i] / a.diagonal[i]];
        dev.reduce(0..n, [0.0; 2], squares, |u, v| [u[0] + v[0], u[1] + v[1]])
    };
    let ([first, mut rho], mut beta) = (lengths(&residual)?, 0.0);
    let mut left = first;
    for iteration in 0..=limit {
        if left <= tolerance * tolerance * first {
            return Ok((x.to_vec()?, iteration));
        }
        dev.for_each(&mut direction, |i, p| {
            *p = residual[i] / a.diagonal[i] + beta * *p
        })?;
        dev.for_each(&mut product, |i, q| *q = a.row_times(i, &direction))?;
        let curvature = dev.reduce(0..n, 0.0, |i| direction[i] * product[i], |u, v| u + v)?;
        if !curvature.is_finite() || curvature <= 0.0 {
            return Err(format!(
                "the matrix is not positive definite, as iteration {} shows",
                iteration + 1
            )
            .into());
        }
        let (alpha, previous) = (rho / curvature, rho);
        dev.for_each((&mut x, &mut residual), |i, (x, r)| {
            *x += alpha * direction[i];
            *r -= alpha * product[i];
        })?;
        [left, rho] = lengths(&residual)?;
        beta = rho / previous;
    }
    let reached = (left / first).sqrt();
    Err(format!("the residual is still {reached:.1e} after {limit} iterations; raise --iterations or --tolerance").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn solve_pair(values: &[(u32, u32, f64)], b: [f64; 2]) -> Result<Vec<f64>, String> {
        let a = Matrix::new(Entries {
            rows: 2,
            columns: 2,
            values: values.into(),
        })?;
        let solved = solve(&Device::open().unwrap(), &a, &b, 1e-14, 10);
        solved.map(|(x, _)| x).map_err(|error| error.to_string())
    }

    #[test]
    fn repeated_entries_add_up() {
        let values = [
            (1, 1, 3.0),
            (0, 0, 1.0),
            (0, 1, 1.0),
            (1, 0, 1.0),
            (0, 0, 3.0),
        ];
        let x = solve_pair(&values, [1.0, 2.0]).unwrap();
        assert!(
            (x[0] - 1.0 / 11.0).abs() + (x[1] - 7.0 / 11.0).abs() < 1e-14,
            "{x:?}"
        );
        assert_eq!(solve_pair(&values, [0.0; 2]).unwrap(), [0.0; 2]);
    }

    #[test]
    fn an_unsuitable_matrix_is_refused() {
        for (values, cause) in [
            (&[(0, 0, 1.0)][..], "row 2 has 0 on the diagonal"),
            (
                &[(0, 0, 1.0), (1, 1, 1.0), (0, 1, 0.5)],
                "(1, 2) differs from (2, 1)",
            ),
            (
                &[(0, 0, 1.0), (1, 1, 1.0), (0, 1, 2.0), (1, 0, 2.0)],
                "as iteration 2 shows",
            ),
        ] {
            let error = solve_pair(values, [1.0, 0.0]).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
