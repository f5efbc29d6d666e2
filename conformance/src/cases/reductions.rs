//! Checks reductions of a padded struct, of a byte, and with combines whose order matters, at awkward lengths.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, same, words};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Summary {
    lowest: u16,
    total: u64,
    all_even: bool,
    count: u32,
}

impl Summary {
    const NONE: Self = Summary {
        lowest: u16::MAX,
        total: 0,
        all_even: true,
        count: 0,
    };

    fn of(x: u32) -> Self {
        Summary {
            lowest: x as u16,
            total: x.into(),
            all_even: x & 1 == 0,
            count: 1,
        }
    }

    fn merge(self, other: Self) -> Self {
        Summary {
            lowest: self.lowest.min(other.lowest),
            total: self.total + other.total,
            all_even: self.all_even && other.all_even,
            count: self.count + other.count,
        }
    }
}

pub fn check(dev: &Device) -> Outcome {
    let data = words(1, 4200);
    let mask = black_box(0x00ff_ffffu32);

    for range in black_box([0..0, 9..10, 0..2, 3..36, 1..258, 0..1024, 100..4199]) {
        let label = |what: &str| format!("{what} over {range:?}");

        let got = dev.reduce(
            range.clone(),
            Summary::NONE,
            |i| Summary::of(data[i]),
            Summary::merge,
        )?;
        let want = data[range.clone()]
            .iter()
            .map(|&x| Summary::of(x))
            .fold(Summary::NONE, Summary::merge);
        same(&label("summary"), &[got], &[want])?;

        // Composes the maps `x -> m * x + c`; the combine has a capture of its own.
        let map = |i: usize| ((data[i] | 1) & mask, data[i] >> 8);
        let then = |f: (u32, u32), g: (u32, u32)| {
            (
                f.0.wrapping_mul(g.0) & mask,
                f.1.wrapping_mul(g.0).wrapping_add(g.1) & mask,
            )
        };
        let got = dev.reduce(range.clone(), (1, 0), map, then)?;
        same(
            &label("composition"),
            &[got],
            &[range.clone().map(map).fold((1, 0), then)],
        )?;

        let rare = |i: usize| (data[i] % 50 == 7).then_some(i);
        let got = dev.reduce(range.clone(), None, rare, Option::or)?;
        same(
            &label("first match"),
            &[got],
            &[range.clone().find_map(rare)],
        )?;

        let got = dev.reduce(range.clone(), 0, |i| data[i] as u8, u8::wrapping_add)?;
        let want = data[range.clone()]
            .iter()
            .fold(0u8, |sum, &x| sum.wrapping_add(x as u8));
        same(&label("byte sum"), &[got], &[want])?;
    }
    Ok(())
}
