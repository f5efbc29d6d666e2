//! Checks a Fourier transform with `num-complex` and special functions from `libm`, to 1e-9.

use std::f64::consts::TAU;

use num_complex::Complex64;
use outrigger::Device;

use crate::support::{Outcome, both, close, floats};

pub fn check(dev: &Device) -> Outcome {
    let reals: Vec<f64> = floats(1, 74, 0.1, 6.0).into_iter().map(f64::from).collect();
    let signal: Vec<Complex64> = reals
        .chunks(2)
        .map(|c| Complex64::new(c[0], c[1] - 3.0))
        .collect();
    let n = signal.len();
    let parts = |zs: &[Complex64]| zs.iter().flat_map(|z| [z.re, z.im]).collect::<Vec<_>>();
    let poison = Complex64::new(f64::NAN, f64::NAN);

    let (got, want) = both(dev, n, poison, |k, out| {
        let turn = |j: usize| Complex64::from_polar(1.0, -TAU * (j * k % n) as f64 / n as f64);
        *out = signal.iter().enumerate().map(|(j, z)| z * turn(j)).sum();
    })?;
    close("transform", &parts(&got), &parts(&want), 1e-9)?;

    let (got, want) = both(dev, n, [poison; 4], |i, out| {
        let z = signal[i];
        *out = [z.sqrt(), z.ln(), z.exp() / (z + 1.0), z.powu(i as u32 % 5)];
    })?;
    close(
        "complex functions",
        &parts(got.as_flattened()),
        &parts(want.as_flattened()),
        1e-9,
    )?;

    let (got, want) = both(dev, reals.len(), [f64::NAN; 7], |i, out| {
        let x = reals[i];
        *out = [
            libm::erf(x - 3.0),
            libm::tgamma(x),
            libm::j0(x),
            libm::sin(x * 1e12),
            libm::pow(x, 2.5),
            libm::sqrt(x),
            libm::fmod(x * 100.0, 7.0),
        ];
    })?;
    close("libm", got.as_flattened(), want.as_flattened(), 1e-9)?;
    Ok(())
}
