//! Which threads of a block touch which memory, and when two such accesses need a barrier between them.

use std::collections::HashMap;

use outrigger_abi::blocks::Blocks;
use outrigger_llvm::{Kind, On, Opcode, Ordering, Value};

use super::registers::Registers;
use crate::analysis::calls::callees;
use crate::analysis::derived;
use crate::analysis::flow::{is_in_cycle, postorder};
use crate::ir::markers::{Marker, ThreadLoop};
use crate::ir::names;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Access<'c> {
    pub location: Location<'c>,
    pub actor: Actor<'c>,
    pub writes: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Location<'c> {
    /// An array's parameter, its number, and whether its address escapes.
    Array(usize, bool),
    /// A local of the block, and whether its address escapes.
    Local(Value<'c>, bool),
    /// An output, which no other parameter reaches.
    Output(Value<'c>),
    /// Captured atomics.
    Captured,
    /// Whatever a pointer from memory or a called function can reach.
    Indirect,
    /// All memory, for an access that orders others.
    Everywhere,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Actor<'c> {
    /// The block's first thread.
    Leader,
    /// The thread that has each element in loops of these extents.
    Owner([Value<'c>; 3]),
    Anyone,
}

/// What a variant's pointers stand for.
pub struct Memory<'c> {
    /// `None` for a parameter whose memory needs no barrier.
    parameters: HashMap<Value<'c>, Option<Location<'c>>>,
    /// For each array, the earlier ones that it is sure to be apart from.
    apart: Vec<Vec<usize>>,
}

impl<'c> Memory<'c> {
    pub fn of(
        variant: Value<'c>,
        arrays: &[usize],
        plan: &Blocks,
        registers: &Registers<'c>,
    ) -> Self {
        let all = variant.parameters();
        let record = all.len() - 4;
        let locate = |(index, &parameter)| {
            let has = |name| variant.has_attribute(On::Parameter(index), name);
            let location = match arrays.iter().position(|&array| array == index) {
                _ if index == record
                    || registers.hold(parameter)
                    || (has("noalias") && has("readonly")) =>
                {
                    None
                }
                Some(number) => Some(Location::Array(number, derived::escapes(parameter))),
                None if has("noalias") => Some(Location::Output(parameter)),
                None => Some(Location::Captured),
            };
            (parameter, location)
        };
        Memory {
            parameters: all.iter().enumerate().map(locate).collect(),
            apart: plan
                .arrays
                .iter()
                .map(|array| array.conflicts.clone())
                .collect(),
        }
    }

    /// What an instruction of the variant itself touches, when `actor` runs it.
    pub fn touched_by_block(&self, instruction: Value<'c>, actor: Actor<'c>) -> Vec<Access<'c>> {
        let accesses = touches(instruction)
            .into_iter()
            .flat_map(|(target, writes)| {
                let locations =
                    target.map_or_else(|location| vec![location], |pointer| self.locate(pointer));
                locations.into_iter().map(move |location| Access {
                    location,
                    actor,
                    writes,
                })
            });
        accesses.collect()
    }

    pub fn touched_by_threads(&self, threads: &ThreadLoop<'c>) -> Vec<Access<'c>> {
        // Extents that a sequential loop changes may give an element to another thread in each round.
        let is_steady =
            |extent: &Value| extent.kind() != Kind::Instruction || !is_in_cycle(extent.block());
        let owner = if threads.extents.iter().all(is_steady) {
            Actor::Owner(threads.extents)
        } else {
            Actor::Anyone
        };
        let locate = |root: Value<'c>| match threads.argument_for(root) {
            Some(argument) => self.locate(argument),
            None if is_own_or_constant(root) => Vec::new(),
            None => vec![Location::Indirect],
        };
        let mut accesses = Vec::new();
        for (target, writes) in threads.body.instructions().into_iter().flat_map(touches) {
            let mut add = |locations: Vec<_>, actor| {
                accesses.extend(locations.into_iter().map(|location| Access {
                    location,
                    actor,
                    writes,
                }))
            };
            match target.map(derived::roots) {
                Err(location) => add(vec![location], Actor::Anyone),
                Ok(roots) => roots.into_iter().for_each(|root| match Marker::of(root) {
                    Some(Marker::OwnSlot) => add(
                        derived::roots(root.operand(0))
                            .into_iter()
                            .flat_map(locate)
                            .collect(),
                        owner,
                    ),
                    _ => add(locate(root), Actor::Anyone),
                }),
            }
        }
        accesses
    }

    fn locate(&self, pointer: Value<'c>) -> Vec<Location<'c>> {
        let locate = |root: Value<'c>| match self.parameters.get(&root) {
            Some(&location) => location,
            None if root.is(Opcode::Alloca) => Some(Location::Local(root, derived::escapes(root))),
            None => (!root.is_constant()).then_some(Location::Indirect),
        };
        derived::roots(pointer)
            .into_iter()
            .filter_map(locate)
            .collect()
    }

    pub fn need_barrier(&self, first: &Access<'c>, second: &Access<'c>) -> bool {
        let is_one_thread = first.actor == second.actor
            && match first.actor {
                Actor::Leader => true,
                Actor::Owner(_) => {
                    first.location == second.location
                        && matches!(first.location, Location::Array(..))
                }
                Actor::Anyone => false,
            };
        (first.writes || second.writes)
            && !is_one_thread
            && self.may_overlap(first.location, second.location)
    }

    fn may_overlap(&self, first: Location<'c>, second: Location<'c>) -> bool {
        use Location::*;
        match (first, second) {
            (Everywhere, _) | (_, Everywhere) => true,
            (Array(a, _), Array(b, _)) => !self.apart[a.max(b)].contains(&a.min(b)),
            (Indirect, Array(_, escapes) | Local(_, escapes))
            | (Array(_, escapes) | Local(_, escapes), Indirect) => escapes,
            (Indirect, _) | (_, Indirect) => true,
            _ => first == second,
        }
    }
}

/// Whether an instruction may be run only once for its block.
pub fn has_effect(instruction: Value) -> bool {
    instruction.ordering().is_some() || touches(instruction).iter().any(|touch| touch.1)
}

/// The pointers or else the locations that an instruction reads, or also writes.
fn touches(instruction: Value) -> Vec<(Result<Value, Location>, bool)> {
    let is_opaque = |callee: Value| {
        let instructions = postorder(callee, callees)
            .into_iter()
            .flat_map(Value::instructions);
        let mut touched = instructions.flat_map(|inner| match inner.called_function() {
            Some(called) if !called.is_declaration() => Vec::new(),
            _ => touches(inner),
        });
        callee.is_declaration()
            || touched.any(|touch| {
                !touch.0.is_ok_and(|pointer| {
                    derived::roots(pointer).into_iter().all(is_own_or_constant)
                })
            })
    };
    if instruction.is(Opcode::Fence)
        || instruction
            .ordering()
            .is_some_and(|ordering| !matches!(ordering, Ordering::Unordered | Ordering::Relaxed))
    {
        return vec![(Err(Location::Everywhere), true)];
    }
    if let Some(address) = instruction.accessed_address() {
        return vec![(Ok(address), !instruction.is(Opcode::Load))];
    }
    if let Some(Marker::CopyChunk | Marker::LoadFragment | Marker::MultiplyTile) =
        Marker::of(instruction)
    {
        let mut pointers = instruction.arguments();
        pointers.retain(|argument| argument.ty().is_pointer());
        let writes = std::iter::once(true).chain(std::iter::repeat(false));
        return pointers.into_iter().map(Ok).zip(writes).collect();
    }
    match names::intrinsic(instruction) {
        Some(name) if name.starts_with("memset") => vec![(Ok(instruction.operand(0)), true)],
        Some(name) if name.starts_with("mem") => vec![
            (Ok(instruction.operand(0)), true),
            (Ok(instruction.operand(1)), false),
        ],
        None if instruction.is(Opcode::Call)
            && Marker::of(instruction).is_none()
            && instruction.called_function().is_none_or(is_opaque) =>
        {
            vec![(Err(Location::Indirect), true)]
        }
        _ => Vec::new(),
    }
}

fn is_own_or_constant(root: Value) -> bool {
    root.is(Opcode::Alloca) || root.is_constant()
}
