//! Checks captures that hold further pointers: `&self` with several vectors, jagged rows, overlapping slices and closures.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, bytes, exact, longs, same, words};

struct Inventory {
    discounts: Vec<u8>,
    tax: u16,
    prices: Vec<u32>,
    counts: Vec<u64>,
}

impl Inventory {
    fn value(&self, i: usize) -> u64 {
        let price = u64::from(self.prices[i]) + u64::from(self.tax);
        price * (self.counts[i] % 1000) / (1 + u64::from(self.discounts[i % self.discounts.len()]))
    }

    fn values(&self, dev: &Device) -> Result<Vec<u64>, outrigger::Error> {
        let mut out = vec![u64::MAX; self.prices.len()];
        dev.for_each(&mut out, |i, out| *out = self.value(i))?;
        Ok(out)
    }
}

pub fn check(dev: &Device) -> Outcome {
    let n = black_box(211);

    let stock = Inventory {
        discounts: bytes(1, 7),
        tax: black_box(19),
        prices: words(2, n),
        counts: longs(3, n),
    };
    let want: Vec<u64> = (0..n).map(|i| stock.value(i)).collect();
    same("&self", &stock.values(dev)?, &want)?;

    let rows: Vec<Vec<u32>> = (0..n).map(|i| words(i as u64, i % 9)).collect();
    exact(dev, "Vec<Vec<T>>", n, u64::MAX, |i, out| {
        *out = rows[i].iter().map(|&x| u64::from(x)).sum();
    })?;

    let data = words(4, n + 20);
    let (whole, left, right, inner) = (&data[..], &data[..n], &data[20..], &data[15..25]);
    exact(
        dev,
        "overlapping slices",
        n,
        [u32::MAX; 4],
        move |i, out| {
            *out = [whole[i + 10], left[i], right[i], inner[i % 10]];
        },
    )?;

    exact(dev, "a slice chosen per item", n, u32::MAX, |i, out| {
        let chosen: &[u32] = match data[i] % 3 {
            0 => &stock.prices,
            1 => right,
            _ => &rows[8],
        };
        *out = chosen[i % chosen.len()];
    })?;

    let table = words(5, 16);
    let look_up = move |x: u32| table[x as usize % 16];
    let twice = |x: u32| look_up(look_up(x) >> 4) ^ data[0];
    exact(dev, "a closure of closures", n, u32::MAX, |i, out| {
        *out = twice(data[i])
    })?;
    Ok(())
}
