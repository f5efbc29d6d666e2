//! Checks captures that need an adapter: `std`'s collections and iterators, `SmallVec`, and arrays of any rank.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::sync::Arc;

use ndarray::{ArrayD, IxDyn};
use outrigger::Device;
use smallvec::SmallVec;

use crate::support::{Outcome, exact, words};

enum Tree {
    Leaf(u32),
    Fork(Box<Tree>, Arc<Tree>),
}

pub fn check(dev: &Device) -> Outcome {
    let data = words(1, 300);
    let entries = || {
        data.iter()
            .step_by(2)
            .map(|&x| (x, words(x.into(), x as usize % 4)))
    };

    let (hashed, empty): (HashMap<_, _>, HashSet<u32>) = (entries().collect(), HashSet::new());
    exact(dev, "HashMap", 300, (None, true), |i, out| {
        *out = (
            hashed.get(&data[i]).and_then(|list| list.last().copied()),
            empty.contains(&data[i]),
        );
    })?;

    let (ordered, set): (BTreeMap<_, _>, BTreeSet<_>) =
        (entries().collect(), data.iter().map(|x| x % 500).collect());
    exact(dev, "BTreeMap", 300, (None, 0), |i, out| {
        *out = (
            ordered.get(&data[i]).map(Vec::len),
            set.range(i as u32..).take(20).sum::<u32>(),
        );
    })?;

    let mut ring: VecDeque<_> = data[..64].iter().map(|&x| Box::new(x)).collect();
    ring.rotate_left(40);
    ring.truncate(50);
    let (list, heap): (LinkedList<_>, BinaryHeap<_>) =
        (data[..9].iter().collect(), data.iter().copied().collect());
    let (rest, owned) = (data[7..].iter(), words(2, 90).into_iter());
    exact(dev, "sequences", 50, [0; 5], move |i, out| {
        let linked = list.iter().rev().nth(i % 9).map_or(0, |x| **x);
        *out = [
            *ring[i],
            linked,
            heap.peek().copied().unwrap_or(0),
            rest.as_slice()[i],
            owned.as_slice()[i],
        ];
    })?;

    // LLVM unrolls the 30 steps, and once took hours over what it knew by the last.
    let sorted: BTreeMap<_, _> = (0..40u8).map(|k| ((k / 7, k), k ^ 5)).collect();
    exact(dev, "nth", 2, None, |_, out| {
        *out = sorted.values().nth(30).copied()
    })?;

    let small: Vec<SmallVec<[&u32; 3]>> = (0..40)
        .map(|i| data[i..i + i % 6].iter().collect())
        .collect();
    exact(dev, "SmallVec", 40, 1, |i, out| {
        *out = small[i].iter().fold(0, |sum, &x| sum ^ x)
    })?;

    let tree = (0..6).fold(Tree::Leaf(9), |tree, i| {
        Tree::Fork(Box::new(Tree::Leaf(data[i])), Arc::new(tree))
    });
    exact(dev, "a recursive enum", 8, 0, |i, out| {
        let (mut node, mut depth) = (&tree, 0);
        *out = loop {
            match node {
                Tree::Leaf(value) => break *value,
                Tree::Fork(left, right) => node = if depth == i { left } else { right },
            }
            depth += 1;
        };
    })?;

    let cube = ArrayD::from_shape_vec(IxDyn(&[5, 2, 3, 2, 5]), data.clone())?;
    exact(dev, "ArrayD", 25, 0, |i, out| {
        *out = cube[[i / 5, 1, 2, 0, i % 5]]
    })
}
