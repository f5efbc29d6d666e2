//! Checks growing a `Vec`, boxing values and `format!` inside the closure.

use outrigger::Device;

use crate::support::{Outcome, exact, words};

pub fn check(dev: &Device) -> Outcome {
    let data = words(1, 160);

    exact(dev, "Vec", 97, (usize::MAX, 0), |i, out| {
        let mut kept = Vec::new();
        for &x in &data[i..i + i % 40] {
            kept.push(x % 16);
        }
        kept.dedup();
        kept.retain(|&x| x != 3);
        kept.insert(0, i as u32);
        let mut counts = vec![0u32; 1 + i % 7];
        kept.iter()
            .for_each(|&x| counts[x as usize % (1 + i % 7)] += x);
        *out = (
            kept.len(),
            counts.into_iter().fold(0u32, |h, x| h.rotate_left(5) ^ x),
        );
    })?;

    exact(dev, "Box", 97, 0, |i, out| {
        let boxes: Vec<Box<[u32; 2]>> = (0..=i % 4)
            .map(|k| Box::new([data[i + k], k as u32]))
            .collect();
        *out = boxes
            .iter()
            .rev()
            .fold(1u32, |h, b| h.wrapping_mul(31) ^ b[0] ^ b[1]);
    })?;

    exact(dev, "format!", 67, [0xaau8; 40], |i, out| {
        let text = format!(
            "{i:>3}|{:#010x}|{:+}|{:?}",
            data[i],
            data[i] as i16,
            (i % 2 == 0).then_some(i)
        );
        out[..text.len()].copy_from_slice(text.as_bytes());
    })?;
    Ok(())
}
