//! Checks buffers that stay on the device across 50 launches, swap roles, and are read back along the way.

use outrigger::Device;

use crate::support::{Outcome, bytes, same, words};

pub fn check(dev: &Device) -> Outcome {
    let mut host = words(1, 251);
    let n = host.len();
    let host_taps = bytes(2, 3);
    let mut host_peaks = vec![0u16; n];

    let mut current = dev.upload(&host)?;
    let mut next = dev.upload(&vec![0xdead_beefu32; n])?;
    let mut peaks = dev.upload(&host_peaks)?;
    let taps = dev.upload(&host_taps)?;

    for step in 0..50u32 {
        dev.for_each((&mut next, &mut peaks), |i, (cell, peak)| {
            *cell = taps.iter().enumerate().fold(step, |sum, (k, &tap)| {
                sum.rotate_left(3) ^ current[(i + k) % current.len()].wrapping_mul(tap.into())
            });
            *peak = (*peak).max(*cell as u16);
        })?;
        std::mem::swap(&mut current, &mut next);

        let previous = host.clone();
        for i in 0..n {
            host[i] = step;
            for (k, &tap) in host_taps.iter().enumerate() {
                host[i] = host[i].rotate_left(3) ^ previous[(i + k) % n].wrapping_mul(tap.into());
            }
            host_peaks[i] = host_peaks[i].max(host[i] as u16);
        }
        if step % 16 == 1 {
            same(
                &format!("cells after step {step}"),
                &current.to_vec()?,
                &host,
            )?;
        }
    }
    drop(next);
    same("peaks", &peaks.to_vec()?, &host_peaks)?;
    same("taps", &taps.to_vec()?, &host_taps)?;

    let total = dev.reduce(0..n, 0, |i| u64::from(current[i]), |a, b| a + b)?;
    same(
        "total",
        &[total],
        &[host.iter().map(|&x| u64::from(x)).sum()],
    )?;
    Ok(())
}
