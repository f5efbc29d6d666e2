//! Proofs that are finished at launch.
//!
//! The compiler writes a kernel's indices and conditions down as [`Formulas`] over its parameters and the index
//! space, and compiles a variant in which some conditions are taken for granted. The runtime evaluates the formulas
//! on intervals, and runs that variant only on tiles where its [`Guard`] is proved. A failed proof costs speed and
//! nothing else: the tile runs a variant that still has the checks.

mod difference;
mod interval;
mod partition;

use serde::{Deserialize, Serialize};

pub use interval::Interval;
pub use partition::partition;

use crate::kernel::Tile;

crate::id! {
    /// One of the [`Formulas`].
    FormulaId
}

/// Integer formulas, each of which refers only to earlier ones.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Formulas(pub Vec<Formula>);

/// An integer of 1 to 64 bits, with wrapping arithmetic.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Formula {
    /// Its width.
    pub bits: u32,
    /// How it comes about.
    pub term: Term,
}

/// How a [`Formula`] comes about.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Term {
    Constant(u64),
    /// The kernel's parameter with this number.
    Parameter(usize),
    /// The item's index on this axis.
    Index(usize),
    /// Any value, such as one read from memory.
    Unknown,
    /// Another formula, truncated or extended.
    Convert(Sign, FormulaId),
    Binary(Operator, Sign, FormulaId, FormulaId),
    /// Whether the sum, difference or product does not fit.
    Overflows(Operator, Sign, FormulaId, FormulaId),
    Equal(FormulaId, FormulaId),
    Less(Sign, FormulaId, FormulaId),
    Select(FormulaId, FormulaId, FormulaId),
    Counter(Counter),
}

/// How bits are read as a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Sign {
    Unsigned,
    Signed,
}

/// An operation on two integers of one width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Min,
    Max,
    SaturatingAdd,
    SaturatingSubtract,
}

/// The variable of a loop inside the kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Counter {
    /// Its first value.
    pub start: FormulaId,
    /// What each round adds.
    pub step: FormulaId,
    /// What it is compared with.
    pub limit: FormulaId,
    /// How it is compared.
    pub sign: Sign,
    /// What must hold for the loop to go round again.
    pub test: Test,
    /// Whether the test sees the value after the step.
    pub after_step: bool,
}

/// How a [`Counter`] must relate to its limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Test {
    /// `<`.
    Below,
    /// `<=`.
    AtMost,
    /// `!=`, with a limit that the loop does not change.
    Differs,
}

/// One-bit formulas, and the value that each must have.
pub type Guard = Vec<(FormulaId, bool)>;

impl Formulas {
    /// The values that each formula can take on a tile that is not empty.
    pub fn evaluate(&self, arguments: &[u64], tile: &Tile) -> Vec<Interval> {
        let mut values: Vec<Interval> = Vec::with_capacity(self.0.len());
        for &Formula { bits, ref term } in &self.0 {
            let of = |id: FormulaId| values[id.index()];
            values.push(match *term {
                Term::Constant(value) => Interval::exactly(bits, value),
                Term::Parameter(index) => Interval::exactly(bits, arguments[index]),
                Term::Index(axis) => Interval::new(
                    bits,
                    tile.start[axis].into(),
                    i128::from(tile.end[axis]) - 1,
                ),
                Term::Unknown => Interval::any(bits),
                Term::Convert(sign, value) => of(value).convert(sign, bits),
                Term::Binary(operator, sign, left, right) => {
                    of(left).apply(operator, sign, of(right))
                }
                Term::Overflows(operator, sign, left, right) => {
                    of(left).overflows(operator, sign, of(right))
                }
                Term::Equal(left, right) => of(left).equals(of(right)),
                Term::Less(sign, left, right) => self.is_less(&values, sign, [left, right]),
                Term::Select(condition, then, otherwise) => {
                    of(condition).select(of(then), of(otherwise))
                }
                Term::Counter(ref counter) => Interval::count(
                    counter,
                    of(counter.start),
                    of(counter.step),
                    of(counter.limit),
                ),
            });
        }
        values
    }

    /// The last of the guards that is proved for a tile. The first must be empty.
    pub fn best_variant(&self, guards: &[Guard], arguments: &[u64], tile: &Tile) -> usize {
        let values = self.evaluate(arguments, tile);
        let holds = |guard: &Guard| {
            guard
                .iter()
                .all(|&(id, wanted)| values[id.index()].truth() == Some(wanted))
        };
        guards.iter().rposition(holds).unwrap_or(0)
    }
}
