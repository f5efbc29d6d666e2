//! Checks one generic launch at several types, and closures with the same machine code but different capture types.

use std::fmt::Debug;
use std::hint::black_box;
use std::ops::{Add, Mul};

use outrigger::Device;

use crate::support::{Outcome, bytes, exact, longs, same, words};

fn convolve<T, const TAPS: usize>(dev: &Device, poison: T) -> Outcome
where
    T: Copy + Send + Sync + Debug + PartialEq + From<u8> + Add<Output = T> + Mul<Output = T>,
{
    let signal: Vec<T> = bytes(1, 130).into_iter().map(|b| T::from(b % 8)).collect();
    let taps: [T; TAPS] = std::array::from_fn(|k| T::from(black_box(k as u8 + 1)));
    let mut out = vec![poison; signal.len() + 1 - TAPS];
    let at = |i: usize| (0..TAPS).fold(T::from(0), |sum, k| sum + signal[i + k] * taps[k]);
    dev.for_each(&mut out, |i, out| *out = at(i))?;
    let want: Vec<T> = (0..out.len()).map(at).collect();
    same(std::any::type_name::<T>(), &out, &want)
}

pub fn check(dev: &Device) -> Outcome {
    convolve::<u8, 3>(dev, 255)?;
    convolve::<i16, 4>(dev, -1)?;
    convolve::<u32, 4>(dev, u32::MAX)?;
    convolve::<i32, 4>(dev, -1)?;
    convolve::<u32, 9>(dev, u32::MAX)?;
    convolve::<i64, 5>(dev, -1)?;
    // Small whole numbers, so the float results are exact.
    convolve::<f32, 5>(dev, f32::NAN)?;

    // Both closures read two words of their environment; only in the second is one of them a pointer.
    let n = black_box(97);
    let text = bytes(2, 41);
    let numbers: [usize; 2] = black_box([8, 41]);
    let slice = &text[..];
    exact(dev, "two integers", n, usize::MAX, move |i, out| {
        *out = numbers[1] + i
    })?;
    exact(dev, "a slice", n, usize::MAX, move |i, out| {
        *out = slice.len() + i
    })?;

    // Both read word `i` behind a pointer and a length, but the lengths count elements of different sizes.
    let narrow = words(3, n);
    let wide: Vec<[u32; 2]> = longs(4, n)
        .iter()
        .map(|&x| [x as u32, (x >> 32) as u32])
        .collect();
    let (narrow, wide) = (&narrow[..], &wide[..]);
    exact(dev, "narrow elements", n, 0, move |i, out| {
        // SAFETY: the slice holds `n` words and `i < n`.
        *out = unsafe { *narrow.as_ptr().add(i) };
    })?;
    exact(dev, "wide elements", 2 * n, 0, move |i, out| {
        // SAFETY: the slice holds `2 * n` words and `i < 2 * n`.
        *out = unsafe { *wide.as_ptr().cast::<u32>().add(i) };
    })?;
    Ok(())
}
