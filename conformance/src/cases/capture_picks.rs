//! Checks loops that read one item of a captured slice, by an index that is the same for all their items.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, fails_with, maps, same, words};

struct Layer {
    gain: u16,
    rows: Vec<Vec<u32>>,
    next: Box<[u32; 2]>,
}

pub fn check(dev: &Device) -> Outcome {
    let layer = |seed: u64| Layer {
        gain: seed as u16 + 2,
        rows: Vec::from_iter((0..3).map(|row| words(10 * seed + row, 9))),
        next: Box::new([seed as u32, 5]),
    };
    let layers = Vec::from_iter((0..4).map(layer));
    let kept = dev.keep(Vec::from_iter((0..4).map(layer)))?;
    for (l, row) in [
        (1usize, 0u8),
        (3, 2),
        (0, 0),
        (4, 0),
        (2, 3),
        (usize::MAX, 255),
    ]
    .map(black_box)
    {
        let read = |i: usize| {
            let (own, before) = (&layers[l], &layers[l.wrapping_sub(1)]);
            own.rows[usize::from(row)][i] ^ u32::from(before.gain) ^ layers[0].next[i % 2]
        };
        match (1..4).contains(&l) && row < 3 {
            true => maps(dev, "picked", 9, read)?,
            false => fails_with("beyond", dev.map(0..9, read), &["out of bounds"])?,
        }
        let perhaps = |i: usize| Some(kept.get(l)?.rows.get(usize::from(row))?[i]);
        maps(dev, "perhaps", 9, perhaps)?;
    }
    // The same slice, whole.
    let l = black_box(2);
    let both = dev.map(0..4, |i| std::ptr::eq(&*layers[l].next, &*layers[i].next))?;
    same("addresses", &both, &[false, false, true, false])
}
