//! Checks pointers that are kept in integers. Those that the loop makes work, and the host's are never read as zeros.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, exact, fails_with, same, words};

/// An odd number is a small value, and an even one is the address of a large one.
struct Packed(usize);

impl Packed {
    fn small(value: u16) -> Self {
        Packed(usize::from(value) << 1 | 1)
    }

    fn large(value: &u32) -> Self {
        Packed(std::ptr::from_ref(value).expose_provenance())
    }

    fn get(&self) -> u32 {
        match self.0 & 1 {
            // SAFETY: each large value outlives the loops here.
            0 => unsafe { *std::ptr::with_exposed_provenance(self.0) },
            _ => self.0 as u32 >> 1,
        }
    }
}

pub fn check(dev: &Device) -> Outcome {
    let data = words(1, 8);
    exact(dev, "made in the loop", 8, 0, |i, out| {
        let all = [
            Packed::small(7),
            Packed::large(&data[i]),
            Packed::large(&data[0]),
        ];
        *out = all[data[i] as usize % 3].get();
    })?;

    let (nested, direct) = black_box((
        vec![Packed::small(5), Packed::large(&data[1])],
        Packed::large(&data[2]),
    ));
    let sum = |range: std::ops::Range<usize>| {
        dev.map(range, |i| {
            nested[i % 2].get() ^ if i == 2 { direct.get() } else { 0 }
        })
    };
    let tile = |item: usize| {
        let mut items = [0; 40];
        let result = dev.for_each_tile_1d(&mut items, 32, |block, mut tile| {
            let mut copy = block.shared(block.size(), 0);
            let last = block.size()[0] - 1;
            block.for_each(&mut copy, |i, own| {
                *own = nested[usize::from(i == item)].get()
            });
            block.for_each(&mut tile, |i, own| *own = copy[last - i]);
        });
        result.map(|()| items[31 - 3])
    };
    match dev.name().split(':').next() {
        Some("host" | "cpu") => {
            same("the host's", &sum(1..3)?, &[data[1], data[2] ^ 5])?;
            same("in a block", &[tile(3)?], &[data[1]])?;
        }
        // Their hardware stops the kernel, and their driver then closes the context.
        Some("cuda" | "hip" | "sim") => {}
        _ => {
            let parts = &["keeps a pointer in an integer"];
            fails_with("nested", sum(1..2), parts)?;
            fails_with("direct", sum(2..3), parts)?;
            fails_with("in a block", tile(3), parts)?;
        }
    }
    same("small", &[sum(0..1)?[0], tile(99)?], &[5, 5])
}
