//! Checks items with long rows of their own, which a GPU spreads over a warp or stages in shared memory. The example
//! `rows` has many more forms.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, bytes, fails_with, floats, maps, same, words};

/// A warp and a part of another.
const ROWS: usize = 40;

pub fn check(dev: &Device) -> Outcome {
    for (width, skip) in black_box([(288, 0), (301, 1)]) {
        products(dev, width, skip).map_err(|error| format!("width {width}: {error}"))?;
        updates(dev, width).map_err(|error| format!("width {width}: {error}"))?;
    }
    gathers(dev, black_box(100))
}

fn products(dev: &Device, width: usize, skip: usize) -> Outcome {
    let (quants, weights) = (
        bytes(1, (ROWS + 1) * width),
        floats(2, (ROWS + 1) * width, -1.0, 1.0),
    );
    maps(dev, "bytes", ROWS, |row| {
        let pairs = quants[skip + row * width..][..width].iter().zip(&quants);
        let product = |(&a, &b): (&u8, &u8)| i32::from(a as i8).wrapping_mul(b.into());
        pairs.map(product).fold(7, i32::wrapping_add)
    })?;
    maps(dev, "floats in order", ROWS, |row| {
        let pairs = weights[skip + row * width..][..width].iter().zip(&weights);
        pairs.fold(0.0, |sum, (a, b)| sum + a * b)
    })
}

/// The item's own stores come between two loops that all of a warp's lanes run.
fn updates(dev: &Device, width: usize) -> Outcome {
    let update = |index: usize, row: &mut [u32]| {
        let most = row.iter().fold(0, |most, &word| word.max(most));
        row[index] = row[index].wrapping_add(most);
        row.iter_mut().for_each(|word| *word ^= most);
    };
    let (mut got, mut want) = (words(3, ROWS * width - 9), words(3, ROWS * width - 9));
    dev.for_each_chunk(&mut got, width, update)?;
    want.chunks_mut(width)
        .enumerate()
        .for_each(|(index, row)| update(index, row));
    same("updates", &got, &want)
}

/// Of two indices that are out of bounds, the first is reported, whichever lane has it.
fn gathers(dev: &Device, width: usize) -> Outcome {
    let table = words(4, 50);
    let mut indices = Vec::from_iter(words(5, ROWS * width).iter().map(|word| word % 50));
    indices[9 * width + 61..][..4].copy_from_slice(&[701, 0, 0, 702]);
    let result = dev.map(0..ROWS, |row| {
        let own = indices[row * width..][..width].iter();
        own.fold(0, |all, &index| all ^ table[index as usize])
    });
    fails_with("gathers", result, &["the index is 701"])
}
