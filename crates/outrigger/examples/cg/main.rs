//! Solves a sparse, symmetric, positive definite system by conjugate gradients, and checks the answer on the host.
//!
//! ```text
//! cargo outrigger run --release --example cg -- [MATRIX.mtx] [--rhs B.mtx] [--output X.mtx]
//! ```

mod market;
mod solver;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use outrigger::Device;

use crate::market::Entries;
use crate::solver::Matrix;

/// Solves A x = b. Files are in the Matrix Market format.
#[derive(Parser)]
struct Arguments {
    /// A [default: Poisson's equation on a grid of 256 x 256]
    matrix: Option<PathBuf>,
    /// b, as one column [default: the b for which x is all ones]
    #[arg(long)]
    rhs: Option<PathBuf>,
    /// Where to write x
    #[arg(short, long)]
    output: Option<PathBuf>,
    /// The residual at which to stop, relative to b
    #[arg(long, default_value_t = 1e-10)]
    tolerance: f64,
    /// When to give up
    #[arg(long, default_value_t = 100_000)]
    iterations: usize,
}

fn main() -> ExitCode {
    if let Err(error) = run(Arguments::parse()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(arguments: Arguments) -> Result<(), Box<dyn Error>> {
    let a = Matrix::new(
        arguments
            .matrix
            .as_deref()
            .map_or_else(|| Ok(poisson(256)), market::read)?,
    )?;
    let times = |x: &[f64]| Vec::from_iter((0..a.rows()).map(|row| a.row_times(row, x)));
    let b = match &arguments.rhs {
        Some(path) => read_column(path, a.rows())?,
        None => times(&vec![1.0; a.rows()]),
    };
    let dev = Device::open()?;
    println!(
        "{} rows and {} entries on {} ({})",
        a.rows(),
        a.entries(),
        dev.name(),
        dev.description()
    );

    let start = Instant::now();
    let (x, iterations) = solver::solve(&dev, &a, &b, arguments.tolerance, arguments.iterations)?;
    println!("solved in {:.1?}", start.elapsed());

    let length = |vector: &mut dyn Iterator<Item = f64>| vector.fold(0.0, f64::hypot);
    let residual = length(&mut times(&x).iter().zip(&b).map(|(ax, b)| ax - b));
    let relative = residual / length(&mut b.iter().copied()).max(f64::MIN_POSITIVE);
    println!("{iterations} iterations; residual {relative:.2e} of b, worked out again on the host");
    if arguments.rhs.is_none() {
        let error = x.iter().map(|x| (x - 1.0).abs()).fold(0.0, f64::max);
        println!("largest error {error:.2e}, against the known solution");
    }
    if let Some(path) = &arguments.output {
        market::write_vector(path, &x)?;
    }
    // Rounding, or numbers whose squares leave the range of `f64`, can mislead the solver's own measure.
    if relative.is_nan() || relative > 100.0 * arguments.tolerance {
        return Err(
            "the true residual is far above the tolerance; scale the system, or raise --tolerance"
                .into(),
        );
    }
    Ok(())
}

fn read_column(path: &Path, rows: usize) -> Result<Vec<f64>, String> {
    let entries = market::read(path)?;
    if (entries.rows, entries.columns) != (rows, 1) {
        return Err(format!(
            "b is {} x {}, but must be {rows} x 1",
            entries.rows, entries.columns
        ));
    }
    let mut column = vec![0.0; rows];
    entries
        .values
        .iter()
        .for_each(|entry| column[entry.0 as usize] += entry.2);
    Ok(column)
}

/// The five-point Laplacian on a square grid.
fn poisson(side: u32) -> Entries {
    let mut values = Vec::new();
    for cell in 0..side * side {
        values.push((cell, cell, 4.0));
        let neighbours = [(cell % side != 0).then(|| cell - 1), cell.checked_sub(side)];
        for other in neighbours.into_iter().flatten() {
            values.extend([(cell, other, -1.0), (other, cell, -1.0)]);
        }
    }
    let rows = (side * side) as usize;
    Entries {
        rows,
        columns: rows,
        values,
    }
}
