//! Guesses the shapes of values that are linear only piece by piece, such as `i % width`, a clamp or a wider copy of
//! an index. Most gangs lie within one piece. Each tests that it does, on scalars, and gives up otherwise.

use outrigger_llvm::{Opcode, Predicate, Value};

use super::graph::Edge;
use super::shape::width;
use super::{Plan, Size, calls};

/// A larger stride is a hash's rather than an index's.
const LARGEST_STRIDE: u64 = 1 << 10;
/// With a shorter period, too many gangs would straddle two.
const SHORTEST_PERIOD: u64 = 256;

#[derive(Clone, Copy)]
pub struct Guess {
    pub stride: i64,
    /// The operand that is linear. No other differs within a row.
    pub moving: usize,
    pub test: Test,
}

/// What shows that a guess holds for a row.
#[derive(Clone, Copy)]
pub enum Test {
    /// The moving operand does not wrap, and the result moves as guessed from the first item to the last. That is
    /// enough, since the operation can only fall behind its guess, never catch up.
    Ends { signed: bool },
    /// The result has room for the whole row between 0 and the period, a power of two at which it starts again.
    Within { period: u64 },
    /// The moving operand never meets the other.
    Apart,
    /// The condition of a `select` chooses the moving operand.
    Chosen,
}

impl<'c> Plan<'_, 'c> {
    pub(super) fn guess(&self, node: usize, instruction: Value<'c>) -> Option<Guess> {
        // A partial gang runs what others gave up on, so it only guesses that an index does not wrap.
        let is_allowed = self.request.size != Size::Partial || is_extension(instruction);
        if !is_allowed || !self.graph.is_harmless(instruction) {
            return None;
        }
        let strides: Vec<_> = instruction
            .operands()
            .into_iter()
            .map(|operand| self.stride(operand))
            .collect::<Option<_>>()?;
        let moving = strides.iter().position(|&stride| stride != 0)?;
        let (stride, bits) = (strides[moving], width(instruction.operand(moving).ty())?);
        if bits < 32 || strides[moving + 1..].iter().any(|&stride| stride != 0) {
            return None;
        }
        let ends = |stride, signed| {
            Some(Guess {
                stride,
                moving,
                test: Test::Ends { signed },
            })
        };
        let (opcode, constant) = (
            instruction.opcode()?,
            instruction
                .operands()
                .get(1)
                .and_then(|one| one.as_unsigned()),
        );
        let is_long =
            |period: u64| moving == 0 && period / stride.unsigned_abs() >= SHORTEST_PERIOD;
        // Idle items may hold what a signed division traps on.
        let can_divide = constant.map_or(moving == 0 && stride == 1, is_long)
            && (matches!(opcode, Opcode::UDiv | Opcode::URem) || !self.is_masked(node));
        match opcode {
            Opcode::LShr | Opcode::AShr if u64::from(stride.trailing_zeros()) >= constant? => {
                ends(stride >> constant?, opcode == Opcode::AShr)
                    .filter(|_| stride.unsigned_abs() >> (bits - 10) == 0)
            }
            _ if stride.unsigned_abs() > LARGEST_STRIDE => None,
            Opcode::LShr | Opcode::AShr if is_long(1u64.checked_shl(constant? as u32)?) => {
                ends(0, opcode == Opcode::AShr)
            }
            Opcode::ZExt | Opcode::SExt if width(instruction.ty()).is_some() => {
                ends(stride, opcode == Opcode::SExt)
            }
            Opcode::UDiv | Opcode::SDiv if can_divide => ends(0, opcode == Opcode::SDiv),
            Opcode::URem | Opcode::SRem if can_divide => ends(stride, opcode == Opcode::SRem),
            Opcode::And => {
                // Low bits that the stride never touches may be cleared as well.
                let period = (constant? | ((1 << stride.trailing_zeros()) - 1)).checked_add(1)?;
                let test = Test::Within { period };
                (period.is_power_of_two() && is_long(period)).then_some(Guess {
                    stride,
                    moving,
                    test,
                })
            }
            Opcode::Select
                if instruction.operand(0).is(Opcode::ICmp)
                    && self.is_guessed(instruction.operand(0)) =>
            {
                Some(Guess {
                    stride,
                    moving,
                    test: Test::Chosen,
                })
            }
            Opcode::ICmp if self.graph.depth(node) == 0 || self.guards_an_edge(instruction) => {
                match instruction.predicate()? {
                    Predicate::Eq | Predicate::Ne => Some(Guess {
                        stride: 0,
                        moving,
                        test: Test::Apart,
                    }),
                    predicate => ends(0, predicate as i32 >= Predicate::Sgt as i32),
                }
            }
            Opcode::Call => match calls::lanewise(instruction)?.name {
                // What is left of a length is limited until the last items.
                name @ ("umin" | "smin") if stride < 0 => ends(0, name == "smin"),
                name @ ("umin" | "umax" | "smin" | "smax") => ends(stride, name.starts_with('s')),
                "usub.sat" if moving == 0 => ends(stride, false),
                _ => None,
            },
            _ => None,
        }
    }

    /// Whether an instruction has a stride only by a guess.
    pub(super) fn is_guessed(&self, instruction: Value<'c>) -> bool {
        self.stride(instruction).is_some()
            && !instruction.is(Opcode::Phi)
            && instruction
                .operands()
                .into_iter()
                .any(|operand| self.stride(operand) != Some(0))
            && self.sure_stride(instruction).is_none()
    }

    /// In a loop, a comparison with the loop's variable splits every gang at some round, as `j < i` does. Bounds checks
    /// and clamps do not.
    fn guards_an_edge(&self, comparison: Value<'c>) -> bool {
        comparison
            .users()
            .into_iter()
            .all(|user| match user.opcode() {
                Some(Opcode::Branch) => self
                    .graph
                    .position(user.block())
                    .is_some_and(|node| self.graph.nodes[node].edges.contains(&Edge::Redo)),
                Some(Opcode::Select) => width(user.ty()).is_some_and(|bits| bits >= 32),
                _ => false,
            })
    }
}

/// Whether it widens an index, in one of the forms that LLVM gives that.
fn is_extension(instruction: Value) -> bool {
    let constant = |value: Value| value.operand(1).as_unsigned();
    match instruction.opcode() {
        Some(Opcode::ZExt | Opcode::SExt) => true,
        Some(Opcode::And) => constant(instruction).is_some_and(|mask| mask.count_ones() >= 31),
        Some(Opcode::AShr) => constant(instruction) == Some(32),
        _ => false,
    }
}
