//! Checks a CSR matrix-vector product with empty and long rows, and a dot product, to 1e-10.

use outrigger::Device;

use crate::support::{Outcome, close, floats, words};

struct Csr {
    row_starts: Vec<usize>,
    columns: Vec<u32>,
    values: Vec<f64>,
}

impl Csr {
    fn random(n: usize) -> Self {
        let mut row_starts = vec![0];
        for (row, x) in words(1, n).into_iter().enumerate() {
            let length = if row % 250 == 3 { 400 } else { x as usize % 8 };
            row_starts.push(row_starts[row] + length);
        }
        let entries = row_starts[n];
        Csr {
            row_starts,
            columns: words(2, entries).iter().map(|c| c % n as u32).collect(),
            values: floats(3, entries, -1.0, 1.0)
                .iter()
                .map(|&v| f64::from(v) / 3.0)
                .collect(),
        }
    }

    fn row_times(&self, row: usize, x: &[f64]) -> f64 {
        let span = self.row_starts[row]..self.row_starts[row + 1];
        self.columns[span.clone()]
            .iter()
            .zip(&self.values[span])
            .map(|(&c, v)| v * x[c as usize])
            .sum()
    }
}

pub fn check(dev: &Device) -> Outcome {
    let n = 1013;
    let matrix = Csr::random(n);
    let mut x: Vec<f64> = floats(4, n, -1.0, 1.0).into_iter().map(f64::from).collect();

    for step in 0..3 {
        let mut y = vec![f64::NAN; n];
        dev.for_each(&mut y, |row, out| *out = matrix.row_times(row, &x))?;
        let want: Vec<f64> = (0..n).map(|row| matrix.row_times(row, &x)).collect();
        close(&format!("product {step}"), &y, &want, 1e-10)?;

        let dot = dev.reduce(0..n, 0.0, |i| x[i] * y[i], |a, b| a + b)?;
        close(
            "dot product",
            &[dot],
            &[(0..n).map(|i| x[i] * want[i]).sum()],
            1e-10,
        )?;
        x = y;
    }
    Ok(())
}
