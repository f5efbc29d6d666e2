//! Checks that a panic has the host's whole message, and that finding it repeats no effect.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::{Device, Error};

use crate::support::{Outcome, fails_with, same};

fn digit(text: &str) -> Result<u32, &str> {
    text.chars()
        .next()
        .and_then(|first| first.to_digit(10))
        .ok_or(text)
}

fn failures(dev: &Device) -> [Result<(), Error>; 6] {
    let texts = black_box(["1", "2", "3", "4", "five", "6"]);
    let counts = [const { AtomicU32::new(0) }; 10];
    let in_buffers = |is_chunked| {
        let (letters, mut pairs) = (
            dev.upload(b"123x")?,
            dev.upload(&[[1u8, 2], [3, 4], [5, 6], [7, 8]])?,
        );
        let check = |i: usize, old: &[[u8; 2]]| {
            assert!(letters[i] < b'a', "{:?} in {old:?}", &letters[i..])
        };
        match is_chunked {
            true => dev.for_each_chunk(&mut pairs, 3, |i, chunk| check(3 * i, chunk)),
            false => dev.for_each(&mut pairs, |i, pair| check(i, &[*pair])),
        }
    };
    [
        in_buffers(false),
        in_buffers(true),
        dev.map(2..6, |i| digit(texts[i]).expect("a digit"))
            .map(drop),
        dev.for_each_2d(&mut [(3, 1.5f32); 6], 2, |x, y, cell| {
            assert_ne!((x, y), (1, 2), "at {cell:?}");
            cell.0 += 1;
        }),
        dev.reduce(0..6, 0, |i| digit(texts[i]).unwrap(), |a, b| a + b)
            .map(drop),
        dev.for_range(1..6, |i| {
            let digit = digit(texts[i]).unwrap_or_else(|text| panic!("bad row {i:03}: {text}"));
            counts[digit as usize].fetch_add(1, Relaxed);
        }),
    ]
}

pub fn check(dev: &Device) -> Outcome {
    let texts = |dev| failures(dev).map(|result| result.map_err(|error| error.to_string()));
    let host = Device::named("host")?;
    same("messages", &texts(dev), &texts(&host))?;

    let (calls, name) = (AtomicU32::new(0), black_box("name"));
    let counted = dev.for_range(0..1, |_| assert!(calls.fetch_add(1, Relaxed) > 9, "{name}"));
    fails_with("after an atomic", counted, &["item 0"])?;
    same("its count", &[calls.into_inner()], &[1])?;

    // A second run on what the first has left would tell of an 8.
    let changed = dev.for_each(&mut [Some(6)], |_, item| {
        *item = item.map(|value| value + 1);
        assert!(*item < Some(7), "{item:?}");
    });
    let text = changed.err().ok_or("no panic")?.to_string();
    same("after a write", &[text.contains("Some(8)")], &[false])
}
