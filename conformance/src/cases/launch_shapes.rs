//! Checks empty, single and prime lengths, several outputs, grids, ranges above 2^32, and shapes that are errors.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::Device;

use crate::support::{Outcome, exact, fails_with, mix, same, words};

pub fn check(dev: &Device) -> Outcome {
    for n in black_box([0, 1, 2, 31, 64, 257, 0, 1021, 4099]) {
        let data = words(1, n);
        // Adding to the old value exposes an item that runs twice.
        exact(dev, &format!("length {n}"), n, 0xdead_beefu32, |i, out| {
            *out = out.wrapping_add(data[i])
        })?;
        same("round trip", &dev.upload(&data)?.to_vec()?, &data)?;
    }

    let data = words(2, 91);
    let (mut a, mut b, mut c) = (vec![0xaau8; 91], [u64::MAX; 91], vec![(0u16, true); 100]);
    let mut d = dev.upload(&[-1i32; 91])?;
    let row = |i: usize| {
        (
            data[i] as u8,
            mix(data[i].into()),
            (i as u16, data[i] & 1 == 0),
            data[i] as i32,
        )
    };
    dev.for_each((&mut a, &mut b, &mut c[9..], &mut d), |i, (a, b, c, d)| {
        (*a, *b, *c, *d) = row(i)
    })?;
    let d = d.to_vec()?;
    let got: Vec<_> = (0..91).map(|i| (a[i], b[i], c[9 + i], d[i])).collect();
    same("four outputs", &got, &(0..91).map(row).collect::<Vec<_>>())?;

    for width in black_box([1, 7, 13, 91]) {
        let mut grid = vec![(usize::MAX, usize::MAX); 91];
        dev.for_each_2d(&mut grid, width, |x, y, out| *out = (x, y))?;
        same(
            &format!("width {width}"),
            &grid,
            &(0..91).map(|i| (i % width, i / width)).collect::<Vec<_>>(),
        )?;
    }

    let before = a.clone();
    fails_with(
        "unequal outputs",
        dev.for_each((&mut a, &mut c), |_, (a, c)| (*a, c.0) = (0, 0)),
        &[],
    )?;
    for width in black_box([0, 10, 92]) {
        fails_with(
            &format!("width {width}"),
            dev.for_each_2d(&mut a, width, |_, _, out| *out = 0),
            &[],
        )?;
    }
    same("output of rejected launches", &a, &before)?;

    for start in black_box([(1 << 32) - 100, (5 << 32) + 3, usize::MAX - 307]) {
        let range = start..start + 307;
        let marks: Vec<AtomicU32> = range.clone().map(|_| AtomicU32::new(9)).collect();
        dev.for_range(range.clone(), |i| {
            marks[i - start].fetch_add((i % 1_000_003) as u32 + 1, Relaxed);
        })?;
        let got: Vec<u32> = marks.into_iter().map(AtomicU32::into_inner).collect();
        let want: Vec<u32> = range.clone().map(|i| (i % 1_000_003) as u32 + 10).collect();
        same(&format!("range from {start}"), &got, &want)?;

        let got = dev.reduce(range.clone(), 0, |i| mix(i as u64), |a, b| a ^ b)?;
        same(
            "high reduction",
            &[got],
            &[range.fold(0, |a, i| a ^ mix(i as u64))],
        )?;
    }
    Ok(())
}
