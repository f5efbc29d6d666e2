//! Checks chains and buffers whose items need a drop: each is dropped once, wherever a chain stops.

use std::sync::Arc;

use outrigger::Device;
use outrigger::prelude::*;

use crate::support::{Outcome, same, words};

pub fn check(dev: &Device) -> Outcome {
    let (numbers, shared) = (words(1, 90), Arc::new(7u32));
    let rows = || Vec::from_iter(numbers.iter().map(|&n| (Box::new(n), shared.clone())));
    dev.install(|| -> Outcome {
        let odd = rows()
            .into_par_iter()
            .take(80)
            .filter(|row| *row.0 % 2 == 1);
        let (kept, mut wanted) = (odd.collect::<Vec<_>>(), rows());
        wanted.truncate(80);
        wanted.retain(|row| *row.0 % 2 == 1);
        same("filtered rows", &kept, &wanted)?;

        let mut sorted = rows();
        sorted.par_sort_by_cached_key(|row| *row.0 % 7);
        let mut wanted = rows();
        wanted.sort_by_key(|row| *row.0 % 7);
        same("sorted rows", &sorted, &wanted)
    })?;

    let buffer = dev.upload(&rows())?;
    same("a clone", &buffer.clone().to_vec()?, &rows())?;
    same("holders in a buffer", &[Arc::strong_count(&shared)], &[91])?;
    drop(buffer);
    same("holders", &[Arc::strong_count(&shared)], &[1])
}
