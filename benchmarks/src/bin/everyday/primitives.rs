//! Primitives. As chains, each is what a rayon user would write in its place.

use outrigger::Error;

use crate::data::{checksum, words};
use crate::forms::Form;

/// Runs with rayon's own prelude on `host`, and otherwise with ours or by index.
macro_rules! either {
    ($form:expr, |$dev:ident| $by_index:expr, $chain:expr) => {
        match $form {
            Form::Index($dev) if $dev.name() != "host" => $by_index,
            Form::Index(_) => {
                use rayon::prelude::*;
                $chain
            }
            Form::Chain => {
                use outrigger::prelude::*;
                $chain
            }
        }
    };
}

pub fn run(form: &Form) -> Result<(), Error> {
    let input = words(18, 1_000_003);
    let mut items = input.clone();
    case!(
        "sort",
        {
            items.copy_from_slice(&input);
            either!(
                form,
                |dev| dev.sort_by_key(&mut items, |w| *w >> 2)?,
                items.par_sort_by_key(|w| *w >> 2)
            )
        },
        checksum(&items)
    );
    // No chain scans.
    if let Form::Index(dev) = form {
        case!(
            "running_total",
            if dev.name() == "host" {
                items.iter_mut().fold(0u32, |total, w| {
                    *w = total.wrapping_add(*w);
                    *w
                });
            } else {
                dev.scan(&mut items, u32::wrapping_add)?
            },
            checksum(&items)
        );
    }
    let mut kept = 0;
    case!(
        "select",
        kept = either!(form, |dev| dev.filter(&input[..], |w| w % 3 == 0)?.len(), {
            let kept = input.par_iter().copied().filter(|w| w % 3 == 0);
            kept.collect::<Vec<_>>().len()
        }),
        kept
    );
    Ok(())
}
