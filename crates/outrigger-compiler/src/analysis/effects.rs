//! What an item does that can be seen outside it, which decides whether it can be run again.

use std::collections::{HashMap, HashSet};

use outrigger_abi::fault::Effects;
use outrigger_llvm::{Block, Kind, Module, Opcode, Value};

use super::address::{accesses, roots};
use super::calls::{is_address_taken, is_indirect};
use crate::ir::markers::Marker;
use crate::ir::names::Known;

/// The effects that may have happened by each instruction, and in the destructors that a panic there runs.
pub struct History<'c> {
    /// Of each function as a whole. Those that are called through pointers also count under `None`.
    summaries: HashMap<Option<Value<'c>>, Effects>,
    starts: HashMap<Block<'c>, Effects>,
    cleanup: Effects,
    /// Whether atomics may change, so that a second run could read other values.
    is_shared: bool,
}

impl<'c> History<'c> {
    pub fn of(module: &Module<'c>) -> Self {
        let mut functions = module.functions();
        functions.retain(|function| !function.is_declaration());
        let taken = Vec::from_iter(
            functions
                .iter()
                .copied()
                .filter(|&one| is_address_taken(one)),
        );
        let mut this = History {
            summaries: HashMap::new(),
            starts: HashMap::new(),
            cleanup: Effects::default(),
            is_shared: module
                .instructions()
                .into_iter()
                .any(|one| own_effects(one).shares),
        };
        // Each block's own effects, and what it calls.
        let blocks = Vec::from_iter(functions.iter().flat_map(|one| one.blocks()).map(|block| {
            let instructions = block.instructions();
            let own = instructions.iter().map(|&one| this.direct(one));
            let own = own.fold(Effects::default(), |all, one| all | one);
            let calls = Vec::from_iter(
                instructions
                    .into_iter()
                    .filter(|&one| target(one).is_some()),
            );
            (block, own, calls, block.successors())
        }));
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (block, own, calls, _) in &blocks {
                let all = calls.iter().fold(*own, |all, &call| all | this.step(call));
                let function = block.function();
                has_grown |= grow(&mut this.summaries, Some(function), all);
                has_grown |= taken.contains(&function) && grow(&mut this.summaries, None, all);
            }
        }
        let mut unwinding = HashSet::new();
        has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (block, own, calls, successors) in &blocks {
                let all = calls.iter().fold(*own, |all, &call| all | this.step(call));
                let end = this.start(*block) | all;
                for &next in successors {
                    has_grown |= grow(&mut this.starts, next, end);
                }
                for &call in calls {
                    let callees = target(call)
                        .flatten()
                        .map_or(taken.clone(), |callee| vec![callee]);
                    let before = this.before(call);
                    for callee in callees {
                        has_grown |= grow(&mut this.starts, callee.blocks()[0], before);
                    }
                }
                let is_pad = || {
                    block
                        .instructions()
                        .iter()
                        .any(|one| one.is(Opcode::LandingPad))
                };
                if unwinding.contains(block) || is_pad() {
                    this.cleanup = this.cleanup | all;
                    for &next in successors {
                        has_grown |= unwinding.insert(next);
                    }
                }
            }
        }
        this
    }

    /// What an item may have done once a panic here has left it.
    pub fn of_panic(&self, panic: Value<'c>) -> Effects {
        self.before(panic) | self.cleanup
    }

    fn before(&self, instruction: Value<'c>) -> Effects {
        let earlier = std::iter::successors(instruction.previous(), |one| one.previous());
        earlier.fold(self.start(instruction.block()), |all, one| {
            all | self.step(one)
        })
    }

    fn start(&self, block: Block<'c>) -> Effects {
        self.starts.get(&block).copied().unwrap_or_default()
    }

    fn step(&self, instruction: Value<'c>) -> Effects {
        let called = target(instruction).and_then(|callee| self.summaries.get(&callee));
        self.direct(instruction) | called.copied().unwrap_or_default()
    }

    fn direct(&self, instruction: Value<'c>) -> Effects {
        let is_atomic_load = instruction.is(Opcode::Load) && instruction.ordering().is_some();
        let mut effects = own_effects(instruction);
        effects.shares |= self.is_shared && is_atomic_load;
        effects
    }
}

/// The function with a body that an instruction calls, or `None` inside for a call through a pointer.
fn target(instruction: Value) -> Option<Option<Value>> {
    match instruction.called_function() {
        Some(callee) => (!callee.is_declaration()).then_some(Some(callee)),
        None => is_indirect(instruction).then_some(None),
    }
}

fn grow<K: Eq + std::hash::Hash>(all: &mut HashMap<K, Effects>, key: K, more: Effects) -> bool {
    let known = all.entry(key).or_default();
    let old = std::mem::replace(known, *known | more);
    old != *known
}

/// Those of the instruction itself, without what it calls.
fn own_effects(instruction: Value) -> Effects {
    let written = Vec::from_iter(written_by(instruction));
    let is_atomic = !written.is_empty()
        && instruction.callee().is_none()
        && (!instruction.is(Opcode::Store) || instruction.ordering().is_some());
    Effects {
        writes: !written.is_empty(),
        shares: is_atomic || written.iter().any(|root| root.kind() == Kind::Variable),
        prints: known(instruction) == Some(Known::Write),
    }
}

fn known(instruction: Value) -> Option<Known> {
    instruction
        .called_function()
        .filter(|callee| callee.is_declaration())
        .and_then(Known::of)
}

/// Where the memory that it writes comes from, unless that is the item's or the block's own.
fn written_by(instruction: Value) -> impl Iterator<Item = Value> {
    let is_local = |root: Value| {
        root.is(Opcode::Alloca)
            || known(root) == Some(Known::Heap)
            || matches!(Marker::of(root), Some(Marker::Array | Marker::OwnSlot))
    };
    let written = accesses(instruction)
        .into_iter()
        .filter(|access| access.is_write);
    written
        .flat_map(|access| roots(access.address))
        .filter(move |&root| !is_local(root))
}

/// Whether a launch that stops half way leaves no trace but in some memory, and holds none of the heap.
pub fn only_writes<'c>(module: &Module<'c>, outputs: &[Value<'c>]) -> bool {
    module.instructions().into_iter().all(|instruction| {
        !matches!(known(instruction), Some(Known::Heap | Known::Write))
            && written_by(instruction).all(|root| outputs.contains(&root))
    })
}
