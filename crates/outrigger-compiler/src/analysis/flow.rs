//! The control flow of one function.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use outrigger_llvm::{Block, Kind, Value};

/// What can be reached from `start`, each after all that it leads to, but for cycles.
pub fn postorder<T: Copy + Eq + Hash>(start: T, successors: impl Fn(T) -> Vec<T>) -> Vec<T> {
    let (mut order, mut seen) = (Vec::new(), HashSet::from([start]));
    let mut stack = vec![(start, successors(start))];
    while let Some((node, rest)) = stack.last_mut() {
        match rest.pop() {
            Some(next) if seen.insert(next) => stack.push((next, successors(next))),
            Some(_) => {}
            None => {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order
}

/// The blocks that can be reached, each before those that it dominates.
pub fn reverse_postorder<'c>(
    function: Value<'c>,
    successors: impl Fn(Block<'c>) -> Vec<Block<'c>>,
) -> Vec<Block<'c>> {
    let mut order = postorder(function.blocks()[0], successors);
    order.reverse();
    order
}

/// Whether a block can run again after it has run.
pub fn is_in_cycle(block: Block) -> bool {
    postorder(block, Block::successors)
        .into_iter()
        .any(|reached| reached.successors().contains(&block))
}

/// Some blocks of a function, and those from which every path leads to one of them.
pub fn leading_only_to<'c>(
    function: Value<'c>,
    ends: impl IntoIterator<Item = Block<'c>>,
) -> HashSet<Block<'c>> {
    let mut found = HashSet::from_iter(ends);
    for block in postorder(function.blocks()[0], Block::successors) {
        let successors = block.successors();
        if !successors.is_empty() && successors.iter().all(|next| found.contains(next)) {
            found.insert(block);
        }
    }
    found
}

/// A natural loop.
#[derive(Clone)]
pub struct Loop<'c> {
    pub header: Block<'c>,
    /// Each before those that it leads to, but for the edges that close a loop.
    pub blocks: Vec<Block<'c>>,
}

impl<'c> Loop<'c> {
    /// A function's loops, or none if it has other cycles.
    pub fn all(dominators: &Dominators<'c>) -> Vec<Self> {
        let headers = dominators.order.iter().filter_map(|&header| {
            let inside = postorder(header, |block| {
                let before = block.predecessors().into_iter();
                before
                    .filter(|&from| dominators.dominates(header, from))
                    .collect()
            });
            let blocks = dominators.order.iter().copied();
            let blocks = Vec::from_iter(blocks.filter(|block| inside.contains(block)));
            let is_closed = inside
                .iter()
                .any(|block| block.successors().contains(&header));
            is_closed.then_some(Loop { header, blocks })
        });
        match dominators.is_reducible() {
            true => headers.collect(),
            false => Vec::new(),
        }
    }

    /// Whether another loop is inside it.
    pub fn holds(&self, other: &Self) -> bool {
        self.header != other.header && self.blocks.contains(&other.header)
    }

    /// Whether a value is one of its instructions.
    pub fn defines(&self, value: Value<'c>) -> bool {
        value.kind() == Kind::Instruction && self.blocks.contains(&value.block())
    }

    pub fn instructions(&self) -> Vec<Value<'c>> {
        self.blocks
            .iter()
            .flat_map(|block| block.instructions())
            .collect()
    }
}

/// The dominator tree, by the algorithm of Cooper, Harvey and Kennedy.
pub struct Dominators<'c> {
    order: Vec<Block<'c>>,
    numbers: HashMap<Block<'c>, usize>,
    parents: Vec<usize>,
}

impl<'c> Dominators<'c> {
    pub fn of(function: Value<'c>) -> Self {
        let order = reverse_postorder(function, Block::successors);
        let numbers: HashMap<_, _> = order.iter().copied().zip(0..).collect();
        let predecessors = |block: &Block<'c>| {
            block
                .predecessors()
                .iter()
                .filter_map(|from| numbers.get(from).copied())
                .collect()
        };
        let predecessors: Vec<Vec<usize>> = order.iter().map(predecessors).collect();
        let mut parents = vec![usize::MAX; order.len()];
        parents[0] = 0;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in 1..order.len() {
                let known = predecessors[block]
                    .iter()
                    .copied()
                    .filter(|&from| parents[from] != usize::MAX);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        if a > b {
                            a = parents[a]
                        } else {
                            b = parents[b]
                        }
                    }
                    a
                });
                let common = common.expect("an earlier block leads here");
                changed |= std::mem::replace(&mut parents[block], common) != common;
            }
        }
        Dominators {
            order,
            numbers,
            parents,
        }
    }

    /// A block, its immediate dominator, and so on up to the entry.
    pub fn chain(&self, block: Block<'c>) -> impl Iterator<Item = Block<'c>> {
        let numbers = std::iter::successors(self.numbers.get(&block).copied(), |&number| {
            (number != 0).then(|| self.parents[number])
        });
        numbers.map(|number| self.order[number])
    }

    /// Whether every path to `block` goes through `first`. A block dominates itself.
    pub fn dominates(&self, first: Block<'c>, block: Block<'c>) -> bool {
        self.chain(block).any(|dominator| dominator == first)
    }

    /// Whether each cycle is entered by one block only.
    pub fn is_reducible(&self) -> bool {
        self.order.iter().enumerate().all(|(number, &from)| {
            let mut targets = from.successors().into_iter();
            targets.all(|to| self.numbers[&to] > number || self.dominates(to, from))
        })
    }

    /// The conditions that hold on an edge, each with the block that tests it, the nearest first.
    pub fn conditions(
        &self,
        from: Block<'c>,
        to: Block<'c>,
    ) -> impl Iterator<Item = (Block<'c>, Value<'c>, bool)> {
        let entered = self
            .chain(from)
            .filter_map(|block| match block.predecessors()[..] {
                [only] => Some((only, block)),
                _ => None,
            });
        std::iter::once((from, to))
            .chain(entered)
            .filter_map(|(from, to)| {
                let (condition, successors) = (from.terminator().condition()?, from.successors());
                (successors[0] != successors[1]).then_some((from, condition, successors[0] == to))
            })
    }
}
