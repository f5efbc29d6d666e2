//! Checks `f32` rounding and sign functions exactly, arithmetic to 1e-5 and elementary functions to 2e-3. A device that
//! rounds exactly must also keep the signs of zeros, and the 2 ulp where they are hardest to keep.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, both, close, ensure, exact, floats, words};

pub fn check(dev: &Device) -> Outcome {
    let mut xs = floats(1, 200, -3.0, 3.0);
    xs.extend(black_box([0.5, -0.5, 1.5, 2.5, -2.5]));
    // MinGW's own `roundf` makes 1 of it.
    if !cfg!(all(windows, target_env = "gnu")) {
        xs.push(black_box(0.499_999_97));
    }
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
    infinities(dev)?;
    if dev.limits().exact_rounding {
        signed_zeros(dev)?;
        if dev.limits().f64 {
            last_places(dev)?;
        }
    }
    Ok(())
}

/// A compiler that takes all floats for finite would fold each of these.
fn infinities(dev: &Device) -> Outcome {
    let values = black_box(vec![1.5, f32::INFINITY, f32::NEG_INFINITY, f32::NAN]);
    exact(dev, "infinities", 16, [false; 5], |i, out| {
        let (x, y) = (values[i % 4], values[i / 4]);
        let nearest = if x > 0.0 { x } else { f32::INFINITY };
        #[expect(clippy::eq_op, reason = "it is a NaN for an infinity")]
        let nothing = x - x;
        *out = [
            x.is_finite(),
            x == f32::INFINITY,
            y < nearest,
            x + f32::INFINITY > y,
            nothing < y,
        ];
    })
}

/// Keeps the host's vectoriser from putting several operations into one instruction, which changes their ties.
#[inline(never)]
fn alone(x: f32, y: f32, operation: impl Fn(f32, f32) -> f32) -> Option<u32> {
    let result = operation(x, y);
    (!result.is_nan()).then_some(result.to_bits())
}

fn signed_zeros(dev: &Device) -> Outcome {
    let values = black_box(vec![0.0f32, -0.0, 1.5, -1.5, f32::NAN]);
    let n = values.len();
    exact(dev, "ties", n * n, [None; 11], |i, out| {
        let (x, y) = (values[i % n], values[i / n]);
        *out = [
            alone(x, y, |x, y| x.min(y)),
            alone(x, y, |x, y| x.max(y)),
            alone(x, y, |x, _| x.max(0.0)),
            alone(x, y, |x, _| x.min(0.0)),
            alone(x, y, |_, y| 0f32.min(y)),
            alone(x, y, |_, y| y.max(-0.0)),
            alone(x, y, |x, y| x.min(f32::from(y as u8))),
            alone(x, y, |x, y| f32::from(x as u8).max(y)),
            alone(x, y, |x, y| x.min(y.max(0.0))),
            alone(x, y, |x, _| x.max(1.0)),
            alone(x, y, |x, _| x.clamp(0.0, 1.0)),
        ];
    })
}

fn last_places(dev: &Device) -> Outcome {
    let (xs, bases) = (floats(4, 600, 2.0, 80.0), floats(5, 600, 1.5, 5.0));
    // Ordinary logarithms would put the quotient of the last two 4 ulp off.
    let narrow = black_box([70.405_02f32, 3.398_060_8]);
    let wide = black_box([9.008_658_396_042_106f64, 0.010_096_425_897_895_5]);
    let (got, want) = both(dev, xs.len() + 1, [0; 5], |i, out| {
        let given = xs.get(i).map(|&x| [x, bases[i]]);
        let [x, base] = given.unwrap_or(narrow);
        let [y, wide_base] = given.map_or(wide, |pair| pair.map(f64::from));
        *out = [
            x.log(base).to_bits().into(),
            x.log(3.0).to_bits().into(),
            y.log(wide_base).to_bits(),
            (y / 100.0).tanh().to_bits(),
            10f64.powf(y / 7.0).to_bits(),
        ];
    })?;
    let pairs = got.as_flattened().iter().zip(want.as_flattened());
    let worst = pairs
        .map(|(got, want): (&u64, _)| got.abs_diff(*want))
        .max();
    ensure(worst <= Some(2), &format!("a result is {worst:?} ulp off"))
}
