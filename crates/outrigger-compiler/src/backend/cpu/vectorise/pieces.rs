//! Joins scattered accesses that lie side by side in each lane's own record or row. One access for each lane and a
//! transposition in registers then do the work of several gathers.

use std::collections::HashMap;

use outrigger_llvm::{Opcode, Value};

use super::access::{Access, may_overlap};
use super::private::{accessed_type, is_plain_access};
use super::{Plan, calls};
use crate::analysis::sum::Sum;

/// Every instruction set shuffles quickly within so many bytes.
pub const PIECE_BYTES: u64 = 16;

/// Some words that each lane loads or stores at once.
#[derive(Clone)]
pub struct Piece<'c> {
    /// That of its first word, in terms of what is at hand where the piece is accessed.
    pub address: Sum<'c>,
    /// 4 or 8.
    pub word_bytes: u64,
    pub words: u64,
    /// The accesses, each with its distance in bytes. None lies across two words. Stores cover all of it once.
    pub members: Vec<(u64, Value<'c>)>,
}

struct Neighbours<'c> {
    address: Sum<'c>,
    is_store: bool,
    word_bytes: u64,
    /// In the program's order, each with the constant of its address and its size.
    members: Vec<(i64, u64, Value<'c>)>,
}

impl<'c> Plan<'_, 'c> {
    pub(super) fn join_pieces(&self, accesses: &mut HashMap<Value<'c>, Access<'c>>) {
        for node in &self.graph.nodes {
            let (mut open, mut closed): (Vec<Neighbours>, Vec<Neighbours>) = Default::default();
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
                let (is_store, address) = (
                    instruction.is(Opcode::Store),
                    Sum::of_access(self.module, instruction),
                );
                let ty = accessed_type(instruction);
                let size = self.module.access_size_of(ty);
                let can_join = matches!(accesses.get(&instruction), Some(Access::Scattered))
                    && self.private.array_of(pointer).is_none()
                    && [1, 2, 4, 8].contains(&size)
                    && ty
                        .integer_bits()
                        .is_none_or(|bits| u64::from(bits) == 8 * size);
                let is_apart = |&(other, length, _): &(i64, u64, _)| {
                    let distance = other.wrapping_sub(address.constant);
                    distance >= size as i64 || distance <= -(length as i64)
                };
                // Loads move up to the first of their piece, and stores down to the last.
                let is_in_the_way = |group: &Neighbours<'c>| {
                    let theirs = group.members[0].2.accessed_address().expect("an access");
                    let is_known_apart = group.is_store
                        && group.address.is_beside(&address)
                        && group.members.iter().all(is_apart);
                    (is_store || group.is_store) && may_overlap(theirs, pointer) && !is_known_apart
                };
                closed.extend(open.extract_if(.., |group| is_in_the_way(group)));
                let (member, word_bytes) = ((address.constant, size, instruction), size.max(4));
                let fits = |group: &&mut Neighbours<'c>| {
                    (group.is_store, group.word_bytes) == (is_store, word_bytes)
                        && group.address.is_beside(&address)
                };
                match open.iter_mut().find(fits) {
                    _ if !can_join => {}
                    Some(group) => group.members.push(member),
                    None => open.push(Neighbours {
                        address,
                        is_store,
                        word_bytes,
                        members: vec![member],
                    }),
                }
            }
            for group in closed.into_iter().chain(open) {
                group.cut(accesses);
            }
        }
    }
}

impl<'c> Neighbours<'c> {
    fn cut(mut self, accesses: &mut HashMap<Value<'c>, Access<'c>>) {
        while let Some(first) = self.members.iter().map(|member| member.0).min() {
            let end = |member: &(i64, u64, _)| member.0.abs_diff(first).saturating_add(member.1);
            let ends = self
                .members
                .iter()
                .map(end)
                .filter(|&end| end <= PIECE_BYTES);
            // Only what lies between two accesses is sure to be memory.
            let words = ends.max().unwrap_or(0) / self.word_bytes;
            let is_inside = |member: &(i64, u64, _)| {
                end(member) <= words * self.word_bytes
                    && member.0.abs_diff(first).is_multiple_of(member.1)
            };
            let inside = Vec::from_iter(self.members.iter().copied().filter(is_inside));
            let is_whole =
                inside.iter().map(|member| member.1).sum::<u64>() == words * self.word_bytes;
            if inside.len() < 2 || (self.is_store && !is_whole) {
                self.members.retain(|member| member.0 != first);
                continue;
            }
            self.members.retain(|member| !is_inside(member));
            let leader = inside[if self.is_store { inside.len() - 1 } else { 0 }].2;
            accesses.extend(inside.iter().map(|member| (member.2, Access::Member)));
            let piece = Piece {
                address: Sum {
                    constant: first,
                    ..self.address.clone()
                },
                word_bytes: self.word_bytes,
                words,
                members: Vec::from_iter(
                    inside
                        .iter()
                        .map(|member| (member.0.abs_diff(first), member.2)),
                ),
            };
            accesses.insert(leader, Access::Piece(piece));
        }
    }
}
