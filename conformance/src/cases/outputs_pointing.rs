//! Checks outputs that hold pointers, in loops that allocate nothing.

use std::collections::{BTreeMap, HashMap, LinkedList, VecDeque};
use std::hint::black_box;
use std::ptr;
use std::sync::Arc;

use ndarray::Array2;
use outrigger::Device;
use smallvec::SmallVec;

use crate::support::{
    Outcome, ensure, fails_with, is_processor, maps, only_on_processor, same, updates, words,
};

#[derive(Debug, PartialEq)]
struct Row {
    name: String,
    other: String,
    total: u32,
}

type Collections = (
    VecDeque<u32>,
    LinkedList<u32>,
    BTreeMap<u32, u32>,
    HashMap<u32, u32>,
    SmallVec<[u32; 2]>,
    Array2<u32>,
);

fn in_place(dev: &Device) -> Outcome {
    let row = |i: usize| Row {
        name: format!("row {i}"),
        other: "x".repeat(i % 3),
        total: 0,
    };
    let rows = || Vec::from_iter((0..50).map(row));
    updates(dev, "rows", rows, |i, row| {
        row.name.make_ascii_uppercase();
        row.total = row.name.bytes().map(u32::from).sum();
        if i % 2 == 0 {
            std::mem::swap(&mut row.name, &mut row.other);
        }
    })?;
    // The last is too long to travel with the others.
    let nested = || Vec::from([0, 1, 7, 20_000].map(|length| words(1, length)));
    updates(dev, "nested", nested, |i, row| {
        row.truncate(row.len().saturating_sub(i));
        row.iter_mut().for_each(|item| *item ^= i as u32);
    })?;

    let collections = |n: u32| -> Collections {
        let pairs = || (0..n).map(|k| (k, k));
        (
            (0..n).collect(),
            (0..n).collect(),
            pairs().collect(),
            pairs().collect(),
            (0..n).collect(),
            Array2::ones((n as usize, 2)),
        )
    };
    updates(
        dev,
        "collections",
        || [0, 2, 30].map(collections).into(),
        |i, all| {
            let items = all
                .0
                .iter_mut()
                .chain(&mut all.1)
                .chain(all.2.values_mut())
                .chain(all.3.values_mut());
            items
                .chain(&mut all.4)
                .chain(&mut all.5)
                .for_each(|item| *item += i as u32);
        },
    )?;

    let mut data = [1; 20];
    let mut parts = Vec::from_iter(data.chunks_mut(7));
    dev.for_each(&mut parts, |i, part| {
        part[0] += i;
        part.split_off_first_mut();
    })?;
    parts[2][0] = 9;
    same("borrows", &[data[7], data[14], data[15]], &[2, 3, 9])?;

    let mut got = rows();
    let failed = dev.for_each(&mut got, |i, row| {
        std::mem::swap(&mut row.name, &mut row.other);
        assert!(i != 30);
    });
    fails_with("a panic", failed, &["item 30"])?;
    let is_whole = |(got, old): (&Row, Row)| {
        got.name.len() + got.other.len() == old.name.len() + old.other.len()
    };
    ensure(
        got.iter().zip(rows()).all(is_whole),
        "a panic has damaged the rows",
    )
}

fn references(dev: &Device) -> Outcome {
    static LIMITS: [(u32, &str); 2] = [(10, "low"), (u32::MAX, "high")];
    let (data, kept) = (words(1, 3000), dev.keep(words(2, 9))?);
    let pick = |i: usize| {
        (
            &data[i..i + i % 2],
            &kept[i % 9],
            &LIMITS[i % 2],
            ["", "one", "two"][i % 3],
        )
    };
    let got = dev.map(0..20, pick)?;
    same("references", &got, &Vec::from_iter((0..20).map(pick)))?;
    let (slice, resident, limit, _) = got[5];
    let are_own =
        ptr::eq(slice, &data[5..6]) && ptr::eq(resident, &kept[5]) && ptr::eq(limit, &LIMITS[1]);
    ensure(are_own, "a reference leads to a copy")?;
    maps(dev, "a literal", 4, |i| {
        if i % 2 == 0 {
            "even"
        } else {
            &"is odd"[black_box(3)..]
        }
    })?;

    let largest = dev.reduce(0..data.len(), &0, |i| &data[i], Ord::max)?;
    ensure(
        data.iter().max().is_some_and(|want| ptr::eq(largest, want)),
        "another maximum",
    )?;

    let buffer = dev.upload(&data)?;
    let inside = dev.map(0..2, |i| &buffer[i]).map(|got| *got[1]);
    only_on_processor(
        dev,
        "a buffer's item",
        inside,
        data[1],
        &["a buffer's item"],
    )?;
    let mut names = dev.buffer(2, "a")?;
    let named = dev
        .for_each(&mut names, |_, name| *name = "b")
        .and_then(|()| names.to_vec());
    only_on_processor(
        dev,
        "a buffer of pointers",
        named,
        vec!["b"; 2],
        &["hold pointers"],
    )
}

fn counts(dev: &Device) -> Outcome {
    let [old, new] = [1u32, 2].map(Arc::new);
    let mut holders = Vec::from_iter((0..9).map(|i| (old.clone(), Arc::new(i))));
    let changed = dev.for_each(&mut holders, |i, (shared, own)| {
        *Arc::get_mut(own).expect("it has one holder") += **shared;
        if i % 3 == 0 {
            *shared = new.clone();
        }
    });
    if changed.is_err() && !is_processor(dev) && !dev.limits().atomics_64 {
        return fails_with("counts", changed, &["64-bit atomics"]);
    }
    changed?;
    same("counts", &[&old, &new].map(Arc::strong_count), &[7, 4])?;
    same("an `Arc` of one's own", &[*holders[8].1], &[9])
}

pub fn check(dev: &Device) -> Outcome {
    in_place(dev)?;
    references(dev)?;
    counts(dev)
}
