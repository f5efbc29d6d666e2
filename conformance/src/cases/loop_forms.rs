//! Checks `map`, `for_each_chunk`, `fast_math`, a device opened by name, and a float sum that matches the host's bits.

use outrigger::{Device, on_device};

use crate::support::{Outcome, close, floats, same};

fn sum(dev: &Device, data: &[f32]) -> Result<u32, outrigger::Error> {
    let total = dev.reduce(0..data.len(), 0.0, |i| data[i], |a, b| a + b)?;
    Ok(total.to_bits())
}

fn many_outputs(dev: &Device) -> Outcome {
    let mut all = [[1u16; 6]; 12];
    let [a, b, c, d, e, f, g, h, i, j, k, l] = &mut all;
    dev.for_each((a, b, c, d, e, f, g, h, i, j, k, l), |i, own| {
        (*own.0, *own.11) = (i as u16, *own.5 + 1);
    })?;
    let [first, .., last] = &mut all;
    dev.for_each_chunk((first, &mut last[..2]), [3, 1], |_, (row, sum)| {
        sum[0] += row.iter().sum::<u16>();
    })?;
    same("twelve outputs", &all[10..], &[[1; 6], [5, 14, 2, 2, 2, 2]])
}

pub fn check(dev: &Device) -> Outcome {
    let host = Device::named("host")?;
    let data = floats(1, 10_007, -1000.0, 1000.0);
    let n = data.len();

    let extracted = dev.name() != host.name();
    same(
        "on_device",
        &dev.map(5..8, |_| on_device())?,
        &[extracted; 3],
    )?;

    let steps: Vec<f32> = (1..n).map(|i| data[i] - data[i - 1]).collect();
    same("map", &dev.map(1..n, |i| data[i] - data[i - 1])?, &steps)?;

    same(
        "a signed range",
        &dev.map(-2..=1i8, i8::abs)?,
        &[2, 1, 0, 1],
    )?;
    many_outputs(dev)?;

    let rotate = |i: usize, row: &mut [f32]| row.rotate_left(i % row.len());
    let (mut got, mut want) = (data.clone(), data.clone());
    dev.for_each_chunk(&mut got, 13, rotate)?;
    for (i, row) in want.chunks_mut(13).enumerate() {
        rotate(i, row);
    }
    same("chunks", &got, &want)?;

    let soften = |i: usize| 1.0 / (1.0 + (data[i] / 200.0).exp());
    let want: Vec<f32> = (0..n).map(soften).collect();
    close(
        "fast_math",
        &dev.fast_math().map(0..n, soften)?,
        &want,
        1e-4,
    )?;

    for len in [1, 2, 255, 4097, n] {
        let part = &data[..len];
        same("sum", &[sum(dev, part)?], &[sum(&host, part)?])?;
    }
    Ok(())
}
