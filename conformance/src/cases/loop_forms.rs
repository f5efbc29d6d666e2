//! Checks `map`, `for_each_chunk`, `fast_math`, a device opened by name, and a float sum that matches the host's bits.

use outrigger::{Device, on_device};

use crate::support::{Outcome, close, floats, same};

fn sum(dev: &Device, data: &[f32]) -> Result<u32, outrigger::Error> {
    let total = dev.reduce(0..data.len(), 0.0, |i| data[i], |a, b| a + b)?;
    Ok(total.to_bits())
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
