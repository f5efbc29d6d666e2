//! Checks that bounds, unwrap, division and assertion panics become errors with text and line, and the device lives on.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, exact, fails_with, place, words};

fn at(marker: &str) -> String {
    place("panics.rs", include_str!("panics.rs"), marker)
}

#[inline(never)]
fn share(total: u32, parts: u32) -> u32 {
    total / parts // division
}

pub fn check(dev: &Device) -> Outcome {
    let data = words(1, 1009);
    let n = data.len();
    let mut out = vec![u32::MAX; n];
    let (culprit, far) = black_box((613, 7919));
    let still_works = || {
        exact(dev, "after a panic", n, u32::MAX, |i, out| {
            *out = data[i] / 2
        })
    };

    let result = dev.for_each(&mut out, |i, out| {
        let index = if i == culprit { far } else { i };
        *out = data[index]; // bounds
    });
    fails_with("bounds", result, &["7919", "1009", &at("bounds")])?;
    still_works()?;

    let options: Vec<Option<u32>> = (0..n).map(|i| (i != n - 1).then_some(data[i])).collect();
    let result = dev.for_each(&mut out, |i, out| {
        *out = options[i].unwrap(); // unwrap
    });
    fails_with("unwrap", result, &["on a `None` value", &at("unwrap")])?;
    still_works()?;

    let result = dev.reduce(0..n, 0, |i| share(data[i], (i ^ culprit) as u32), u32::max);
    fails_with(
        "division",
        result,
        &["attempt to divide by zero", &at("division")],
    )?;
    still_works()?;

    // Every item fails, and the panic is the closure's only effect.
    let result = dev.for_range(0..n, |i| {
        assert!(i > far, "the index is too small"); // assertion
    });
    fails_with(
        "assertion",
        result,
        &["the index is too small", &at("assertion")],
    )?;
    still_works()?;

    // One closure fails or not according to its input, and no failure lingers.
    for limit in black_box([culprit, n, culprit, n]) {
        let result = dev.for_range(0..n, |i| {
            assert!(i != limit); // limit
        });
        if limit < n {
            fails_with(
                "limit",
                result,
                &["assertion failed: i != limit", &at("limit")],
            )?;
        } else {
            result?;
        }
    }
    Ok(())
}
