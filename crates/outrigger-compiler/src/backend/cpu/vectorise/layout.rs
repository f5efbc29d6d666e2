//! Chooses how many items a gang has. Several registers for each value keep the pipelines full while one waits, and
//! several rows share the loads that they have in common.

use std::collections::{HashMap, HashSet};

use outrigger_llvm::{Opcode, TypeKind, Value};

use super::access::Access;
use super::private::accessed_type;
use super::{Obstacle, Plan, Size};
use crate::analysis::address;
use crate::analysis::sum::Sum;

/// The most instructions of a gang, beyond which more parts only crowd the instruction cache.
const MOST_INSTRUCTIONS: u32 = 1600;
/// The most bytes of locals. Most threads have room for that, and so need no other [stack](super::super::stack).
const MOST_STACK: u64 = 256 << 10;
/// The most items of a row. Guesses rely on it.
const WIDEST: u32 = 128;

/// A gang is `rows` by `columns` *parts*, each of which is `lanes` neighbouring items of one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub lanes: u32,
    pub columns: u32,
    pub rows: u32,
    /// Whether all rows read the same cache lines, so that the next gang should be the one below.
    pub shares_columns: bool,
}

impl Layout {
    pub(super) const ONE: Layout = Layout {
        lanes: 1,
        columns: 1,
        rows: 1,
        shares_columns: false,
    };

    /// The items of a row.
    pub fn width(self) -> u32 {
        self.lanes * self.columns
    }

    pub fn parts(self) -> u32 {
        self.columns * self.rows
    }
}

impl<'c> Plan<'_, 'c> {
    /// Needs the shapes for a single row.
    pub(super) fn choose_layout(&mut self) -> Result<(), Obstacle> {
        let lanes = self.request.isa.register_bits / self.lane_bits();
        let room = MOST_STACK / (self.private.bytes * u64::from(lanes)).max(1);
        if room == 0 {
            return Err(format!(
                "each item has {} bytes of locals",
                self.private.bytes
            ));
        }
        self.layout.lanes = lanes;
        self.gain = self.check_gain()?;
        let size = self.size_of_part();
        if size > self.request.most_instructions {
            return Err("its vector code would be too large".into());
        }
        let Size::Whole { rows: most_rows } = self.request.size else {
            return Ok(());
        };

        let most = if self.walks_rows() {
            1
        } else {
            (MOST_INSTRUCTIONS / size).min(room as u32)
        };
        let fit = |parts: u32| 1 << parts.min(most).max(1).ilog2();
        let (registers, pressure) = (self.request.isa.registers, self.loop_pressure());
        let parts = fit(pressure.map_or(4, |pressure| registers * 7 / 8 / pressure.max(1)));
        let flat = Layout {
            columns: parts.min(4).min(WIDEST / lanes),
            ..self.layout
        };
        if most_rows > 1 && self.reads_columns() {
            self.layout = Layout {
                columns: 1,
                shares_columns: true,
                ..flat
            };
            return Ok(());
        }
        if most_rows > 1 && parts > 1 {
            let rows = parts.min(most_rows);
            let tall = Layout {
                rows,
                columns: (parts / rows).min(flat.columns),
                ..flat
            };
            let scattered = self.scattered_accesses();
            self.analyse(tall);
            self.layout.shares_columns = self.shares_columns();
            let keeps_taps = self.request.isa.can_keep_taps() && self.is_stencil();
            if self.scattered_accesses() == scattered
                && (self.layout.shares_columns || keeps_taps || self.has_divergent_loop())
            {
                return Ok(());
            }
            self.analyse(flat);
        }
        self.layout = flat;
        Ok(())
    }

    /// Lanes are 32 bits wide, unless all that varies is narrower or all is wider.
    fn lane_bits(&self) -> u32 {
        let types = self
            .graph
            .instructions()
            .filter(|&(_, one)| self.stride(one).is_none())
            .map(|(_, one)| accessed_type(one));
        let sizes: Vec<_> = types
            .filter_map(|ty| match ty.kind() {
                TypeKind::Integer(bits @ 8..) | TypeKind::Float(bits) => {
                    Some(bits.next_power_of_two())
                }
                TypeKind::Pointer(_) => Some(64),
                _ => None,
            })
            .collect();
        match (sizes.iter().min(), sizes.iter().max()) {
            (Some(64..), _) => 64,
            (_, Some(&widest)) => widest.min(32),
            _ => 32,
        }
    }

    /// How many registers one part keeps from round to round, in the most demanding of the deepest loops.
    fn loop_pressure(&self) -> Option<u32> {
        let deepest = self
            .graph
            .instructions()
            .map(|(node, _)| self.graph.depth(node))
            .max()?;
        let mut kept: HashMap<usize, HashSet<Value>> = HashMap::new();
        for (node, instruction) in self
            .graph
            .instructions()
            .filter(|one| self.graph.depth(one.0) == deepest)
        {
            let header = self.graph.nodes[node].header?;
            let is_outside = |value: &Value<'c>| {
                let position = self.shapes.contains_key(value).then(|| {
                    value
                        .opcode()
                        .and_then(|_| self.graph.position(value.block()))
                });
                position.flatten().is_some_and(|position| position < header)
            };
            let values = kept.entry(header).or_default();
            match instruction.is(Opcode::Phi) {
                true => values.extend((node == header).then_some(instruction)),
                false => values.extend(instruction.operands().into_iter().filter(is_outside)),
            }
        }
        let registers = |value: &Value<'c>| {
            let bits = self.module.size_of(value.ty()) as u32 * 8 * self.layout.lanes;
            if self.stride(*value).is_some() {
                0
            } else {
                bits.div_ceil(self.request.isa.register_bits)
            }
        };
        // Lanes that leave early keep a result, and without mask registers two masks.
        let for_leaving = |header: usize| match (
            self.is_divergent(header),
            self.request.isa.has_mask_registers,
        ) {
            (false, _) => 0,
            (true, true) => 1,
            (true, false) => 2,
        };
        kept.iter()
            .map(|(&header, values)| {
                values.iter().map(registers).sum::<u32>() + for_leaving(header)
            })
            .max()
    }

    /// Whether a loop's lanes may leave it in different rounds.
    pub(super) fn is_divergent(&self, header: usize) -> bool {
        self.route.waiting[header] != self.route.waiting[header - 1]
    }

    /// Neighbours tend to leave a loop together, and a square holds closer neighbours than a row.
    fn has_divergent_loop(&self) -> bool {
        (0..self.graph.nodes.len())
            .any(|node| self.graph.is_header(node) && self.is_divergent(node))
    }

    pub fn scattered_accesses(&self) -> usize {
        self.accesses
            .values()
            .map(|access| match access {
                Access::Scattered => 1,
                Access::Piece(piece) => piece.members.len(),
                _ => 0,
            })
            .sum()
    }

    pub(super) fn has_loop(&self) -> bool {
        (0..self.graph.nodes.len()).any(|node| self.graph.is_header(node))
    }

    /// Whether a loop takes pieces of rows. Each further row is one more stream for the caches to follow.
    fn walks_rows(&self) -> bool {
        let is_piece = |one| matches!(self.accesses.get(&one), Some(Access::Piece(_)));
        self.graph
            .instructions()
            .any(|(node, one)| self.graph.depth(node) != 0 && is_piece(one))
    }

    fn runs(&self) -> impl Iterator<Item = (usize, Value<'c>)> {
        self.graph.instructions().filter(|(_, one)| {
            one.is(Opcode::Load) && matches!(self.accesses.get(one), Some(Access::Run(_)))
        })
    }

    /// Whether each lane has a cache line of its own, in which the item below goes on, as in a transposition.
    fn reads_columns(&self) -> bool {
        let goes_down = |load: Value<'c>| {
            let terms = Sum::of(self.module, &[(load.operand(0), 1)], |_| true).terms;
            terms
                .iter()
                .any(|&(value, factor)| value == self.index(1) && factor.unsigned_abs() <= 16)
        };
        let mut scattered = self
            .accesses
            .iter()
            .filter(|access| matches!(access.1, Access::Scattered | Access::Piece(_)));
        scattered.any(|(&access, _)| access.is(Opcode::Load) && goes_down(access))
    }

    fn shares_columns(&self) -> bool {
        self.runs()
            .any(|(node, load)| self.graph.depth(node) != 0 && !self.shape(load).by_row)
    }

    /// Whether it reads one array so often that the rows must overlap.
    fn is_stencil(&self) -> bool {
        let mut counts: HashMap<Value, u32> = HashMap::new();
        for (_, load) in self.runs().filter(|&(node, _)| self.graph.depth(node) == 0) {
            *counts.entry(address::origin(load.operand(0))).or_default() += 1;
        }
        counts.into_values().any(|count| count >= 9)
    }
}
