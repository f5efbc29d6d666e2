//! What a kernel needs of the card, found by walking its calls.

use std::sync::Arc;

use super::op::Slot;
use super::{Function, Program, RESERVED_SHARED};
use crate::card;

pub struct Kernel {
    pub program: Arc<Program>,
    pub index: usize,
    /// Where each of the program's shared variables lies in a block's storage, if this kernel can use it.
    pub shared: Vec<Option<Slot>>,
    /// Where dynamic shared memory starts in that storage.
    pub shared_end: u32,
    pub static_shared: u64,
    /// The stack that the deepest chain of direct calls takes, not counting recursion.
    pub known_stack: u64,
    pub unsupported: Option<(String, u32)>,
    pub has_barrier: bool,
    pub can_signal: bool,
}

impl Kernel {
    pub fn new(program: Arc<Program>, index: usize) -> Self {
        let mut needs = vec![None; program.functions.len()];
        let mut reached = walk(&program, index, &mut needs);
        let unsupported = reached
            .iter()
            .find_map(|function| function.unsupported.clone());
        if reached.iter().any(|function| function.calls_indirectly) {
            for &target in &program.address_taken {
                reached.extend(walk(&program, target, &mut needs));
            }
        }
        let mut shared = vec![None; program.shared.len()];
        let (mut shared_end, mut static_shared) = (0u32, 0);
        for &variable in reached.iter().flat_map(|function| &function.shared) {
            if variable != 0 && shared[variable].is_none() {
                let size = program.shared[variable].1;
                shared[variable] = Some(Slot {
                    offset: shared_end,
                    size,
                });
                shared_end = shared_end.saturating_add(size.next_multiple_of(32));
                if variable != RESERVED_SHARED {
                    static_shared += u64::from(size);
                }
            }
        }
        let has_barrier = reached.iter().any(|function| function.has_barrier);
        let can_signal = reached.iter().any(|function| function.can_signal);
        let known_stack = needs[index].unwrap_or(0);
        Self {
            program,
            index,
            shared,
            shared_end,
            static_shared,
            known_stack,
            unsupported,
            has_barrier,
            can_signal,
        }
    }

    pub fn function(&self) -> &Function {
        &self.program.functions[self.index]
    }

    pub fn parameter_bytes(&self) -> usize {
        self.function()
            .parameters
            .last()
            .map_or(0, |last| (last.offset + last.size) as usize)
    }

    pub fn max_threads(&self) -> u32 {
        let function = self.function();
        let extents = function.required_threads.or(function.max_threads);
        let threads = extents.map_or(u32::MAX, |extents| {
            extents.into_iter().fold(1, u32::saturating_mul)
        });
        threads.min(card::MAX_THREADS)
    }
}

/// Lists the functions that `root` reaches and that `needs` has no entry for, and fills in their stack needs.
fn walk<'a>(program: &'a Program, root: usize, needs: &mut [Option<u64>]) -> Vec<&'a Function> {
    let mut reached = Vec::new();
    let mut pending = vec![(root, false)];
    while let Some((index, callees_done)) = pending.pop() {
        let function = &program.functions[index];
        if callees_done {
            let deepest = function
                .callees
                .iter()
                .filter_map(|&callee| needs[callee])
                .max();
            needs[index] = Some(u64::from(function.stack_cost()) + deepest.unwrap_or(0));
        } else if needs[index].is_none() {
            needs[index] = Some(0);
            reached.push(function);
            pending.push((index, true));
            pending.extend(function.callees.iter().map(|&callee| (callee, false)));
        }
    }
    reached
}
