//! Checks constant tables, padded constants, statics that point at other statics, statics that LLVM reshapes, their addresses,
//! and a counter.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::Device;

use crate::support::{Outcome, ensure, exact, same, words};

const CUBES: [u16; 256] = {
    let mut table = [0; 256];
    let mut i = 0;
    while i < 256 {
        table[i] = (i * i * i % 65_521) as u16;
        i += 1;
    }
    table
};
const PADDED: [(u8, u64, u16); 3] = [(1, 1 << 40, 300), (2, u64::MAX, 400), (3, 5, 65_535)];

static PRIMES: [u32; 6] = [2, 3, 5, 7, 11, 13];
static SQUARES: [u32; 3] = [1, 4, 9];
static SERIES: [(&str, &[u32]); 3] = [
    ("primes", &PRIMES),
    ("squares", &SQUARES),
    ("years", &[1999, 2024]),
];
static TALLY: AtomicU32 = AtomicU32::new(0);

#[inline(never)]
fn note(x: u32) {
    TALLY.fetch_add(1 + x % 2, Relaxed);
}

/// An optimised build keeps only the slots in use, each as a variable of its own, and makes the mode a flag.
mod reshaped {
    use super::*;

    static SLOTS: [AtomicU32; 1 << 13] = [const { AtomicU32::new(0) }; 1 << 13];
    static mut MODE: u64 = 3;

    #[inline(never)]
    pub fn set(first: u32, second: u32) {
        SLOTS[3].store(first, Relaxed);
        SLOTS[9].store(second, Relaxed);
        // SAFETY: no loop that reads it is running.
        unsafe { MODE = 1000 };
    }

    #[inline(never)]
    pub fn sum() -> u64 {
        // SAFETY: it is written only between loops.
        u64::from(SLOTS[3].load(Relaxed)) + u64::from(SLOTS[9].load(Relaxed)) + unsafe { MODE }
    }
}

/// It is equal only to itself, as handles to statics often are.
struct Unit(u32);

impl PartialEq for Unit {
    fn eq(&self, other: &Unit) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Unit {}

impl Hash for Unit {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self, hasher);
    }
}

static METRE: Unit = Unit(1);
static YARD: Unit = Unit(1);
static POWERS: [Unit; 3] = [Unit(10), Unit(100), Unit(1000)];
static KNOWN: [&Unit; 4] = [&POWERS[2], &YARD, &POWERS[0], &METRE];

/// A static that the loop names is the one that a captured reference leads to.
fn addresses(dev: &Device) -> Outcome {
    let other = Unit(1);
    let units = black_box(vec![&METRE, &YARD, &POWERS[1], &POWERS[2], &other]);
    let kept = dev.keep(black_box(&POWERS[2]))?;
    exact(
        dev,
        "addresses",
        20,
        ([false; 4], None, None, 0),
        |i, out| {
            let unit = units[i % 5];
            let distance = std::ptr::from_ref(unit)
                .addr()
                .wrapping_sub(POWERS.as_ptr().addr());
            *out = (
                [
                    *unit == METRE,
                    unit == KNOWN[i / 5],
                    POWERS[i % 3] == **kept,
                    POWERS.contains(unit),
                ],
                KNOWN.iter().position(|&known| known == unit),
                (distance < size_of_val(&POWERS)).then_some(distance),
                unit.0 + KNOWN[i % 4].0,
            );
        },
    )?;

    let scales = HashMap::<&Unit, u32>::from_iter(units.iter().copied().zip(1..));
    match dev.map(0..5, |i| {
        [units[i], &YARD].map(|unit| scales.get(unit).copied())
    }) {
        Ok(got) => same(
            "hashed",
            &got,
            &[1, 2, 3, 4, 5].map(|scale| [Some(scale), Some(2)]),
        ),
        Err(error) => ensure(
            dev.limits().memory.is_some() && error.to_string().contains("hashes an address"),
            &error.to_string(),
        ),
    }
}

pub fn check(dev: &Device) -> Outcome {
    let data = words(1, 500);
    let n = data.len();

    exact(dev, "constants", n, (0, (0, 0, 0)), |i, out| {
        *out = (CUBES[data[i] as usize % 256], PADDED[data[i] as usize % 3]);
    })?;

    exact(dev, "statics", n, (0, 0), |i, out| {
        let (name, series) = SERIES[data[i] as usize % 3];
        *out = (name.as_bytes()[i % name.len()], series[i % series.len()]);
    })?;

    reshaped::set(black_box(5), black_box(1 << 30));
    exact(dev, "split statics", 2, 0, |i, out| {
        *out = reshaped::sum() + i as u64
    })?;

    addresses(dev)?;

    // The device starts from the counter's current value, not from its initialiser.
    let mut want = 0;
    for step in black_box([1000, 7]) {
        TALLY.fetch_add(step, Relaxed);
        dev.for_range(0..n, |i| note(data[i]))?;
        want += step + data.iter().map(|x| 1 + x % 2).sum::<u32>();
        same("static counter", &[TALLY.load(Relaxed)], &[want])?;
    }
    Ok(())
}
