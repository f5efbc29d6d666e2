//! Checks outputs whose allocations a loop makes, moves and frees.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::Device;

use crate::support::{Outcome, fails_with, maps, same, updates, words};

#[derive(Debug, PartialEq)]
enum Tree {
    Leaf(&'static str),
    Fork(Box<[Tree; 2]>, Arc<[u8]>),
}

fn tree(depth: usize, shared: &Arc<[u8]>) -> Tree {
    match depth {
        0 => Tree::Leaf("leaf"),
        _ => Tree::Fork(
            Box::new([depth - 1, depth / 3].map(|depth| tree(depth, shared))),
            shared.clone(),
        ),
    }
}

trait Count: Send {
    fn count(&self) -> usize;
}

impl Count for Vec<u32> {
    fn count(&self) -> usize {
        self.len()
    }
}

impl Count for usize {
    fn count(&self) -> usize {
        *self
    }
}

/// Counts its drops.
struct Token<'a>(
    &'a AtomicU32,
    #[expect(dead_code, reason = "it is only freed")] Box<u8>,
);

impl Drop for Token<'_> {
    fn drop(&mut self) {
        self.0.fetch_add(1, Relaxed);
    }
}

fn drops(dev: &Device) -> Outcome {
    let dropped = AtomicU32::new(0);
    let token = || Token(&dropped, Box::new(0));
    let mut tokens = dev.map(0..12, |_| Some(token()))?;
    dev.for_each(&mut tokens, |i, slot| {
        *slot = slot.take().filter(|_| i % 3 != 0)
    })?;
    same("drops in a loop", &[dropped.load(Relaxed)], &[4])?;
    drop(tokens);
    same("drops in all", &[dropped.load(Relaxed)], &[12])
}

pub fn check(dev: &Device) -> Outcome {
    let data = words(1, 70);
    let rows = || Vec::from_iter((0..40).map(|i| data[..i % 7].to_vec()));
    updates(dev, "rows", rows, |i, row| match i % 4 {
        0 => row.extend(&data[..i]),
        1 => *row = Vec::new(),
        2 => row.shrink_to(1),
        _ => row.retain(|item| item % 2 == 0),
    })?;

    maps(dev, "trees", 6, |i| match i {
        4 => Err(String::from("four")),
        _ => Ok(tree(i, &Arc::from([i as u8; 3]))),
    })?;
    maps(dev, "sets", 20, |i| {
        let small = || data[..3 * i].iter().map(|item| item % 29);
        (
            HashSet::<_>::from_iter(small()),
            BTreeSet::from_iter(small()),
        )
    })?;

    let boxed = dev.map(0..4, |i| -> Box<dyn Count> {
        if i % 2 == 0 {
            Box::new(i)
        } else {
            Box::new(data[..9 * i].to_vec())
        }
    })?;
    same(
        "trait objects",
        &Vec::from_iter(boxed.iter().map(|one| one.count())),
        &[0, 9, 2, 27],
    )?;

    // The tree is that of a reduction of plain values.
    let mix = |a: u64, b: u64| (a ^ b.rotate_left(17)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    for n in [1, 2, 7, 2500] {
        let boxed = dev.reduce(
            0..n,
            Box::new(0),
            |i| Box::new(i as u64),
            |a, b| Box::new(mix(*a, *b)),
        )?;
        same(
            "a tree",
            &[*boxed],
            &[dev.reduce(0..n, 0, |i| i as u64, mix)?],
        )?;
    }
    let group = |culprit| {
        let one = |i: usize| HashMap::from([(data[if i == culprit { 99 } else { i }] % 3, 1)]);
        dev.reduce(0..70, HashMap::new(), one, |mut all, more| {
            more.into_iter()
                .for_each(|(key, count)| *all.entry(key).or_default() += count);
            all
        })
    };
    fails_with("a reduction's panic", group(41), &["item 41"])?;
    same(
        "a group-by",
        &[group(99)?[&1]],
        &[data.iter().filter(|&item| item % 3 == 1).count()],
    )?;
    drops(dev)
}
