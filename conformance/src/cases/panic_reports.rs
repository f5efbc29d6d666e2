//! Checks the item and the values in a panic's report, also where most checks were proved away.

use std::hint::black_box;

use outrigger::{Device, Error, ErrorKind};

use crate::support::{Outcome, ensure, fails_with, same, words};

fn reports<T>(label: &str, result: Result<T, Error>, item: usize, parts: &[&str]) -> Outcome {
    let facts = result
        .as_ref()
        .err()
        .map(|error| (error.kind(), error.item()));
    same(label, &[facts], &[Some((ErrorKind::Panic, Some(item)))])?;
    fails_with(label, result, parts)
}

pub fn check(dev: &Device) -> Outcome {
    let (data, culprit) = (words(1, 20_000), black_box(12_345));
    let n = data.len();

    reports(
        "the last item",
        dev.map(0..n, |i| data[i + 1]),
        n - 1,
        &["20000"],
    )?;
    reports(
        "a slice's end",
        dev.map(0..n - 3, |i| data[i..i + 5][0]),
        n - 4,
        &["20001", "20000"],
    )?;

    let mut grid = vec![0; n];
    let result = dev.for_each_2d(&mut grid, 200, |x, y, out| {
        *out = data[(y * 200 + x).wrapping_sub(1)]
    });
    reports("the first corner", result, 0, &[&usize::MAX.to_string()])?;

    let result = dev.for_range(5..n, |i| {
        assert!(i != culprit, "{i} is {} at {}", -7, i as f32 / 2.0)
    });
    reports("values", result, culprit, &["12345 is -7 at 6172.5"])?;

    let result = dev.map(0..n, |i| {
        u32::try_from(i ^ culprit)
            .ok()
            .and_then(|x| 9u32.checked_div(x))
            .expect("no quotient")
    });
    reports("expect", result, culprit, &["no quotient"])?;

    let result = dev.reduce(
        7..n,
        0,
        |i| data[if i == culprit { n } else { i }],
        |a, b| a ^ b,
    );
    reports("reduce", result, culprit, &["20000"])?;

    let other = Device::named("host")?.upload(&data)?;
    let kind = dev.map(0..n, |i| other[i]).err().map(|error| error.kind());
    ensure(
        kind == (dev.name() != "host").then_some(ErrorKind::WrongDevice),
        "another device's buffer was not refused",
    )
}
