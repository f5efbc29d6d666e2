//! Checks branching and mutual recursion, with callees that borrow their callers' locals.

use std::hint::black_box;

use outrigger::Device;

use crate::support::{Outcome, exact, same, words};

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

pub fn check(dev: &Device) -> Outcome {
    let sizes = black_box([1, 2, 3, 4, 5, 6, 7]);
    let mut ways = [u32::MAX; 7];
    dev.for_each(&mut ways, |i, out| *out = queens(sizes[i], 0, None))?;
    same("queens", &ways, &[1, 0, 0, 2, 10, 4, 40])?;

    let leaves = words(1, 200);
    exact(dev, "minimax", 130, 0, |i, out| {
        *out = best(&leaves[i..=i + i % 50])
    })?;
    Ok(())
}
