//! Checks generic types inside other instances of themselves, which rustc's debug info describes without their fields.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::Device;

use crate::support::{Outcome, ensure, exact, same};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Entry<K, V> {
    key: K,
    value: V,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Boxed<T>(T);

enum Side<L, R> {
    Left(L),
    Right(R),
    Neither,
}

/// It has instances without end.
enum Doubling<'a, T> {
    Last(T),
    More(&'a Doubling<'a, [T; 2]>),
}

// SAFETY: it holds only values of `T`. rustc would never finish finding that out.
unsafe impl<T: Sync> Sync for Doubling<'_, T> {}

pub fn check(dev: &Device) -> Outcome {
    pointers(dev)?;
    collections(dev)?;
    effects(dev)?;
    plain_in_any_order(dev)?;
    beyond_recovery(dev)
}

fn entry<K, V>(key: K, value: V) -> Entry<K, V> {
    black_box(Entry { key, value })
}

fn pointers(dev: &Device) -> Outcome {
    let tree = entry(1u8, vec![entry(vec![7u8, 8], 2u8)]);
    let sides: Side<u16, Vec<Side<Vec<u16>, &str>>> = black_box(Side::Right(vec![
        Side::Left(vec![3, 4]),
        Side::Neither,
        Side::Right("five"),
    ]));
    let results: Result<i8, Vec<_>> =
        black_box(Err(vec![Ok(Box::<[i8]>::from([6, 7])), Err(8u64)]));
    let doubling = black_box(Doubling::<u32>::More(&Doubling::More(&Doubling::Last([
        [1, 2],
        [3, 4],
    ]))));
    exact(dev, "pointers", 6, [0; 4], |i, out| {
        out[0] = u64::from(tree.value[0].key[i % 2] + tree.value[0].value + tree.key);
        if let Side::Right(sides) = &sides {
            out[1] = match &sides[i % 3] {
                Side::Left(numbers) => numbers[i % 2].into(),
                Side::Right(text) => text.as_bytes()[i % 4].into(),
                Side::Neither => 9,
            };
        }
        if let Err(results) = &results {
            out[2] = match &results[i % 2] {
                Ok(numbers) => numbers[i / 3] as u64,
                Err(number) => *number,
            };
        }
        if let Doubling::More(twice) = &doubling
            && let Doubling::More(again) = &**twice
            && let Doubling::Last(square) = &**again
        {
            out[3] = square[i % 2][i / 3].into();
        }
    })
}

fn collections(dev: &Device) -> Outcome {
    let pairs = |n: usize| (0..3 * n).map(move |k| (k, n));
    let hashed: HashMap<usize, HashSet<(usize, usize)>> =
        (0..9).map(|n| (n, pairs(n).collect())).collect();
    let sorted: BTreeMap<usize, BTreeSet<(usize, usize)>> =
        (0..9).map(|n| (n, pairs(n).collect())).collect();
    let row = |n| (0..n).map(move |k| ((k, n), vec![k; 2])).collect();
    let rows: BTreeMap<u8, BTreeMap<(u8, u8), Vec<u8>>> = (0..9).map(|n| (n, row(2 * n))).collect();
    exact(dev, "collections", 90, (false, false, None), |i, out| {
        let (k, n) = (i / 9, i % 9);
        let found = rows[&(n as u8)].get(&(k as u8, 2 * n as u8));
        *out = (
            hashed[&n].contains(&(k, n)),
            sorted[&n].contains(&(k, n)),
            found.map(|pair| pair[1]),
        );
    })
}

fn effects(dev: &Device) -> Outcome {
    let value = Boxed(entry([2f32, 3.0], 4u32));
    let mut items = vec![entry(1f32, value); 2];
    dev.for_each(&mut items, |i, item| item.key = i as f32)?;
    same("kept", &items, &[entry(0.0, value), entry(1.0, value)])?;

    let tally = entry(5u16, Boxed(entry((1u16, 2u16), AtomicU32::new(0))));
    let tally = black_box(&tally);
    dev.for_range(0..100, |_| {
        let inner = &tally.value.0;
        inner.value.fetch_add(inner.key.1.into(), Relaxed);
    })?;
    same("atomics", &[tally.value.0.value.load(Relaxed)], &[200])
}

/// Where the flags of the inner instances lie is in doubt, and no copy needs to know.
fn plain_in_any_order(dev: &Device) -> Outcome {
    struct Row<A, B>(i32, A, B);

    let rows = Row(1, true, Row(2, false, Row(3, Row(4, false, true), true)));
    let rows = black_box(&rows);
    let got = dev.map(0..2, |i| rows.2.2.1.0 + i32::from(rows.2.2.1.2) + i as i32)?;
    same("nested rows", &got, &[5, 6])
}

/// No other instance tells what an associated type is. A device may refuse to copy it, but must not guess.
fn beyond_recovery(dev: &Device) -> Outcome {
    trait Stored {
        type As: Sync;
    }
    impl Stored for i16 {
        type As = u64;
    }
    impl Stored for [i16; 2] {
        type As = Box<u64>;
    }
    struct Slot<K: Stored, V>(K::As, V);

    let inner = Slot::<[i16; 2], u8>(Box::new(7), 1);
    let outer = Slot::<i16, _>(5, vec![inner]);
    let outer = black_box(&outer);
    match dev.map(0..2, |i| outer.0 + *outer.1[0].0 + i as u64) {
        Ok(got) => same("associated types", &got, &[12, 13]),
        Err(error) => ensure(
            dev.name() != "cpu" && error.to_string().contains("debug info leaves out"),
            &error.to_string(),
        ),
    }
}
