//! Remembers which values a walk has met, so that shared, overlapping and cyclic data is looked into once.

use std::collections::BTreeMap;
use std::ops::Range;

use outrigger_abi::captures::ShapeId;

/// The end of each stretch of values, by their shape, their address modulo their size, and its start. Stretches with
/// the same shape and remainder do not touch.
#[derive(Default)]
pub struct Seen(BTreeMap<(ShapeId, usize, usize), usize>);

impl Seen {
    /// Adds values in a row. Gives `new` the start and the number of each stretch of them that was not there.
    pub fn add(
        &mut self,
        shape: ShapeId,
        size: usize,
        values: Range<usize>,
        mut new: impl FnMut(usize, usize),
    ) {
        let key = |address| (shape, values.start % size, address);
        let (mut joined, mut unseen_end) = (values.clone(), values.end);
        while let Some((&found, &end)) = self.0.range(..=key(values.end)).next_back()
            && found >= key(0)
            && end >= values.start
        {
            self.0.remove(&found);
            if end < unseen_end {
                new(end, (unseen_end - end) / size);
            }
            unseen_end = found.2;
            joined = joined.start.min(found.2)..joined.end.max(end);
        }
        if values.start < unseen_end {
            new(values.start, (unseen_end - values.start) / size);
        }
        self.0.insert(key(joined.start), joined.end);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_is_new_once() {
        let (mut seen, mut times) = (Seen::default(), [[0; 400]; 2]);
        let mut want = times;
        for step in 0..300usize {
            let (shape, start, count) = (step % 2, step * step * 7 % 311, 1 + step % 23);
            let values = start..start + 3 * count;
            values.clone().step_by(3).for_each(|at| want[shape][at] = 1);
            seen.add(ShapeId(shape as u32), 3, values, |start, count| {
                (0..count).for_each(|index| times[shape][start + 3 * index] += 1)
            });
            assert_eq!(times, want, "step {step}");
        }
    }
}
