//! What is counted. A new case is a line of [`CASES`], and a branch of the same name in `peers/counts.cu`.

#[path = "../../../../crates/outrigger/examples/tiled_blur/kernel.rs"]
mod blur;
#[path = "../../../../crates/outrigger/examples/histogram/kernel.rs"]
mod histogram;
#[path = "../../../../crates/outrigger/examples/tiled_matmul/kernel.rs"]
mod matmul;

use std::hint::black_box;

use benchmarks::primitives::{self, Primitive};
use benchmarks::protocol::{checksum, input};
use benchmarks::workloads::{Problem, Workload};
use outrigger::{Buffer, Device, Error, FastMath};

use crate::rows;

/// Sets a case up, runs it, and gives the checksum of its output.
type Case = fn(&Bench) -> Result<f64, Error>;

pub const CASES: &[(&str, Case)] = &[
    ("saxpy", |bench| {
        bench.workload(Workload::Saxpy, [1 << 18, 1])
    }),
    ("mandelbrot", |bench| {
        bench.workload(Workload::Mandelbrot, [256; 2])
    }),
    ("black_scholes", |bench| {
        bench.workload(Workload::BlackScholes, [1 << 18, 1])
    }),
    ("blur", |bench| bench.workload(Workload::Blur, [1024; 2])),
    ("nbody", |bench| bench.workload(Workload::Nbody, [1024, 1])),
    ("matmul", |bench| bench.workload(Workload::Matmul, [256; 2])),
    ("tiled_matmul", tiled_matmul),
    ("tiled_blur", tiled_blur),
    ("histogram", histogram),
    ("reduce", |bench| {
        bench.primitive(Primitive::Reduce, 1 << 22)
    }),
    ("scan", |bench| bench.primitive(Primitive::Scan, 1 << 20)),
    ("filter", |bench| {
        bench.primitive(Primitive::Filter, 1 << 20)
    }),
    ("sort", |bench| bench.primitive(Primitive::Sort, 1 << 20)),
    ("rows_f32", |bench| {
        rows::of_floats(bench, &bench.fast, 2048)
    }),
    ("rows_f32_short", |bench| {
        rows::of_floats(bench, &bench.fast, 576)
    }),
    ("rows_f32_odd", |bench| {
        rows::of_floats(bench, &bench.fast, 2047)
    }),
    ("rows_f32_exact", |bench| {
        rows::of_floats(bench, &bench.exact, 2048)
    }),
    ("rows_f16", rows::of_f16),
    ("rows_bf16", rows::of_bf16),
    ("rows_i8", rows::of_bytes),
    ("rows_q8", rows::of_groups),
    ("rows_norm", rows::normalised),
];

/// The device, and how often a case is to run on it.
pub struct Bench {
    pub exact: Device,
    pub fast: Device<FastMath>,
    runs: usize,
}

impl Bench {
    pub fn new(runs: usize) -> Result<Self, Error> {
        let exact = Device::named("cuda")?;
        let fast = exact.fast_math();
        Ok(Bench { exact, fast, runs })
    }

    /// Uploads an [`input`], with each number converted.
    pub fn upload<T: Clone + Send + Sync + 'static>(
        &self,
        length: usize,
        (seed, low, span): (u32, f32, f32),
        convert: impl Fn(f32) -> T,
    ) -> Result<Buffer<T>, Error> {
        let numbers = input(length, seed, low, span).into_iter();
        self.exact.upload(&Vec::from_iter(numbers.map(convert)))
    }

    /// Runs a case on its output, and gives the checksum.
    pub fn run<T: Copy + Into<f64> + Send + Sync + 'static>(
        &self,
        mut out: Buffer<T>,
        run: impl Fn(&mut Buffer<T>) -> Result<(), Error>,
    ) -> Result<f64, Error> {
        (0..self.runs).try_for_each(|_| run(&mut out))?;
        let output = out.to_vec()?.into_iter().map(|item| item.into() as f32);
        Ok(checksum("", &Vec::from_iter(output)))
    }

    fn primitive(&self, primitive: Primitive, length: usize) -> Result<f64, Error> {
        let mut problem = primitives::Problem::new(&self.fast, primitive, length)?;
        (0..self.runs).try_for_each(|_| problem.run(&self.fast))?;
        problem.checksum()
    }

    fn workload(&self, workload: Workload, size: [usize; 2]) -> Result<f64, Error> {
        let mut problem = Problem::of_size(&self.fast, workload, size)?;
        (0..self.runs).try_for_each(|_| problem.run(&self.fast))?;
        problem.checksum()
    }
}

fn tiled_matmul(bench: &Bench) -> Result<f64, Error> {
    let n = black_box(256);
    let a = bench.upload(n * n, (11, -1.0, 2.0), f32::from)?;
    let b = bench.upload(n * n, (12, -1.0, 2.0), f32::from)?;
    bench.run(bench.fast.buffer(n * n, 0.0)?, |out| {
        matmul::multiply(&bench.fast, &a, &b, n, out)
    })
}

fn tiled_blur(bench: &Bench) -> Result<f64, Error> {
    let n = black_box(1024);
    let image = bench.upload(n * n, (6, 0.0, 1.0), f32::from)?;
    bench.run(bench.fast.buffer(n * n, 0.0)?, |out| {
        blur::blur(&bench.fast, &image, n, out)
    })
}

fn histogram(bench: &Bench) -> Result<f64, Error> {
    let bytes = bench.upload(1 << 20, (13, 0.0, 256.0), |number| number as u8)?;
    bench.run(bench.fast.buffer(histogram::BINS, 0)?, |out| {
        histogram::count(&bench.fast, &bytes, out)
    })
}
