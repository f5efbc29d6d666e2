//! Checks `half`'s conversions bit for bit, at every 16-bit value and on both sides of every tie.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use outrigger::Device;

use crate::support::{Outcome, exact, floats};

const VALUES: usize = 1 << 16;

pub fn check(dev: &Device) -> Outcome {
    exact(dev, "conversions", VALUES, [0; 5], |i, out| {
        let (half, brain) = (f16::from_bits(i as u16), bf16::from_bits(i as u16));
        // An `f32`'s upper half has each exponent, and each place of a subnormal result's tie.
        let near = |low: u32| f32::from_bits(((i as u32) << 16).wrapping_add(low));
        let narrow = |low| u32::from(f16::from_f32(near(low)).to_bits());
        let narrow_brain = |low| u32::from(bf16::from_f32(near(low)).to_bits());
        let there_and_back = f16::from_f32(half.to_f32()).to_bits();
        *out = [
            half.to_f32().to_bits(),
            brain.to_f32().to_bits(),
            narrow(0) ^ narrow(1) << 8 ^ narrow(0x1000) << 16,
            narrow(0x3000) ^ narrow(0x1001) << 8 ^ narrow(0xefff) << 16,
            narrow_brain(0x8000) << 16 | u32::from(there_and_back),
        ];
    })?;

    // Arithmetic may give any NaN. A portable device may flush what is subnormal as an `f32`.
    let scales = floats(1, 64, 0.5, 2.0);
    exact(dev, "arithmetic", VALUES, [None; 4], |i, out| {
        let [a, b] = [i, i * 40_503].map(|bits| f16::from_bits(bits as u16));
        let brain = bf16::from_bits(i as u16 | 0x100);
        let known = |x: f32| (!x.is_nan()).then_some(x.to_bits());
        *out = [
            known((a + b).to_f32()),
            known((a * b - a).to_f32()),
            known(brain.to_f32() * scales[i % 64]),
            known(brain.to_f32().max(1.0)),
        ];
    })?;

    let reals = floats(2, 13 * 50, -70_000.0, 70_000.0);
    exact(dev, "slices", 50, [0.0; 13], |i, out| {
        let mut halves = [f16::ZERO; 13];
        halves.convert_from_f32_slice(&reals[13 * i..][..13]);
        halves.convert_to_f32_slice(out);
    })?;

    if dev.limits().f64 && dev.limits().exact_rounding {
        // The crate has other bits here without the processor's conversions.
        exact(dev, "doubles", 0x7c00, [0; 8], |i, out| {
            let tie = f16::from_bits(i as u16).to_f64().to_bits() | 1 << 41;
            let near = [tie | 1 << 30, tie + 1, tie - 1, tie].map(f64::from_bits);
            let mut together = [f16::ZERO; 4];
            together.convert_from_f64_slice(&near);
            let mut wide = [0.0; 4];
            together.convert_to_f64_slice(&mut wide);
            let all = [near, wide].map(|four| four.map(|one| f16::from_f64(one).to_bits()));
            out.copy_from_slice(all.as_flattened());
        })?;
    }
    Ok(())
}
