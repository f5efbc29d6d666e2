//! What is timed: Outrigger's side of each workload in `peers/cuda.cu`.

#[path = "../../../../crates/outrigger/examples/tiled_blur/kernel.rs"]
mod blur;
#[path = "../../../../crates/outrigger/examples/histogram/kernel.rs"]
mod histogram;
#[path = "../../../../crates/outrigger/examples/tiled_matmul/kernel.rs"]
mod matmul;

use std::hint::black_box;

use anyhow::Result;
use benchmarks::protocol::{self, checksum, input};
use benchmarks::workloads::{Problem, Workload};
use clap::ValueEnum;
use outrigger::{Buffer, Device, Error, FastMath};

const LONG: usize = 1 << 26;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Case {
    Copy,
    Saxpy,
    Mandelbrot,
    BlackScholes,
    Blur,
    Nbody,
    Matmul,
    TiledMatmul,
    TiledBlur,
    Histogram,
    Reduce,
    Scan,
    Sort,
    Empty,
}

impl Case {
    pub fn name(self) -> String {
        self.to_possible_value()
            .expect("no case is hidden")
            .get_name()
            .into()
    }

    /// The bytes that it reads and writes, if memory is its only limit.
    pub fn traffic(self) -> Option<usize> {
        match self {
            Case::Copy => Some(8 * LONG),
            Case::Saxpy => Some(12 << 25),
            Case::Reduce => Some(4 * LONG),
            _ => None,
        }
    }

    /// Plays Outrigger's part in a contest.
    pub fn serve(self, dev: &Device<FastMath>) -> Result<()> {
        let floats = |length, seed, low, span| dev.upload(&input(length, seed, low, span));
        let integers = |length, seed, span| {
            input(length, seed, 0.0, span)
                .into_iter()
                .map(|number| number as u32)
                .collect::<Vec<_>>()
        };
        match self {
            Case::Copy => {
                let items = floats(LONG, 14, 0.0, 1.0)?;
                serve(dev.buffer(LONG, 0.0)?, |out| {
                    dev.for_each(out, |i, out| *out = items[i])
                })
            }
            Case::TiledMatmul => {
                let n = black_box(2048);
                let (a, b) = (floats(n * n, 11, -1.0, 2.0)?, floats(n * n, 12, -1.0, 2.0)?);
                serve(dev.buffer(n * n, 0.0)?, |out| {
                    matmul::multiply(dev, &a, &b, n, out)
                })
            }
            Case::TiledBlur => {
                let n = black_box(4096);
                let image = floats(n * n, 6, 0.0, 1.0)?;
                serve(dev.buffer(n * n, 0.0)?, |out| {
                    blur::blur(dev, &image, n, out)
                })
            }
            Case::Histogram => {
                let bytes = dev.upload(
                    &integers(LONG, 13, 256.0)
                        .into_iter()
                        .map(|number| number as u8)
                        .collect::<Vec<_>>(),
                )?;
                serve(dev.buffer(histogram::BINS, 0)?, |out| {
                    histogram::count(dev, &bytes, out)
                })
            }
            Case::Reduce => {
                let items = floats(LONG, 14, 0.0, 1.0)?;
                protocol::serve(checksum("", &[sum(dev, &items)?]), || {
                    _ = sum(dev, &items).expect("it ran before")
                });
                Ok(())
            }
            Case::Scan => serve(dev.upload(&integers(LONG, 15, 16.0))?, |items| {
                dev.scan(items, u32::wrapping_add)
            }),
            Case::Sort => {
                let keys = dev.upload(&integers(1 << 24, 16, 4_294_967_296.0))?;
                serve(dev.buffer(keys.len(), 0)?, |sorted| {
                    dev.for_each(&mut *sorted, |i, key| *key = keys[i])?;
                    dev.sort_by_key(sorted, |&key| key)
                })
            }
            Case::Empty => serve(dev.buffer(1, 0u32)?, |_| dev.for_range(0..1, |_| {})),
            _ => {
                let mut problem = Problem::new(
                    dev,
                    Workload::from_str(&self.name(), false).map_err(anyhow::Error::msg)?,
                )?;
                problem.run(dev)?;
                protocol::serve(problem.checksum()?, || {
                    problem.run(dev).expect("it ran before")
                });
                Ok(())
            }
        }
    }
}

fn sum(dev: &Device<FastMath>, items: &Buffer<f32>) -> Result<f32, Error> {
    dev.reduce(0..items.len(), 0.0, |i| items[i], |a, b| a + b)
}

fn serve<T: Copy + Into<f64>>(
    mut out: Buffer<T>,
    run: impl Fn(&mut Buffer<T>) -> Result<(), Error>,
) -> Result<()> {
    run(&mut out)?;
    let output: Vec<_> = out
        .to_vec()?
        .into_iter()
        .map(|item| item.into() as f32)
        .collect();
    protocol::serve(checksum("", &output), || {
        run(&mut out).expect("it ran before")
    });
    Ok(())
}
