//! Checks `f32` rounding and sign functions exactly, arithmetic to 1e-5 and elementary functions to 2e-3.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, both, close, exact, floats, words};

pub fn check(dev: &Device) -> Outcome {
    let mut xs = floats(1, 200, -3.0, 3.0);
    xs.extend(black_box([0.5, -0.5, 1.5, 2.5, -2.5, 0.499_999_97]));
    let n = xs.len();
    let ys = floats(2, n, 0.25, 4.0);
    let nan = black_box(f32::NAN);

    exact(dev, "rounding and signs", n, [f32::NAN; 10], |i, out| {
        let (x, y) = (xs[i], ys[i]);
        *out = [
            x.floor(),
            x.ceil(),
            x.round(),
            x.round_ties_even(),
            x.trunc(),
            x.abs(),
            y.copysign(x),
            x.max(nan),
            nan.min(y),
            x.clamp(-y, y),
        ];
    })?;

    let large = words(3, n);
    exact(
        dev,
        "what an optimiser takes for an identity",
        n,
        (0, 0.0),
        |i, out| {
            let tiny = xs[i] * 1e-10;
            *out = (large[i] as f32 as u32, tiny - tiny.floor());
        },
    )?;

    let (got, want) = both(dev, n, [f32::NAN; 5], |i, out| {
        let (x, y) = (xs[i], ys[i]);
        *out = [
            x * y - y,
            x / y,
            y.sqrt(),
            x.mul_add(y, 0.125),
            y.powi(i as i32 % 7 - 3),
        ];
    })?;
    close("arithmetic", got.as_flattened(), want.as_flattened(), 1e-5)?;

    let (got, want) = both(dev, n, [f32::NAN; 12], |i, out| {
        let (x, y) = (xs[i], ys[i]);
        *out = [
            x.sin(),
            x.cos(),
            (x / 3.0).tan(),
            x.exp(),
            y.ln(),
            y.log10(),
            y.powf(x),
            x.tanh(),
            x.atan2(-y),
            (x / 4.0).asin(),
            x.cbrt(),
            x.hypot(y),
        ];
    })?;
    close(
        "elementary functions",
        got.as_flattened(),
        want.as_flattened(),
        2e-3,
    )?;
    Ok(())
}
