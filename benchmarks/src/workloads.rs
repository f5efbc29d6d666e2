//! Seven `f32` workloads, written as a user would: plain indexing, sizes known only at run time, and no `unsafe`.

use std::hint::black_box;

use outrigger::{Buffer, Device, Error, Math};

use crate::protocol::{checksum, input, serve};

/// One of the workloads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Workload {
    /// `2.5 * x + y` for 2^25 items.
    Saxpy,
    /// 2048 x 2048 points, up to 256 steps each.
    Mandelbrot,
    /// The prices of 2^23 calls and puts.
    BlackScholes,
    /// All 25 taps of a 5 x 5 filter on 4096 x 4096 pixels, with the edges treated apart.
    Blur,
    /// The same, with a clamp at every tap.
    BlurNaive,
    /// The accelerations of 8,192 bodies, over all pairs.
    Nbody,
    /// A 1024 x 1024 product, one output for each item.
    Matmul,
}

impl Workload {
    /// The name that contestants know it by.
    pub fn name(self) -> String {
        let value = clap::ValueEnum::to_possible_value(&self);
        value.expect("no workload is hidden").get_name().into()
    }

    /// Its sizes and its inputs.
    pub fn shape(self) -> Shape {
        let (width, height, outputs, inputs): (usize, usize, usize, &[_]) = match self {
            Workload::Saxpy => (1 << 25, 1, 1, &[(1, 0.0, 1.0), (2, 0.0, 1.0)]),
            Workload::Mandelbrot => (2048, 2048, 1, &[]),
            Workload::BlackScholes => (
                1 << 23,
                1,
                2,
                &[(3, 16.0, 32.0), (4, 16.0, 32.0), (5, 0.25, 4.0)],
            ),
            Workload::Blur | Workload::BlurNaive => (4096, 4096, 1, &[(6, 0.0, 1.0)]),
            Workload::Nbody => (
                8192,
                1,
                3,
                &[
                    (7, -1.0, 2.0),
                    (8, -1.0, 2.0),
                    (9, -1.0, 2.0),
                    (10, 0.5, 1.0),
                ],
            ),
            Workload::Matmul => (1024, 1024, 1, &[(11, -1.0, 2.0), (12, -1.0, 2.0)]),
        };
        Shape {
            width,
            height,
            outputs,
            inputs,
        }
    }

    /// Plays a contestant's part on a device.
    pub fn serve<M: Math>(self, dev: &Device<M>) -> Result<(), Error> {
        let mut problem = Problem::new(dev, self)?;
        problem.run(dev)?;
        serve(problem.checksum()?, || {
            problem.run(dev).expect("it ran before")
        });
        Ok(())
    }

    /// Whether a checksum is that of the right output. The references were computed in `f64`, but for `mandelbrot`'s.
    pub fn accepts(self, checksum: f64) -> bool {
        let (reference, tolerance) = match self {
            Workload::Saxpy => (-4.449_198_331_1e3, 1e-6),
            Workload::Mandelbrot => (1.992_865_616_3e8, 1e-4),
            Workload::BlackScholes => (-7.686_517_733_3e3, 1e-5),
            Workload::Blur | Workload::BlurNaive => (-9.275_124_980_2e2, 2e-6),
            Workload::Nbody => (-1.167_951_745_4e5, 2e-5),
            Workload::Matmul => (5.154_536_741_4e2, 2e-5),
        };
        (checksum / reference - 1.0).abs() <= tolerance
    }
}

/// The arrays of a workload, which all have one size.
pub struct Shape {
    /// The length of a row.
    pub width: usize,
    /// The number of rows.
    pub height: usize,
    /// The number of outputs.
    pub outputs: usize,
    /// The arguments of [`input`] for each input.
    pub inputs: &'static [(u32, f32, f32)],
}

/// A workload with its data on a device.
pub struct Problem {
    workload: Workload,
    /// The length of a row.
    width: usize,
    inputs: Vec<Buffer<f32>>,
    outputs: Vec<Buffer<f32>>,
}

impl Problem {
    /// Makes the inputs and uploads them.
    pub fn new<M: Math>(dev: &Device<M>, workload: Workload) -> Result<Self, Error> {
        let Shape { width, height, .. } = workload.shape();
        Self::of_size(dev, workload, [width, height])
    }

    /// The same for arrays of another width and height.
    pub fn of_size<M: Math>(
        dev: &Device<M>,
        workload: Workload,
        [width, height]: [usize; 2],
    ) -> Result<Self, Error> {
        let Shape {
            outputs, inputs, ..
        } = workload.shape();
        let upload = |&(seed, low, span)| dev.upload(&input(width * height, seed, low, span));
        Ok(Problem {
            workload,
            width: black_box(width),
            inputs: inputs.iter().map(upload).collect::<Result<_, _>>()?,
            outputs: (0..outputs)
                .map(|_| dev.buffer(width * height, 0.0))
                .collect::<Result<_, _>>()?,
        })
    }

    /// Runs the loop once, on the device that has the data.
    pub fn run<M: Math>(&mut self, dev: &Device<M>) -> Result<(), Error> {
        match (self.workload, &self.inputs[..], &mut self.outputs[..]) {
            (Workload::Saxpy, [x, y], [out]) => {
                dev.for_each(out, |i, out| *out = 2.5 * x[i] + y[i])
            }
            (Workload::Mandelbrot, [], [out]) => mandelbrot(dev, self.width, out),
            (Workload::BlackScholes, [s, k, t], [calls, puts]) => {
                black_scholes(dev, [s, k, t], calls, puts)
            }
            (Workload::Blur, [image], [out]) => blur(dev, image, self.width, out),
            (Workload::BlurNaive, [image], [out]) => blur_naive(dev, image, self.width, out),
            (Workload::Nbody, [x, y, z, m], [ax, ay, az]) => nbody(dev, [x, y, z, m], [ax, ay, az]),
            (Workload::Matmul, [a, b], [out]) => matmul(dev, a, b, self.width, out),
            _ => unreachable!("`new` makes each workload's buffers"),
        }
    }

    /// The checksum of the outputs, one after the other.
    pub fn checksum(&self) -> Result<f64, Error> {
        let outputs: Vec<_> = self
            .outputs
            .iter()
            .map(Buffer::to_vec)
            .collect::<Result<_, _>>()?;
        Ok(checksum(&self.workload.name(), &outputs.concat()))
    }
}

fn mandelbrot<M: Math>(dev: &Device<M>, width: usize, out: &mut Buffer<f32>) -> Result<(), Error> {
    let step = 3.0 / width as f32;
    dev.for_each_2d(out, width, |x, y, out| {
        let (cr, ci) = (-2.0 + x as f32 * step, -1.5 + y as f32 * step);
        let (mut zr, mut zi, mut n) = (0.0f32, 0.0f32, 0);
        while n < 256 && zr * zr + zi * zi <= 4.0 {
            (zr, zi) = (zr * zr - zi * zi + cr, 2.0 * zr * zi + ci);
            n += 1;
        }
        *out = n as f32;
    })
}

fn black_scholes<M: Math>(
    dev: &Device<M>,
    [s, k, t]: [&Buffer<f32>; 3],
    calls: &mut Buffer<f32>,
    puts: &mut Buffer<f32>,
) -> Result<(), Error> {
    fn normal_distribution(d: f32) -> f32 {
        let q = 1.0 / (1.0 + 0.231_641_9 * d.abs());
        let p = q
            * (0.319_381_54
                + q * (-0.356_563_78 + q * (1.781_477_9 + q * (-1.821_255_9 + q * 1.330_274_5))));
        let w = 0.398_942_3 * (-0.5 * d * d).exp() * p;
        if d > 0.0 { 1.0 - w } else { w }
    }
    dev.for_each((calls, puts), |i, (call, put)| {
        let vt = 0.3 * t[i].sqrt();
        let d1 = ((s[i] / k[i]).ln() + 0.065 * t[i]) / vt;
        let (n1, n2) = (normal_distribution(d1), normal_distribution(d1 - vt));
        let kd = k[i] * (-0.02 * t[i]).exp();
        *call = s[i] * n1 - kd * n2;
        *put = kd * (1.0 - n2) - s[i] * (1.0 - n1);
    })
}

/// Weighs the pixel that `at` gives for each column and row of a 5 x 5 window.
fn window(at: impl Fn(usize, usize) -> f32) -> f32 {
    const WEIGHTS: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];
    let mut sum = 0.0;
    for (j, row_weight) in WEIGHTS.into_iter().enumerate() {
        for (i, weight) in WEIGHTS.into_iter().enumerate() {
            sum += row_weight * weight * at(i, j);
        }
    }
    sum
}

fn blur<M: Math>(
    dev: &Device<M>,
    image: &Buffer<f32>,
    side: usize,
    out: &mut Buffer<f32>,
) -> Result<(), Error> {
    let clamp = |index: usize| index.saturating_sub(2).min(side - 1);
    dev.for_each_2d(out, side, |x, y, out| {
        *out = if x >= 2 && x < side - 2 {
            window(|i, j| image[clamp(y + j) * side + x + i - 2])
        } else {
            window(|i, j| image[clamp(y + j) * side + clamp(x + i)])
        };
    })
}

fn blur_naive<M: Math>(
    dev: &Device<M>,
    image: &Buffer<f32>,
    side: usize,
    out: &mut Buffer<f32>,
) -> Result<(), Error> {
    let clamp = |index: usize| (index as i32 - 2).clamp(0, side as i32 - 1) as usize;
    dev.for_each_2d(out, side, |x, y, out| {
        *out = window(|i, j| image[clamp(y + j) * side + clamp(x + i)]);
    })
}

fn nbody<M: Math>(
    dev: &Device<M>,
    [x, y, z, m]: [&Buffer<f32>; 4],
    [ax, ay, az]: [&mut Buffer<f32>; 3],
) -> Result<(), Error> {
    dev.for_each((ax, ay, az), |i, (ax, ay, az)| {
        let (mut sx, mut sy, mut sz) = (0.0, 0.0, 0.0);
        for j in 0..m.len() {
            let (dx, dy, dz) = (x[j] - x[i], y[j] - y[i], z[j] - z[i]);
            let inverse = 1.0 / (dx * dx + dy * dy + dz * dz + 0.01).sqrt();
            let pull = m[j] * inverse * inverse * inverse;
            sx += pull * dx;
            sy += pull * dy;
            sz += pull * dz;
        }
        (*ax, *ay, *az) = (sx, sy, sz);
    })
}

fn matmul<M: Math>(
    dev: &Device<M>,
    a: &Buffer<f32>,
    b: &Buffer<f32>,
    n: usize,
    out: &mut Buffer<f32>,
) -> Result<(), Error> {
    dev.for_each_2d(out, n, |x, y, out| {
        let mut sum = 0.0;
        for k in 0..n {
            sum += a[y * n + k] * b[k * n + x];
        }
        *out = sum;
    })
}
