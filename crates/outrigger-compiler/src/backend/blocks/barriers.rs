//! Puts a barrier before each step that conflicts with one that may have run since the last barrier.
//!
//! All branches of a block's own code go the same way in every thread, so none of these barriers is divergent.

use std::collections::{HashMap, HashSet};

use outrigger_llvm::{Block, Builder, Module, Value};

use super::accesses::{Access, Memory};
use crate::analysis::flow::reverse_postorder;
use crate::ir::markers::Marker;

type Steps<'c> = HashMap<Value<'c>, Vec<Access<'c>>>;

pub fn place<'c>(module: &Module<'c>, variant: Value<'c>, steps: &Steps<'c>, memory: &Memory<'c>) {
    let order = reverse_postorder(variant, Block::successors);
    // Each new barrier hides accesses from what follows it, so the search starts again.
    let mut barriers = Vec::new();
    while let Some(step) = first_conflict(&order, steps, &barriers, memory) {
        barriers.push(step);
    }
    // A later one, on a loop's way round, can make an earlier one needless.
    for index in (0..barriers.len()).rev() {
        let barrier = barriers.remove(index);
        if first_conflict(&order, steps, &barriers, memory).is_some() {
            barriers.insert(index, barrier);
        }
    }
    for step in barriers {
        Marker::Barrier.call(module, &Builder::before(step), &[]);
    }
}

fn first_conflict<'c>(
    order: &[Block<'c>],
    steps: &Steps<'c>,
    barriers: &[Value<'c>],
    memory: &Memory<'c>,
) -> Option<Value<'c>> {
    let mut pending_after = HashMap::<Block, HashSet<Access>>::new();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in order {
            let mut pending: HashSet<_> = block
                .predecessors()
                .iter()
                .filter_map(|from| pending_after.get(from))
                .flatten()
                .copied()
                .collect();
            for (&step, accesses) in block
                .instructions()
                .iter()
                .filter_map(|step| steps.get_key_value(step))
            {
                if barriers.contains(&step) {
                    pending.clear();
                }
                if accesses.iter().any(|access| {
                    pending
                        .iter()
                        .any(|earlier| memory.need_barrier(earlier, access))
                }) {
                    return Some(step);
                }
                pending.extend(accesses);
            }
            let count = pending.len();
            changed |= pending_after
                .insert(block, pending)
                .is_none_or(|before| before.len() != count);
        }
    }
    None
}
