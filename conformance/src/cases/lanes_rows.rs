//! Checks items that walk rows of their own, which `cpu` loads in pieces and transposes, and counts that it keeps for each thread.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::Device;

use crate::support::{Outcome, bytes, ensure, floats, same, words};

const ROWS: usize = 150;

pub fn check(dev: &Device) -> Outcome {
    for width in black_box([1, 4, 7, 16, 37]) {
        rows(dev, width).map_err(|error| format!("width {width}: {error}"))?;
    }
    records(dev)?;
    counts(dev)
}

fn rows(dev: &Device, width: usize) -> Outcome {
    let table = floats(1, ROWS * width, -1.0, 1.0);
    let total = |i: usize| {
        table[i * width..(i + 1) * width]
            .iter()
            .fold(0.0, |sum, item| sum * 0.5 + item)
    };
    same(
        "sums",
        &dev.map(0..ROWS, total)?,
        &Vec::from_iter((0..ROWS).map(total)),
    )?;

    // Each row ends where it likes, and the last chunk is short.
    let text = bytes(2, ROWS * width - width / 2);
    let hash = |i: usize, row: &mut [u8]| {
        let mut state = i as u8;
        for (cell, &byte) in row
            .iter_mut()
            .zip(&text[i * width..])
            .take(width - i % 3 % width)
        {
            state = state.rotate_left(3) ^ byte;
            *cell = state;
        }
    };
    let (mut got, mut want) = (vec![7; text.len()], vec![7; text.len()]);
    dev.for_each_chunk(&mut got, width, hash)?;
    want.chunks_mut(width)
        .enumerate()
        .for_each(|(i, row)| hash(i, row));
    same("hashes", &got, &want)
}

/// Fields of several sizes, from places that come from memory, into records too long to be shuffled as a run.
fn records(dev: &Device) -> Outcome {
    #[derive(Clone, Copy, Debug, Default, PartialEq)]
    #[repr(C)]
    struct Record(u8, u8, u16, u32, u32, [u64; 3], [u32; 3]);

    let make = |word: u32| {
        Record(
            word as u8,
            3,
            word as u16 >> 4,
            word,
            !word,
            [1, word.into(), 2],
            [word; 3],
        )
    };
    let (table, picks) = (
        Vec::from_iter(words(3, 50).into_iter().map(make)),
        bytes(4, ROWS),
    );
    let change = |i: usize, own: &mut Record| {
        if let Some(from) = table.get(picks[i] as usize % 64) {
            (own.0, own.1, own.2) = (from.1, from.0 ^ 1, from.2 / 3);
            (own.3, own.4) = (from.4 % 1000, own.3 ^ from.3);
            own.5 = [from.5[1] * 3, from.5[2] + 1, from.5[0] + 2];
        }
    };
    let (mut got, mut want) = (vec![make(9); ROWS], vec![make(9); ROWS]);
    dev.for_each(&mut got, change)?;
    want.iter_mut()
        .enumerate()
        .for_each(|(i, own)| change(i, own));
    same("records", &got, &want)
}

fn counts(dev: &Device) -> Outcome {
    let (keys, bins) = (
        words(5, 9000),
        Vec::from_iter((0..3000).map(AtomicU32::new)),
    );
    let count = |i: usize| {
        bins[keys[i] as usize % 3000].fetch_add(3, Relaxed);
        bins[i % 5].fetch_sub(1, Relaxed);
    };
    let read = || {
        Vec::from_iter(
            bins.iter()
                .zip(0..)
                .map(|(bin, start)| bin.swap(start, Relaxed)),
        )
    };
    let run = |range| dev.for_range(range, count);
    run(0..keys.len())?;
    let got = read();
    (0..keys.len()).for_each(count);
    same("counts", &got, &read())?;

    // What the items before a panic have added is not lost.
    ensure(run(8999..9001).is_err(), "an index was out of bounds")?;
    let sum = read().into_iter().zip(0..).fold(0u32, |sum, (bin, start)| {
        sum.wrapping_add(bin).wrapping_sub(start)
    });
    ensure(
        sum == 2 || (sum == 0 && dev.name() != "cpu"),
        &format!("the counts grew by {sum}"),
    )
}
