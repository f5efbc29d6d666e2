//! Checks 128-bit and signed 64-bit arithmetic, overflow, saturating casts, rotates and bit counts on edge values.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, exact, floats, longs};

pub fn check(dev: &Device) -> Outcome {
    let mut values = longs(1, 8);
    values.extend(black_box([
        0,
        1,
        63,
        64,
        0xffff_ffff,
        1 << 32,
        1 << 63,
        u64::MAX,
    ]));
    let n = values.len() * values.len();
    let pair = |i: usize| (values[i / values.len()], values[i % values.len()]);

    exact(dev, "u128", n, [0xaau128; 7], |i, out| {
        let (a, b) = pair(i);
        let wide = u128::from(a) << 64 | u128::from(b);
        let divisor = (u128::from(b) << (a % 60)) | 1;
        *out = [
            u128::from(a) * u128::from(b),
            wide.wrapping_mul(divisor),
            wide / divisor,
            wide % divisor,
            wide.rotate_left(b as u32),
            (wide as i128 >> (b % 128)) as u128,
            wide.saturating_add(wide),
        ];
    })?;

    exact(dev, "i64", n, [Some(-86i64); 8], |i, out| {
        let (a, b) = pair(i);
        let (a, b) = (a as i64, b as i64);
        *out = [
            a.checked_div(b),
            a.checked_rem(b),
            a.checked_rem_euclid(b),
            a.checked_mul(b),
            a.checked_abs(),
            Some(a.saturating_sub(b)),
            Some(a.wrapping_shr(b as u32)),
            Some(i64::from((a as i8).saturating_add(b as i8)) * i64::from(b as i16)),
        ];
    })?;

    exact(dev, "bits", n, [0xaau64; 10], |i, out| {
        let (a, b) = pair(i);
        *out = [
            (a ^ b).count_ones().into(),
            (a & b).leading_zeros().into(),
            (a & b).trailing_zeros().into(),
            (a as u16).leading_zeros().into(),
            (b as u8).trailing_zeros().into(),
            a.rotate_right(b as u32),
            (a as u32).rotate_left(b as u32).into(),
            (a as u8).rotate_left(b as u32).into(),
            a.reverse_bits(),
            b.swap_bytes(),
        ];
    })?;

    let mut reals = floats(2, 32, -400.0, 400.0);
    reals.extend(black_box([
        f32::NAN,
        f32::INFINITY,
        f32::NEG_INFINITY,
        -0.0,
        -0.99,
        255.5,
    ]));
    reals.extend(black_box([
        2_147_483_648.0,
        -2_147_483_904.0,
        4_294_967_296.0,
        1e19,
        -1e19,
        3e38,
    ]));
    exact(
        dev,
        "saturating casts",
        reals.len(),
        (7, 7, 7, 7, 7, 7, 7),
        |i, out| {
            let x = reals[i];
            *out = (
                x as u8, x as i8, x as u32, x as i32, x as u64, x as i64, x as i128,
            );
        },
    )?;
    Ok(())
}
