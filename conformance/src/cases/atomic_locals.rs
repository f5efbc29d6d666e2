//! Checks atomics on an item's own stack, through pointers that also lead to captured ones.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI16, AtomicU32};

use outrigger::Device;

use crate::support::{Outcome, same, words};

#[derive(Default)]
struct Tally {
    sum: AtomicU32,
    highest: AtomicI16,
    bits: AtomicU32,
    is_used: AtomicBool,
}

impl Tally {
    fn add(&self, x: u32) {
        self.sum.fetch_add(x, AcqRel);
        self.highest.fetch_max(x as i16, Relaxed);
        _ = self
            .bits
            .fetch_update(SeqCst, Acquire, |bits| Some(bits ^ x));
        self.is_used.store(true, Release);
    }

    fn contents(&self) -> [u32; 4] {
        [
            self.sum.load(Acquire),
            self.highest.load(Relaxed) as u32,
            self.bits.swap(0, Relaxed),
            self.is_used.load(SeqCst).into(),
        ]
    }
}

/// Each number goes to one of the item's own tallies, or to the one that all share.
fn deal(numbers: &[u32], shared: &Tally) -> [u32; 4] {
    let own: [Tally; 2] = Default::default();
    for &x in numbers {
        [&own[0], &own[1], shared][x as usize % 3].add(x);
    }
    own[numbers.len() % 2].contents()
}

pub fn check(dev: &Device) -> Outcome {
    let data = words(1, 80);
    let (got, want) = (Tally::default(), Tally::default());
    let numbers = |i: usize| &data[i..i + i % 9];
    let own = dev.map(0..70, |i| deal(numbers(i), &got))?;
    let expected = Vec::from_iter((0..70).map(|i| deal(numbers(i), &want)));
    same("own", &own, &expected)?;
    same("shared", &got.contents(), &want.contents())
}
