//! Checks `bool`, `u8`, `u16` and three-byte outputs at odd offsets, with every neighbouring byte left untouched.

use std::fmt::Debug;
use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, bytes, same};

/// Runs `kernel` on windows of a poisoned vector and compares the whole vector.
fn in_windows<T>(
    dev: &Device,
    label: &str,
    poison: T,
    kernel: impl Fn(usize, &mut T) + Sync + Copy,
) -> Outcome
where
    T: Copy + Send + PartialEq + Debug,
{
    for window in black_box([0..131, 1..2, 1..258, 2..5, 3..300]) {
        let mut want = vec![poison; 303];
        let mut got = want.clone();
        for (i, item) in want[window.clone()].iter_mut().enumerate() {
            kernel(i, item);
        }
        dev.for_each(&mut got[window.clone()], kernel)?;
        same(&format!("{label} {window:?}"), &got, &want)?;
    }
    Ok(())
}

pub fn check(dev: &Device) -> Outcome {
    let storage = bytes(1, 320);
    let (odd, odder) = (&storage[1..310], &storage[7..]);
    let flags: Vec<bool> = storage.iter().map(|b| b % 2 == 0).collect();

    in_windows(dev, "u8", 0xaau8, |i, out| {
        *out = odd[i].wrapping_add(odder[i])
    })?;
    in_windows(dev, "sparse i8", -86i8, |i, out| {
        if flags[i] {
            *out = odd[i] as i8 >> 2;
        }
    })?;
    in_windows(dev, "bool", true, |i, out| {
        *out = flags[i + 1] && odd[i] > 60
    })?;
    in_windows(dev, "u16", 0xaaaau16, |i, out| {
        *out = u16::from_be_bytes([odd[i], odder[i]])
    })?;
    in_windows(dev, "[u8; 3]", [0xaau8; 3], |i, out| {
        let word = u32::from_le_bytes(odd[i..i + 4].try_into().unwrap());
        out[..2].copy_from_slice(&word.wrapping_mul(40_503).to_le_bytes()[2..]);
    })?;

    // The input and the output meet in the middle of a word.
    let mut joined = storage.clone();
    let (source, target) = joined.split_at_mut(black_box(161));
    dev.for_each(target, |i, out| *out = !source[160 - i])?;
    let want: Vec<u8> = (0..320)
        .map(|i| {
            if i < 161 {
                storage[i]
            } else {
                !storage[321 - i]
            }
        })
        .collect();
    same("split_at_mut", &joined, &want)?;
    Ok(())
}
