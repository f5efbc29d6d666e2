//! Checks sorts by keys that are more than a number.

use std::cmp::Reverse;

use outrigger::Device;

use crate::support::{Outcome, same, words};

pub fn check(dev: &Device) -> Outcome {
    let names = ["pear", "fig", "", "apple", "figs"];
    for length in [0, 1, 9, 777] {
        let mut wanted = words(1, length);
        let mut got = wanted.clone();
        let short = |word: &u32| (Reverse(*word as i8 % 3), *word > 1 << 31);
        dev.sort_by_key(&mut got, short)?;
        wanted.sort_by_key(short);
        same("by a pair", &got, &wanted)?;

        let (mut buffer, long) = (dev.upload(&got)?, |word: &u32| names[*word as usize % 5]);
        dev.sort_by_key(&mut buffer, long)?;
        wanted.sort_by_key(long);
        same("by a string", &buffer.to_vec()?, &wanted)?;
    }
    Ok(())
}
