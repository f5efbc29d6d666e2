//! Checks branching and mutual recursion, with callees that borrow their callers' locals.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use outrigger::Device;

use crate::support::{Outcome, exact, fails_with, same, words};

struct Placed<'a> {
    column: u32,
    above: Option<&'a Placed<'a>>,
}

/// Counts the ways to finish a board whose earlier queens form a list on the call stack.
fn queens(size: u32, row: u32, above: Option<&Placed>) -> u32 {
    if row == size {
        return 1;
    }
    let mut ways = 0;
    for column in 0..size {
        let safe = std::iter::successors(above, |queen| queen.above)
            .zip(1..)
            .all(|(queen, distance)| {
                queen.column != column && queen.column.abs_diff(column) != distance
            });
        if safe {
            ways += queens(size, row + 1, Some(&Placed { column, above }));
        }
    }
    ways
}

fn best(leaves: &[u32]) -> u32 {
    let (left, right) = leaves.split_at(leaves.len() / 2);
    if left.is_empty() {
        right[0]
    } else {
        worst(left).max(worst(right))
    }
}

fn worst(leaves: &[u32]) -> u32 {
    let (left, right) = leaves.split_at(leaves.len() / 2);
    if left.is_empty() {
        right[0]
    } else {
        best(left).min(best(right))
    }
}

fn count_calls(count: &AtomicU32, n: usize) {
    count.fetch_add(1, Relaxed);
    if n > 1 {
        count_calls(count, n - 1);
        count_calls(count, n - 2);
    }
}

fn descend(n: u32) -> u32 {
    let kept = black_box([n; 8]);
    match n {
        0 => 1,
        _ => descend(n - 1).wrapping_mul(3) ^ kept[n as usize % 8],
    }
}

/// Recurses only through a pointer, with a new closure at each level.
fn nest(n: u32, inner: &dyn Fn() -> u32) -> u32 {
    let again: fn(u32, &dyn Fn() -> u32) -> u32 = black_box(nest);
    match n {
        0 => inner(),
        _ => again(n - 1, &|| inner() + n) ^ n,
    }
}

/// The host would abort, and so would `cpu`. A card's small stack costs only the launch.
fn overflows(dev: &Device) -> Outcome {
    let buffer = dev.upload(&[1u32, 2, 3])?;
    let in_items = |depth| dev.map(0..2, |i| descend(depth * i as u32));
    let in_blocks = |own: u32, of_threads: u32| {
        let mut items = [0; 40];
        let result = dev.for_each_tile_1d(&mut items, 40, |block, mut tile| {
            let start = descend(own);
            block.for_each(&mut tile, |i, item| {
                *item = nest(if i == 7 { of_threads } else { 0 }, &|| start)
            });
        });
        result.map(|()| items[7])
    };
    if !["host", "cpu"].contains(&dev.name()) {
        let words = ["stack has overflowed", "OUTRIGGER_STACK"];
        fails_with(
            "an item",
            in_items(1 << 20),
            &[words[0], "item 1", "descend"],
        )?;
        fails_with("a block", in_blocks(1 << 20, 0), &words)?;
        fails_with("a thread", in_blocks(0, 1 << 20), &words)?;
    }
    same("the buffer", &buffer.to_vec()?, &[1, 2, 3])?;
    same("items", &in_items(50)?, &[1, descend(50)])?;
    same("a block", &[in_blocks(9, 9)?], &[nest(9, &|| descend(9))])
}

pub fn check(dev: &Device) -> Outcome {
    let sizes = black_box([1, 2, 3, 4, 5, 6, 7]);
    let mut ways = [u32::MAX; 7];
    dev.for_each(&mut ways, |i, out| *out = queens(sizes[i], 0, None))?;
    same("queens", &ways, &[1, 0, 0, 2, 10, 4, 40])?;

    let calls = dev.map(0..5, |i| {
        let count = AtomicU32::new(0);
        count_calls(&count, i);
        count.into_inner()
    })?;
    same("a local atomic", &calls, &[1, 1, 3, 5, 9])?;

    overflows(dev)?;

    let leaves = words(1, 200);
    exact(dev, "minimax", 130, 0, |i, out| {
        *out = best(&leaves[i..=i + i % 50])
    })?;
    Ok(())
}
