//! Chooses how each load and store reaches memory.

use std::collections::HashMap;

use outrigger_llvm::{On, Opcode, Value};

use super::pieces::Piece;
use super::private::{accessed_type, is_plain_access};
use super::{Plan, Size, calls};
use crate::analysis::address;

/// With more elements in a stride, picking lanes out of whole vectors is no faster than a gather.
const MOST_FIELDS: i64 = 8;

#[derive(Clone)]
pub enum Access<'c> {
    /// One element of an interleaved local, for each lane.
    Interleaved,
    /// Whole vectors of neighbouring elements.
    Run(Run<'c>),
    /// A few neighbouring words at an address of each lane's own.
    Piece(Piece<'c>),
    /// It is made by another member of its run or its piece.
    Member,
    /// Each lane has an address of its own.
    Scattered,
}

/// Accesses to the fields of records that lie side by side, one record for each lane. A plain array has one field.
#[derive(Clone)]
pub struct Run<'c> {
    /// How many elements a record has.
    pub fields: u32,
    /// Whether the records lie from the last lane to the first.
    pub is_reversed: bool,
    /// The accesses in order of their fields, each with its distance in elements from the first.
    pub members: Vec<(u32, Value<'c>)>,
}

/// Accesses at constant offsets from one linear pointer.
struct Group<'c> {
    base: Value<'c>,
    size: i64,
    is_store: bool,
    /// In the program's order.
    members: Vec<(i64, Value<'c>)>,
}

impl<'c> Plan<'_, 'c> {
    /// A load that is the same for a whole row has no entry.
    pub(super) fn find_accesses(&self) -> HashMap<Value<'c>, Access<'c>> {
        let mut accesses = HashMap::new();
        for (index, node) in self.graph.nodes.iter().enumerate() {
            let (mut open, mut closed): (Vec<Group>, Vec<Group>) = Default::default();
            for &instruction in &node.instructions {
                if calls::is_serial(instruction) {
                    closed.append(&mut open);
                }
                let Some(pointer) = instruction
                    .accessed_address()
                    .filter(|_| is_plain_access(instruction))
                else {
                    continue;
                };
                if self.private.array_of(pointer).is_some() {
                    let is_uniform = self.shape(pointer) == super::Shape::UNIFORM;
                    accesses.insert(
                        instruction,
                        if is_uniform {
                            Access::Interleaved
                        } else {
                            Access::Scattered
                        },
                    );
                    continue;
                }
                if self.stride(instruction).is_none() {
                    accesses.insert(instruction, Access::Scattered);
                }
                let (is_store, (base, offset)) = (
                    instruction.is(Opcode::Store),
                    address::split(self.module, pointer),
                );
                let size = self.module.access_size_of(accessed_type(instruction)) as i64;
                let stride = self
                    .stride(pointer)
                    .filter(|&stride| self.can_run(index, instruction, stride));
                let fits = |group: &Group<'c>| {
                    let is_beside = |&(other, _): &(i64, _)| {
                        let distance = other.abs_diff(offset);
                        distance != 0
                            && distance % size as u64 == 0
                            && distance < stride.unwrap_or(0).unsigned_abs()
                    };
                    (group.base, group.size, group.is_store) == (base, size, is_store)
                        && group.members.iter().all(is_beside)
                };
                // A group's loads move up to the first, and its stores down to the last.
                let is_in_the_way = |group: &Group<'c>| {
                    (is_store || group.is_store) && may_overlap(group.base, pointer) && !fits(group)
                };
                closed.extend(open.extract_if(.., |group| is_in_the_way(group)));
                match open.iter_mut().find(|group| fits(group)) {
                    _ if stride.is_none() => {}
                    Some(group) => group.members.push((offset, instruction)),
                    None => open.push(Group {
                        base,
                        size,
                        is_store,
                        members: vec![(offset, instruction)],
                    }),
                }
            }
            for group in closed.into_iter().chain(open) {
                self.add_run(group, &mut accesses);
            }
        }
        // A partial gang runs too few items to be worth the code.
        if self.request.size != Size::Partial {
            self.join_pieces(&mut accesses);
        }
        accesses
    }

    fn can_run(&self, node: usize, access: Value<'c>, stride: i64) -> bool {
        let ty = accessed_type(access);
        let size = self.module.access_size_of(ty) as i64;
        let is_lane = [1, 2, 4, 8].contains(&size)
            && ty
                .integer_bits()
                .is_none_or(|bits| i64::from(bits) == 8 * size);
        is_lane
            && stride % size == 0
            && (1..=MOST_FIELDS as u64).contains(&(stride / size).unsigned_abs())
            && (!self.is_masked(node) || self.request.isa.can_mask(8 * size as u32))
    }

    fn add_run(&self, mut group: Group<'c>, accesses: &mut HashMap<Value<'c>, Access<'c>>) {
        let leader = group.members[if group.is_store {
            group.members.len() - 1
        } else {
            0
        }]
        .1;
        let stride = leader
            .accessed_address()
            .and_then(|pointer| self.stride(pointer))
            .expect("it is linear");
        let fields = (stride / group.size).unsigned_abs() as u32;
        // The fields between are another's to write, or keep their contents.
        if group.is_store
            && group.members.len() != fields as usize
            && !self.request.isa.has_mask_registers
        {
            return;
        }
        group.members.sort_by_key(|member| member.0);
        let first = group.members[0].0;
        let members: Vec<_> = group
            .members
            .iter()
            .map(|&(offset, member)| (((offset - first) / group.size) as u32, member))
            .collect();
        accesses.extend(members.iter().map(|member| (member.1, Access::Member)));
        accesses.insert(
            leader,
            Access::Run(Run {
                fields,
                is_reversed: stride < 0,
                members,
            }),
        );
    }

    /// Whether an access writes whole cache lines that nothing in the loop reads.
    pub(super) fn can_stream(&self, node: usize, store: Value<'c>) -> bool {
        let Some(Access::Run(run)) = self
            .accesses
            .get(&store)
            .filter(|_| store.is(Opcode::Store))
        else {
            return false;
        };
        let (origin, parameters) = (
            address::origin(store.operand(1)),
            self.function.parameters(),
        );
        self.request.isa.stream_fence.is_some()
            && self
                .request
                .write_only
                .iter()
                .any(|&position| parameters[position] == origin)
            && (run.members.len(), run.is_reversed) == (run.fields as usize, false)
            && !self.is_masked(node)
            && self
                .stride(store.operand(1))
                .is_some_and(|stride| (stride * i64::from(self.layout.width())) % 64 == 0)
    }

    /// The stores that may bypass the cache: the address of each one's first field, and its stride.
    pub fn streams(&self) -> Vec<(Value<'c>, u64)> {
        let stores = self
            .graph
            .instructions()
            .filter(|&(node, one)| self.can_stream(node, one));
        let describe = |(_, store)| match &self.accesses[&store] {
            Access::Run(run) => Some((
                run.members[0].1.operand(1),
                self.stride(run.members[0].1.operand(1))? as u64,
            )),
            _ => None,
        };
        stores.filter_map(describe).collect()
    }
}

/// Distinct locals and `noalias` parameters cannot.
pub fn may_overlap<'c>(first: Value<'c>, second: Value<'c>) -> bool {
    let is_distinct = |origin: Value<'c>| {
        origin.is(Opcode::Alloca)
            || origin
                .users()
                .first()
                .filter(|_| origin.kind() == outrigger_llvm::Kind::Parameter)
                .is_some_and(|user| {
                    let function = user.block().function();
                    let position = function
                        .parameters()
                        .iter()
                        .position(|&parameter| parameter == origin);
                    position.is_some_and(|position| {
                        function.has_attribute(On::Parameter(position), "noalias")
                    })
                })
    };
    let (first, second) = (address::origin(first), address::origin(second));
    first == second || !is_distinct(first) || !is_distinct(second)
}
