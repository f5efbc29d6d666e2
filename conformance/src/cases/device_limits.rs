//! Checks loops that pass a graphics API's limits: more allocations than bindings, an allocation longer than a binding,
//! more rounds than llvmpipe runs, and more memory than there is.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::{Device, ErrorKind};

use crate::support::{Outcome, both, fails_with, same, words};

pub fn check(dev: &Device) -> Outcome {
    let kind = dev
        .buffer(black_box(1 << 50), 0u8)
        .err()
        .map(|error| error.kind());
    same("a petabyte", &[kind], &[Some(ErrorKind::OutOfMemory)])?;
    many_allocations(dev)?;
    long_allocation(dev)?;

    let rounds = black_box(70_000);
    let spin = |i: usize, out: &mut u32| {
        *out = (0..rounds).fold(i as u32, |x, k| x.rotate_left(3) ^ k ^ (x >> 7))
    };
    match both(dev, 3, 0, spin) {
        Ok((got, want)) => same("many rounds", &got, &want),
        refused if dev.description().contains("llvmpipe") => {
            fails_with("many rounds", refused, &["65,535 rounds"])
        }
        Err(error) => Err(error.into()),
    }
}

fn many_allocations(dev: &Device) -> Outcome {
    let rows: Vec<_> = (0..50).map(|seed| words(seed, 9)).collect();
    let buffers = rows
        .iter()
        .map(|row| dev.upload(row))
        .collect::<Result<Vec<_>, _>>()?;
    let (counters, mut out) = (
        rows.iter()
            .map(|_| Box::new(AtomicU32::new(1)))
            .collect::<Vec<_>>(),
        dev.buffer(450, 0)?,
    );
    dev.for_each(&mut out, |i, out| {
        *out = buffers[i / 9][i % 9];
        counters[i % 50].fetch_add(2, Relaxed);
    })?;
    same("50 buffers", &out.to_vec()?, &rows.concat())?;
    same(
        "50 counters",
        &Vec::from_iter(counters.iter().map(|counter| counter.load(Relaxed))),
        &[19; 50],
    )
}

/// Records lie across the 128 MiB at which the least binding ends.
fn long_allocation(dev: &Device) -> Outcome {
    let (edge, record) = (black_box((128 << 20) / 12), |i: usize| {
        [i as u32, 5, !i as u32]
    });
    let mut long = dev.buffer(edge + 100, [7u32; 3])?;
    dev.for_each(long.view_mut(edge - 3..edge + 4), |i, out| *out = record(i))?;
    let want: Vec<_> = [[7; 3]]
        .into_iter()
        .chain((0..7).map(record))
        .chain([[7; 3]])
        .collect();
    same(
        "across a binding's end",
        &dev.map(edge - 4..edge + 5, |i| long[i])?,
        &want,
    )
}
