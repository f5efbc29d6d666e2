//! Checks that negation, `abs`, `copysign` and their spellings in integers change only the sign bit, even of a NaN.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, exact, same};

macro_rules! signs {
    ($float:ty, $x:expr, $y:expr) => {{
        let (x, y, sign) = ($x, $y, <$float>::to_bits(-0.0));
        let floats = [
            -x,
            x.abs(),
            -x.abs(),
            x.copysign(y),
            x.copysign(-1.0),
            <$float>::copysign(2.0, -x),
            if y < 0.0 { -x } else { y },
            <$float>::from_bits(x.to_bits() ^ sign),
            <$float>::from_bits(x.to_bits() & !sign),
            <$float>::from_bits(x.to_bits() | sign),
            <$float>::from_bits(x.to_bits().wrapping_add(sign)),
        ];
        floats.map(<$float>::to_bits)
    }};
}

pub fn check(dev: &Device) -> Outcome {
    let singles = [0x7fc0_0001, 0xffc1_2345, 0x7f80_0001, 0xbf80_0000, 1, 0];
    let singles = black_box(singles.map(f32::from_bits));
    exact(dev, "f32", 36, [0; 11], |i, out| {
        *out = signs!(f32, singles[i / 6], singles[i % 6])
    })?;

    let mut keys = singles;
    dev.sort_by_key(&mut keys, |&key| key)?;
    let order = [1, 3, 5, 4, 2, 0].map(|index| singles[index].to_bits());
    same("sorted", &keys.map(f32::to_bits), &order)?;

    if dev.limits().f64 {
        let doubles = [
            0x7ff8 << 48 | 1,
            0xfff8 << 48 | 7,
            0x7ff0 << 48 | 1,
            0xbff << 52,
        ];
        let doubles = black_box(doubles.map(f64::from_bits));
        exact(dev, "f64", 16, [0; 11], |i, out| {
            *out = signs!(f64, doubles[i / 4], doubles[i % 4])
        })?;
    }
    Ok(())
}
