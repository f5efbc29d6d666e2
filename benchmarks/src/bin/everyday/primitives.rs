//! Primitives. On `host`, each is what a rayon user would write in its place.

use outrigger::{Device, Error};
use rayon::prelude::*;

use crate::data::{checksum, words};

pub fn run(dev: &Device) -> Result<(), Error> {
    let (input, plain) = (words(18, 1_000_003), dev.name() == "host");
    let mut items = input.clone();
    case!(
        "sort",
        {
            items.copy_from_slice(&input);
            if plain {
                items.par_sort_by_key(|w| *w >> 2)
            } else {
                dev.sort_by_key(&mut items, |w| *w >> 2)?
            }
        },
        checksum(&items)
    );
    case!(
        "running_total",
        if plain {
            items.iter_mut().fold(0u32, |total, w| {
                *w = total.wrapping_add(*w);
                *w
            });
        } else {
            dev.scan(&mut items, u32::wrapping_add)?
        },
        checksum(&items)
    );
    let mut kept = 0;
    case!(
        "select",
        kept = if plain {
            input
                .par_iter()
                .copied()
                .filter(|w| w % 3 == 0)
                .collect::<Vec<_>>()
                .len()
        } else {
            dev.filter(&input[..], |w| w % 3 == 0)?.len()
        },
        kept
    );
    Ok(())
}
