//! Checks an atomic histogram, signed extremes, a compare-and-exchange loop and tickets that are handed out once each.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64};

use outrigger::Device;

use crate::support::{Outcome, same, words};

struct Tally {
    bins: Vec<AtomicU32>,
    highest: AtomicI32,
    lowest: AtomicI32,
    product: AtomicU32,
    seen: [AtomicBool; 7],
}

impl Tally {
    fn new() -> Self {
        Tally {
            bins: (0..37).map(|bin| AtomicU32::new(bin * 1000)).collect(),
            highest: AtomicI32::new(i32::MIN),
            lowest: AtomicI32::new(i32::MAX),
            product: AtomicU32::new(3),
            seen: Default::default(),
        }
    }

    fn record(&self, x: u32) {
        self.bins[x as usize % self.bins.len()].fetch_add(1, Relaxed);
        self.highest.fetch_max(x as i32, SeqCst);
        self.lowest.fetch_min(x as i32, Relaxed);
        self.seen[x as usize % 3 * 2 + 1].store(true, Relaxed);
        if x.is_multiple_of(16) {
            let mut old = self.product.load(Acquire);
            while let Err(now) =
                self.product
                    .compare_exchange_weak(old, old.wrapping_mul(x | 1), AcqRel, Acquire)
            {
                old = now;
            }
        }
    }

    fn contents(self) -> Vec<u32> {
        let mut all: Vec<u32> = self.bins.into_iter().map(AtomicU32::into_inner).collect();
        all.extend([
            self.highest.into_inner() as u32,
            self.lowest.into_inner() as u32,
            self.product.into_inner(),
        ]);
        all.extend(self.seen.map(|flag| u32::from(flag.into_inner())));
        all
    }
}

pub fn check(dev: &Device) -> Outcome {
    let data = words(1, 3001);

    let (got, want) = (Tally::new(), Tally::new());
    dev.for_range(0..data.len(), |i| got.record(data[i]))?;
    data.iter().for_each(|&x| want.record(x));
    same("tally", &got.contents(), &want.contents())?;

    // Two references to one counter must stay one counter.
    let next = AtomicU32::new(5);
    let handles = std::hint::black_box([&next, &next]);
    let mut tickets = vec![u32::MAX; 777];
    dev.for_each(&mut tickets, move |i, out| {
        *out = handles[i % 2].fetch_add(1, Relaxed)
    })?;
    tickets.sort_unstable();
    tickets.push(next.into_inner());
    same("tickets", &tickets, &(5..=782).collect::<Vec<_>>())?;

    let wide = [7, u64::MAX - 9, 1 << 32].map(AtomicU64::new);
    let loaded = dev.map(0..3, |i| wide[i].load(Acquire))?;
    same("loads", &loaded, &wide.map(AtomicU64::into_inner))?;

    // A GPU updates the whole word around a byte, while other items read the rest of it.
    #[repr(C, align(4))]
    struct Switch(AtomicBool, u8);
    let switches = Vec::from_iter((0..3).map(|step| Switch(AtomicBool::new(false), step)));
    let steps = dev.map(0..65, |i| {
        switches[i % 3].0.fetch_xor(true, Relaxed);
        switches[(i + 1) % 3].1
    })?;
    same("steps", &steps[..3], &[1, 2, 0])?;
    let flags = Vec::from_iter(switches.into_iter().map(|switch| switch.0.into_inner()));
    same("switches", &flags, &[false, false, true])
}
