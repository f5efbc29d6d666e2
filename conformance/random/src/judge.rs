//! Compares a closure's results and panics on some devices with those on the host.

use std::fmt::Debug;
use std::ops::Range;

use outrigger::{Device, Error};

/// More than a gang or a warp, and a multiple of none.
pub const ITEMS: usize = 83;

pub struct Judge {
    host: Device,
    devices: Vec<Device>,
    pub closures: usize,
    pub panicking: usize,
    pub differences: usize,
}

/// A type that a closure's result is stored as.
pub trait Item: Clone + Debug + PartialEq + Send {
    fn of(result: u64) -> Self;
}

impl Item for u64 {
    fn of(result: u64) -> Self {
        result
    }
}

impl Item for [u8; 7] {
    fn of(result: u64) -> Self {
        let [first, rest @ ..] = result.to_le_bytes();
        rest.map(|byte| byte ^ first)
    }
}

impl Item for [u16; 3] {
    fn of(result: u64) -> Self {
        [16, 32, 48].map(|shift| (result >> shift ^ result) as u16)
    }
}

impl Item for (u32, u8) {
    fn of(result: u64) -> Self {
        ((result >> 32 ^ result) as u32, result as u8)
    }
}

impl Judge {
    pub fn new(devices: Vec<Device>) -> Result<Self, Error> {
        Ok(Judge {
            host: Device::named("host")?,
            devices,
            closures: 0,
            panicking: 0,
            differences: 0,
        })
    }

    /// `body` takes one of the seeds, and an item.
    pub fn compare<T: Item>(&mut self, seeds: &[u64], body: impl Fn(u64, usize) -> u64 + Sync) {
        self.judge(seeds, &|dev, seed, items| {
            dev.map(items, |i| T::of(body(seed, i)))
        });
    }

    fn judge<T: Item>(&mut self, seeds: &[u64], run: &Run<T>) {
        for &seed in seeds {
            let expected: Vec<_> = (0..ITEMS)
                .map(|i| run(&self.host, seed, i..i + 1).map(|mut one| one.remove(0)))
                .collect();
            // All items together, and each stretch in which all panic or none does.
            let mut ranges = Vec::new();
            for stretch in expected.chunk_by(|left, right| left.is_ok() == right.is_ok()) {
                let start = ranges.last().map_or(0, |last: &Range<usize>| last.end);
                ranges.push(start..start + stretch.len());
            }
            ranges.extend((ranges.len() > 1).then_some(0..ITEMS));
            self.closures += 1;
            self.panicking += usize::from(expected.iter().any(Result::is_err));
            for dev in &self.devices {
                let check = |items: &Range<usize>| {
                    difference(&expected, items.clone(), run(dev, seed, items.clone()))
                };
                if let Some(difference) = ranges.iter().find_map(check) {
                    println!("seed {seed} on {}: {difference}", dev.name());
                    self.differences += 1;
                }
            }
        }
    }
}

type Run<'a, T> = dyn Fn(&Device, u64, Range<usize>) -> Result<Vec<T>, Error> + 'a;

fn difference<T: Item>(
    expected: &[Result<T, Error>],
    mut items: Range<usize>,
    got: Result<Vec<T>, Error>,
) -> Option<String> {
    match got {
        Ok(values) => {
            let (item, value) = items
                .zip(values)
                .find(|(item, value)| expected[*item].as_ref().ok() != Some(value))?;
            Some(format!(
                "item {item} is {value:?}, not {:?}",
                expected[item]
            ))
        }
        Err(error) => {
            let wanted = items
                .find(|&item| Some(item) == error.item())
                .map(|item| &expected[item]);
            let is_same =
                matches!(wanted, Some(Err(wanted)) if wanted.to_string() == error.to_string());
            (!is_same).then(|| format!("`{error}`, not {wanted:?}"))
        }
    }
}
