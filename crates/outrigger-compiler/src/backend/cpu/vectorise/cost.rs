//! Estimates whether a gang beats one item at a time. The unit is one simple instruction.

use outrigger_llvm::{FastMath, Opcode, TypeKind, Value};

use super::access::Access;
use super::graph::Kind;
use super::private::accessed_type;
use super::{Obstacle, Plan, calls};
use crate::analysis::flow::postorder;

/// How many rounds a loop is taken to have.
const ROUNDS: f32 = 8.0;
/// How many times as long a regrouped sum along an item's own row is taken to be. The two codes give it different bits, so
/// no trial can correct the estimate, and a row whose length is no constant is seldom short.
const ROW_FACTOR: f32 = 8.0;
/// How often a single item is taken to run a block that a gang runs under a mask.
const SHARE_OF_LANES: f32 = 0.7;
/// How much of that is left in each further loop that lanes leave at different times, as in a walk through a tree.
const SHARE_PER_LOOP: f32 = 0.4;

/// A gang that gains this much for each lane needs no trial.
const SURE_GAIN: f32 = 0.45;

/// The cost of one lane of a gather instruction.
const NATIVE_GATHER: f32 = 2.0;
/// How many rounds of a plain loop LLVM is taken to run at once, by vectorising it within one item.
const ROUNDS_AT_ONCE: f32 = 4.0;

/// How a gang runs an instruction.
#[derive(Clone, Copy, PartialEq)]
enum Way {
    Scalar,
    Vector,
    Gather,
    LaneByLane,
}

impl<'c> Plan<'_, 'c> {
    /// Gives how many times as fast as single items the gang should be.
    pub(super) fn check_gain(&self) -> Result<f32, Obstacle> {
        let plain: Vec<_> = (0..self.graph.nodes.len())
            .map(|node| self.is_plain_loop(node))
            .collect();
        let alone = |(node, one): (usize, Value<'c>)| {
            let share = if self.route.waiting[node].is_empty() {
                1.0
            } else {
                SHARE_OF_LANES * SHARE_PER_LOOP.powi((self.uneven_loops(node) - 1).max(0))
            };
            self.rounds(node) * share * scalar_cost(one)
                / if plain[node] { ROUNDS_AT_ONCE } else { 1.0 }
        };
        let (own, single) = (
            self.cost_per_item(),
            self.graph.instructions().map(alone).sum::<f32>(),
        );
        if own * self.request.least_gain <= single {
            return Ok(single / own);
        }
        let spent = |way: Way| {
            self.costs()
                .filter(|cost| cost.0 == way)
                .map(|cost| cost.1)
                .sum::<f32>()
        };
        Err(match (
            spent(Way::Gather),
            spent(Way::LaneByLane),
            spent(Way::Vector),
        ) {
            (gather, serial, vector) if gather >= serial.max(vector) => {
                "neighbouring items mostly touch memory that lies far apart"
            }
            (_, serial, vector) if serial >= vector => "most of its work has no vector instruction",
            _ => "too few items fit in a register",
        }
        .into())
    }

    /// Whether the estimate rests on what only a run can tell: how memory answers, and how many rounds loops have.
    pub fn is_gain_in_doubt(&self) -> bool {
        let has = |way: Way| self.costs().any(|cost| cost.0 == way);
        let is_large = self.gain >= SURE_GAIN * self.layout.lanes.min(8) as f32;
        self.gain < 1.25
            || has(Way::Gather)
            || (!is_large && (self.has_loop() || has(Way::LaneByLane)))
    }

    /// How many of the loops around a node the lanes may leave in different rounds.
    fn uneven_loops(&self, node: usize) -> i32 {
        let nodes = &self.graph.nodes;
        let headers = std::iter::successors(nodes[node].header, |header| nodes[header - 1].header);
        headers.filter(|&header| self.is_divergent(header)).count() as i32
    }

    /// Whether a node is a whole loop that walks along memory of the item's own, as over a row, and keeps no float from
    /// round to round that may not be regrouped.
    fn is_plain_loop(&self, node: usize) -> bool {
        let own = &self.graph.nodes[node];
        let is_rigid = |phi: Value| {
            let is_regrouped = |user: &Value| {
                user.fast_math()
                    .is_some_and(|flags| flags.allows(FastMath::SAFE))
            };
            matches!(phi.ty().kind(), TypeKind::Float(_)) && !phi.users().iter().any(is_regrouped)
        };
        let is_walk = |access: Value<'c>| {
            let inputs = |value: Value<'c>| {
                if own.instructions.contains(&value) {
                    value.operands()
                } else {
                    Vec::new()
                }
            };
            let is_step = |value: Value<'c>| {
                !own.instructions.contains(&value)
                    || matches!(
                        value.opcode(),
                        Some(Opcode::Phi | Opcode::Add | Opcode::GetElementPtr)
                    )
            };
            access
                .accessed_address()
                .is_some_and(|address| postorder(address, inputs).into_iter().all(is_step))
        };
        let is_scattered = |one: &&Value<'c>| {
            matches!(
                self.accesses.get(one),
                Some(Access::Scattered | Access::Piece(_))
            )
        };
        self.graph.is_header(node)
            && self.graph.nodes[node + 1].kind == Kind::Repeat
            && own.edges.len() == 2
            && !own
                .instructions
                .iter()
                .any(|&one| (one.is(Opcode::Phi) && is_rigid(one)) || calls::is_serial(one))
            && own
                .instructions
                .iter()
                .filter(is_scattered)
                .any(|&one| is_walk(one))
    }

    /// About how many machine instructions one part takes.
    pub(super) fn size_of_part(&self) -> u32 {
        let size =
            |(node, instruction): (usize, Value<'c>)| match self.cost_of_part(node, instruction) {
                _ if calls::is_serial(instruction) || calls::is_pure(instruction) => 40,
                (_, cost) if matches!(self.accesses.get(&instruction), Some(Access::Piece(_))) => {
                    cost as u32
                }
                (Way::Gather, cost) if cost <= NATIVE_GATHER * self.layout.lanes as f32 => 6,
                (Way::Gather | Way::LaneByLane, _) => 3 * self.layout.lanes,
                (Way::Vector, cost) if instruction.accessed_address().is_some() => cost as u32,
                _ => 1,
            };
        self.graph.instructions().map(size).sum()
    }

    fn cost_per_item(&self) -> f32 {
        self.costs().map(|cost| cost.1).sum::<f32>()
            / (self.layout.lanes * self.layout.parts()) as f32
    }

    fn rounds(&self, node: usize) -> f32 {
        let is_float = |phi: &Value| matches!(phi.ty().kind(), TypeKind::Float(_));
        let instructions = self.graph.nodes[node].instructions.iter();
        let mut phis = instructions.take_while(|one| one.is(Opcode::Phi));
        let is_row_sum = phis.any(is_float) && self.is_plain_loop(node);
        ROUNDS.powi(self.graph.depth(node).min(3) as i32)
            * if is_row_sum { ROW_FACTOR } else { 1.0 }
    }

    fn costs(&self) -> impl Iterator<Item = (Way, f32)> {
        self.graph.instructions().map(|(node, instruction)| {
            let (way, each) = self.cost_of_part(node, instruction);
            let rows = if self.shape(instruction).by_row {
                self.layout.rows
            } else {
                1
            };
            let columns = if way == Way::Scalar {
                1
            } else {
                self.layout.columns
            };
            (way, self.rounds(node) * each * (rows * columns) as f32)
        })
    }

    fn cost_of_part(&self, node: usize, instruction: Value<'c>) -> (Way, f32) {
        let (isa, lanes, alone) = (
            self.request.isa,
            self.layout.lanes as f32,
            scalar_cost(instruction),
        );
        if self.route.diverges[node] && instruction.next().is_none() {
            return (Way::Vector, 2.0 * self.graph.targets(node).len() as f32);
        } else if self.stride(instruction).is_some() {
            return (Way::Scalar, alone);
        }
        let types = instruction
            .operands()
            .into_iter()
            .map(Value::ty)
            .chain([instruction.ty()]);
        let bits_of = |kind| match kind {
            TypeKind::Integer(bits) | TypeKind::Float(bits) => bits,
            TypeKind::Pointer(_) if !instruction.is(Opcode::Call) => 64,
            _ => 0,
        };
        let bits = match instruction.accessed_address() {
            Some(_) => bits_of(accessed_type(instruction).kind()),
            None => types.map(|ty| bits_of(ty.kind())).max().unwrap_or(0),
        };
        let registers = (bits * self.layout.lanes)
            .div_ceil(isa.register_bits)
            .max(1) as f32;
        let in_turn = (Way::LaneByLane, lanes * (alone + 3.0));
        let is_load = instruction.is(Opcode::Load);
        match (self.accesses.get(&instruction), instruction.opcode()) {
            (Some(Access::Interleaved), _) => (Way::Vector, registers),
            (Some(Access::Piece(piece)), _) => {
                let per_lane = if self.is_masked(node) { 3.0 } else { 1.5 };
                (
                    Way::Gather,
                    per_lane * lanes + 2.0 * piece.members.len() as f32,
                )
            }
            (Some(Access::Member), _) => (Way::Vector, 0.0),
            (Some(Access::Run(run)), _) => (
                Way::Vector,
                registers * (run.fields + (run.fields - 1) * run.members.len() as u32) as f32,
            ),
            (Some(Access::Scattered), _) => {
                let is_native = bits >= 32
                    && if is_load {
                        isa.has_gather
                    } else {
                        isa.has_scatter
                    };
                (
                    Way::Gather,
                    lanes
                        * if is_native && is_load {
                            NATIVE_GATHER
                        } else {
                            4.0
                        },
                )
            }
            (_, Some(Opcode::Call)) => match calls::lanewise(instruction) {
                Some(intrinsic)
                    if bits <= 32 || (bits == 64 && !intrinsic.name.contains("mul.with")) =>
                {
                    (Way::Vector, registers * alone)
                }
                _ => in_turn,
            },
            _ if bits > 64 || calls::is_serial(instruction) => in_turn,
            (_, Some(Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem)) if bits > 32 => {
                in_turn
            }
            (
                _,
                Some(
                    Opcode::UiToFp | Opcode::SiToFp | Opcode::FpToUi | Opcode::FpToSi | Opcode::Mul,
                ),
            ) if bits > 32 && !isa.has_mask_registers => (Way::Vector, registers * 4.0),
            (_, Some(Opcode::Phi)) => (Way::Vector, registers),
            _ => (Way::Vector, registers * alone.max(0.5)),
        }
    }
}

fn scalar_cost(instruction: Value) -> f32 {
    match instruction.opcode() {
        Some(
            Opcode::Phi
            | Opcode::GetElementPtr
            | Opcode::Alloca
            | Opcode::Trunc
            | Opcode::ZExt
            | Opcode::Freeze
            | Opcode::ExtractValue,
        ) => 0.0,
        Some(Opcode::FDiv | Opcode::UDiv | Opcode::URem | Opcode::SDiv | Opcode::SRem) => 8.0,
        Some(Opcode::AtomicUpdate | Opcode::CompareExchange) => 20.0,
        Some(Opcode::Call) => match calls::lanewise(instruction) {
            Some(intrinsic) if intrinsic.name == "sqrt" => 8.0,
            Some(_) => 1.0,
            None => 50.0,
        },
        _ => 1.0,
    }
}
