//! The syntax tree. It borrows its names from the text.

use super::Position;
use super::types::{Class, Space, Type};
use crate::float::{Format, Rounding};

#[derive(Default)]
pub struct Module<'a> {
    pub version: (u32, u32),
    /// The number in `.target sm_NN`.
    pub target: u32,
    /// The target says `debug`, as it does for unoptimised code.
    pub debug: bool,
    pub files: Vec<(u32, &'a str)>,
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
    /// Each `.alias`: the new name, then the function it stands for.
    pub aliases: Vec<(Position, &'a str, &'a str)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Linkage {
    /// Other modules of a link cannot name it.
    #[default]
    Internal,
    Visible,
    External,
    Weak,
}

#[derive(Clone)]
pub struct Variable<'a> {
    pub at: Position,
    pub name: &'a str,
    pub linkage: Linkage,
    pub space: Space,
    pub ty: Type,
    /// Elements in `.v2` or `.v4`, else 1.
    pub vector: u8,
    pub align: u64,
    pub size: u64,
    /// The `N` of `%r<N>`. Only registers keep it: any other range is read as that many variables.
    pub range: Option<u64>,
    pub managed: bool,
    /// A texture, sampler or surface reference.
    pub opaque: bool,
    /// The initial values, each with its offset in bytes.
    pub initial: Vec<(u64, Initial<'a>)>,
}

#[derive(Clone, Copy)]
pub enum Initial<'a> {
    Value(Constant),
    Address {
        name: &'a str,
        generic: bool,
        offset: i64,
        /// Selects the bits to keep, as in `0xFF00(name)`.
        mask: u64,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Constant {
    Signed(i64),
    Unsigned(u64),
    /// The exact bits of a `0f` literal.
    Single(u32),
    Double(f64),
}

impl Constant {
    pub fn integer(self) -> Option<u64> {
        match self {
            Self::Signed(value) => Some(value as u64),
            Self::Unsigned(value) => Some(value),
            Self::Single(_) | Self::Double(_) => None,
        }
    }

    pub fn float(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Single(bits) => f32::from_bits(bits).into(),
            Self::Double(value) => value,
        }
    }

    /// The constant's bits as an operand of type `ty`, if it can be one.
    pub fn bits(self, ty: Type) -> Option<u64> {
        match (self, ty.class, ty.total_bits()) {
            (_, Class::Predicate, _) => self.integer().map(|value| u64::from(value != 0)),
            (Self::Single(bits), Class::Bits | Class::Float(_), 32) => Some(bits.into()),
            (Self::Double(value), Class::Bits | Class::Float(_), 64) => Some(value.to_bits()),
            (Self::Double(value), Class::Bits, 32) => Some((value as f32).to_bits().into()),
            (_, Class::Float(format @ (Format::F32 | Format::F64)), _)
            | (Self::Single(_) | Self::Double(_), Class::Float(format), 16) => {
                Some(format.encode(self.float(), Rounding::NearestEven))
            }
            _ => self.integer(),
        }
    }
}

#[derive(Default)]
pub struct Function<'a> {
    pub at: Position,
    pub name: &'a str,
    pub linkage: Linkage,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    pub max_threads: Option<[u32; 3]>,
    pub required_threads: Option<[u32; 3]>,
    pub uses_clusters: bool,
    pub body: Option<Vec<Statement<'a>>>,
}

pub enum Statement<'a> {
    Open,
    Close,
    Label(Position, &'a str),
    /// A named list of labels, for `brx.idx`.
    BranchTargets(&'a str, Vec<&'a str>),
    Variable(Variable<'a>),
    /// A `.loc`, and where it was inlined.
    Location(SourcePoint, Option<SourcePoint>),
    Instruction(Instruction<'a>),
}

/// File number, line and column.
pub type SourcePoint = [u32; 3];

pub struct Instruction<'a> {
    pub at: Position,
    pub guard: Option<Operand<'a>>,
    pub opcode: &'a str,
    pub modifiers: Vec<&'a str>,
    pub operands: Vec<Operand<'a>>,
}

pub struct Operand<'a> {
    pub at: Position,
    pub form: Form<'a>,
}

pub enum Form<'a> {
    /// `_`
    Sink,
    Value(Constant),
    /// `name` or `name.component`
    Name(&'a str, Option<&'a str>),
    /// `!name`
    Not(&'a str),
    /// `-name`, in `vmad` only
    Negated(Box<Operand<'a>>),
    /// `name+offset`
    Offset(&'a str, i64),
    /// `name[index]` or `name[register+index]`
    Element(&'a str, Option<&'a str>, i64),
    /// `[name+offset]` or `[offset]`
    Address(Option<&'a str>, i64),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`, in calls only
    List(Vec<Operand<'a>>),
    /// `a|b`
    Pair(Box<[Operand<'a>; 2]>),
}
