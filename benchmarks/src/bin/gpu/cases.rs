//! What is timed: Outrigger's side of each workload in `peers/cuda.cu`.

#[path = "../../../../crates/outrigger/examples/tiled_blur/kernel.rs"]
mod blur;
#[path = "../../../../crates/outrigger/examples/histogram/kernel.rs"]
mod histogram;
#[path = "../../../../crates/outrigger/examples/tiled_matmul/kernel.rs"]
mod matmul;

use std::hint::black_box;

use anyhow::{Result, ensure};
use benchmarks::primitives::{self, Primitive};
use benchmarks::products;
use benchmarks::protocol::{self, checksum, input};
use benchmarks::workloads::{Problem, Workload};
use clap::ValueEnum;
use half::bf16;
use outrigger::{Buffer, Device, Error, FastMath};
use smollm::{Config, Generator, Weights};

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
    Filter,
    Sort,
    Batch,
    Model,
    Bf16Matmul,
    Empty,
}

impl Case {
    pub fn name(self) -> String {
        self.to_possible_value()
            .expect("no case is hidden")
            .get_name()
            .into()
    }

    /// The least speed that it should have beside its twin, if it has one.
    pub fn target(self) -> Option<f64> {
        match self {
            Case::Model => None,
            Case::Bf16Matmul => Some(0.5),
            Case::Reduce | Case::Scan | Case::Filter | Case::Sort => Some(0.8),
            _ => Some(0.95),
        }
    }

    /// The bytes that it reads and writes, if memory is its only limit.
    pub fn traffic(self) -> Option<usize> {
        match self {
            Case::Copy => Some(8 * LONG),
            Case::Saxpy => Some(12 << 25),
            Case::Reduce => Some(4 * LONG),
            Case::Scan => Some(8 * LONG),
            Case::Filter => Some(6 * LONG),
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
            Case::Reduce => serve_primitive(dev, Primitive::Reduce, LONG),
            Case::Scan => serve_primitive(dev, Primitive::Scan, LONG),
            Case::Filter => serve_primitive(dev, Primitive::Filter, LONG),
            Case::Sort => serve_primitive(dev, Primitive::Sort, 1 << 24),
            Case::Batch => {
                let n = black_box(1 << 16);
                let mut other = dev.buffer(n, 0.0)?;
                let relax = |dev: &Device<FastMath>, from: &Buffer<f32>, to: &mut Buffer<f32>| {
                    dev.for_each(to, |i, to| *to = 0.5 * (from[i] + from[(i + 1) & (n - 1)]))
                };
                serve(floats(n, 17, 0.0, 1.0)?, |items| {
                    dev.batch(|dev| {
                        (0..50).try_for_each(|_| {
                            relax(dev, items, &mut other)?;
                            relax(dev, &other, items)
                        })
                    })
                })
            }
            Case::Bf16Matmul => {
                let n = black_box(8192);
                let [a, b] = [11, 12].map(|seed| {
                    let numbers = input(n * n, seed, -1.0, 2.0).into_iter();
                    dev.upload(&Vec::from_iter(numbers.map(bf16::from_f32)))
                });
                let (a, b) = (a?, b?);
                serve(dev.buffer(n * n, 0.0)?, |out| {
                    products::bf16_matmul(dev, &a, &b, n, out)
                })
            }
            Case::Model => serve_model(&Device::named(dev.name())?),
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

fn serve_primitive(dev: &Device<FastMath>, primitive: Primitive, length: usize) -> Result<()> {
    let mut problem = primitives::Problem::new(dev, primitive, length)?;
    problem.run(dev)?;
    protocol::serve(problem.checksum()?, || {
        problem.run(dev).expect("it ran before")
    });
    Ok(())
}

/// One token of SmolLM2's shape with random weights, after up to 127 others. `host` says what is right.
fn serve_model(dev: &Device) -> Result<()> {
    const ROOM: usize = 128;
    let open = |dev: &Device| {
        let mut generator = Generator::new(dev, Weights::random(Config::SMOL), ROOM)?;
        generator.next(&[1, 2])?;
        Ok::<_, Error>((generator.logits()?, generator))
    };
    let ((want, _), (got, mut generator)) = (open(&Device::named("host")?)?, open(dev)?);
    let is_close = got
        .iter()
        .zip(want)
        .all(|(got, want)| (got - want).abs() < 0.01);
    ensure!(is_close, "its logits differ from those of `host`");
    let mut positions = (0..ROOM as u32).cycle();
    protocol::serve(checksum("", &got), || {
        let position = positions.next().unwrap_or(0);
        if position == 0 {
            generator.restart();
        }
        generator.next(&[position]).expect("it ran before");
    });
    Ok(())
}

fn serve<T: Copy + Into<f64>>(
    mut out: Buffer<T>,
    mut run: impl FnMut(&mut Buffer<T>) -> Result<(), Error>,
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
