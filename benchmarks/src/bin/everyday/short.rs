//! Chains of 1,000 items, each run 1,000 times. On `host` they have rayon's own prelude.

use std::hint::black_box;

use outrigger::{Device, Error};

use crate::data::{checksum, floats, words};

macro_rules! chains {
    ($prelude:ident) => {{
        use $prelude::prelude::*;
        let (x, numbers) = (floats(1, 1000), words(2, 1000));
        let (mut y, mut sorted, mut total) = (floats(3, 1000), numbers.clone(), 0.0);
        let repeat = |chain: &mut dyn FnMut()| (0..1000).for_each(|_| chain());
        case!(
            "for_each",
            repeat(&mut || y.par_iter_mut().zip(&x).for_each(|(y, x)| *y += 0.5 * x)),
            checksum(&y)
        );
        case!(
            "sum",
            repeat(&mut || total = x.par_iter().map(|&x| f64::from(x * x)).sum()),
            total
        );
        case!(
            "collect",
            repeat(&mut || y = x.par_iter().map(|x| x + 1.0).collect()),
            checksum(&y)
        );
        case!(
            "filter",
            repeat(&mut || y = x.par_iter().copied().filter(|&x| x > 0.0).collect()),
            checksum(&y)
        );
        case!(
            "max_by_key",
            repeat(&mut || total = (*numbers.par_iter().max_by_key(|&&n| n % 1001).unwrap()).into()),
            total
        );
        case!(
            "all",
            repeat(&mut || total = x.par_iter().all(|&x| x < 2.0).into()),
            total
        );
        case!(
            "sort",
            repeat(&mut || {
                sorted.copy_from_slice(black_box(&numbers));
                sorted.par_sort_unstable();
            }),
            checksum(&sorted)
        );
    }};
}

pub fn run(dev: &Device) -> Result<(), Error> {
    match dev.name() {
        "host" => chains!(rayon),
        _ => chains!(outrigger),
    }
    Ok(())
}
