//! What the executor runs. One PTX instruction becomes one op or a few.
//!
//! A register holds 64 bits for each lane. The bits above an operand's type are arbitrary, so every op ignores them.

use super::matrix::Matrix;
use crate::float::Rounding;
use crate::ptx::types::{Space, Type};

pub const WARP: usize = 32;

/// One value for each thread of a warp.
pub type Lanes = [u64; WARP];

/// The numbers of the bits that are set in `mask`.
#[inline]
pub fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % WARP);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// An index into [`Program::code`](super::Program::code).
pub type Pc = u32;
pub type Register = u32;

/// The register that holds the local address of the function's frame.
pub const FRAME: Register = 0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Register(Register),
    /// An index into [`Program::constants`](super::Program::constants).
    Constant(u32),
}

impl Input {
    pub const ZERO: Self = Self::Constant(0);
}

#[derive(Clone, Copy)]
pub struct Guard {
    pub predicate: Register,
    pub negated: bool,
}

pub struct Instruction {
    pub guard: Option<Guard>,
    pub op: Op,
}

pub enum Op {
    Compute(Compute),
    Special(Register, Special),
    /// Loads a kernel parameter from a known offset.
    Parameter(Register, u32, Type),
    Load(Access, Box<[Register]>),
    Store(Access, Box<[Input]>),
    Atomic(Box<Atomic>),
    Fence(Scope, FenceKind),
    Jump(Pc),
    Switch(Input, Box<[Pc]>),
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    Sleep,
    Barrier(Box<Barrier>),
    Collective(Collective, [Input; 4]),
    /// Fetches the value and the predicate that the barrier or collective just before it produced.
    Collected([Register; 2]),
    Matrix(Box<Matrix>),
    /// Takes a size and an alignment.
    Allocate(Register, Input, u32),
    StackSave(Register),
    StackRestore(Input),
    /// Names a feature that the simulator lacks.
    Unsupported(Box<str>),
}

/// A pure function of up to three operands, applied in each lane.
#[derive(Clone, Copy)]
pub struct Compute {
    pub formula: Formula,
    pub mode: Mode,
    pub flow: Flow,
    pub result: Register,
    pub sources: [Input; 3],
    /// How many bits of each source matter.
    pub widths: [u8; 3],
}

#[derive(Clone, Copy)]
pub struct Formula {
    pub one: fn(u64, u64, u64, Mode) -> u64,
    /// The same in every lane at once. It needs [`has_vectors`].
    pub all: Option<WarpFormula>,
}

type WarpFormula = unsafe fn(&mut Lanes, &Lanes, &Lanes, &Lanes, Mode);

/// Makes a [`Formula`] of a closure that captures nothing.
///
/// One marked `hot` also gets vector code. That is slow to compile, and runs in idle lanes too, so it must not panic.
macro_rules! formula {
    (hot $one:expr) => {{
        const ONE: fn(u64, u64, u64, $crate::program::op::Mode) -> u64 = $one;
        type Lanes = $crate::program::op::Lanes;
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
        fn all(out: &mut Lanes, a: &Lanes, b: &Lanes, c: &Lanes, mode: $crate::program::op::Mode) {
            for lane in 0..$crate::program::op::WARP {
                out[lane] = ONE(a[lane], b[lane], c[lane], mode);
            }
        }
        $crate::program::op::Formula {
            one: ONE,
            all: Some(all),
        }
    }};
    ($one:expr) => {
        $crate::program::op::Formula {
            one: $one,
            all: None,
        }
    };
}
pub(crate) use formula;

/// Whether this processor runs the code that works on a whole warp.
#[inline]
pub fn has_vectors() -> bool {
    cfg_select! {
        target_arch = "x86_64" => { is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") }
        _ => { true }
    }
}

/// The modifiers that a formula reads.
#[derive(Clone, Copy)]
pub struct Mode {
    pub ty: Type,
    /// The result's type, where it differs.
    pub to: Type,
    pub rounding: Rounding,
    pub flush: bool,
    pub clamp: Clamp,
    /// Means whatever its formula says.
    pub variant: u8,
}

impl Mode {
    pub fn of(ty: Type) -> Self {
        Self {
            ty,
            to: ty,
            rounding: Rounding::NearestEven,
            flush: false,
            clamp: Clamp::None,
            variant: 0,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clamp {
    None,
    /// `.sat`
    Saturate,
    /// `.relu`
    Positive,
}

/// How uninitialised bits pass from a formula's operands to its result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    /// Bits are copied, masked or rearranged. Sources from this index on say how, and must be initialised.
    Moves(u8),
    /// Each bit depends on the same bit of every source.
    Bitwise,
    Sum,
    Product,
    Equality,
    Order,
    /// The third source chooses between the other two.
    Select,
    /// Any uninitialised bit spoils the whole result.
    Mixes,
}

#[derive(Clone, Copy)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    Warp,
    Processor,
    GridId,
    /// Lanes below, at and above this one, as bits 0, 1 and 2.
    LaneMask(u8),
    ActiveMask,
    /// Nanoseconds, shifted right.
    Clock(u8),
    DynamicShared,
    TotalShared,
    /// The address of a cooperative launch's workspace, shifted right.
    Workspace(u8),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// A plain access, which may not race with anything.
    Weak,
    Block,
    Device,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FenceKind {
    Acquire,
    Release,
    Both,
    /// `membar` and `fence.sc`
    Sequential,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub base: Input,
    pub offset: i64,
    /// The base register has 32 bits.
    pub narrow: bool,
    pub space: Space,
    /// The type of one element, of at most 64 bits.
    pub ty: Type,
    pub count: u8,
    pub scope: Scope,
    pub acquire: bool,
    pub release: bool,
    /// A bitwise atomic, or part of a compare-and-swap loop. Compilers have these take a whole word to change some of its bytes.
    pub speculative: bool,
}

impl Access {
    pub fn size(&self) -> u64 {
        self.ty.size() * u64::from(self.count)
    }
}

pub struct Atomic {
    pub access: Access,
    pub update: Update,
    /// For each element: where its old value goes, and two operands.
    pub elements: Vec<(Register, [Input; 2])>,
    /// Whether anything is computed from an old value.
    pub is_consulted: bool,
}

#[derive(Clone, Copy)]
pub enum Update {
    /// The first operand replaces the value.
    Exchange,
    /// The second operand replaces the value if every element equals its first.
    CompareExchange,
    Apply(fn(u64, u64, u64, Mode) -> u64, Mode, Flow),
}

/// Bytes of a function's frame that hold an argument or a result.
#[derive(Clone, Copy)]
pub struct Slot {
    pub offset: u32,
    pub size: u32,
}

pub struct Call {
    /// The function's address.
    pub target: Input,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
}

pub struct Barrier {
    pub id: Input,
    pub threads: Option<Input>,
    pub predicate: Input,
    pub kind: BarrierKind,
    /// All threads must come through the same instruction.
    pub aligned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BarrierKind {
    Arrive,
    Sync,
    Count,
    All,
    Any,
}

/// An operation among the lanes of a member mask. Its sources are that mask, a value and a shuffle's two controls.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Collective {
    Sync,
    Shuffle(Shuffle),
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny(Type),
    MatchAll(Type),
    Reduce(Reduction, Type),
    Elect,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Read,
    Written,
}

impl Instruction {
    /// Visits the registers that are read, then those that are written.
    pub fn visit_registers(&mut self, mut visit: impl FnMut(&mut Register, Role)) {
        if let Some(guard) = &mut self.guard {
            visit(&mut guard.predicate, Role::Read);
        }
        let mut read = |source: &mut Input| {
            if let Input::Register(register) = source {
                visit(register, Role::Read);
            }
        };
        match &mut self.op {
            Op::Compute(compute) => compute.sources.iter_mut().for_each(read),
            Op::Load(access, _) => read(&mut access.base),
            Op::Store(access, values) => values.iter_mut().chain([&mut access.base]).for_each(read),
            Op::Atomic(atomic) => {
                read(&mut atomic.access.base);
                atomic
                    .elements
                    .iter_mut()
                    .flat_map(|(_, operands)| operands)
                    .for_each(read);
            }
            Op::Switch(source, _) | Op::Allocate(_, source, _) | Op::StackRestore(source) => {
                read(source)
            }
            Op::Call(call) => read(&mut call.target),
            Op::Barrier(barrier) => [&mut barrier.id, &mut barrier.predicate]
                .into_iter()
                .chain(&mut barrier.threads)
                .for_each(read),
            Op::Collective(_, sources) => sources.iter_mut().for_each(read),
            Op::Matrix(matrix) => matrix.sources.iter_mut().for_each(read),
            _ => {}
        }
        let mut write = |register: &mut Register| visit(register, Role::Written);
        match &mut self.op {
            Op::Compute(Compute { result, .. })
            | Op::Special(result, _)
            | Op::Parameter(result, ..)
            | Op::Allocate(result, ..)
            | Op::StackSave(result) => write(result),
            Op::Load(_, results) => results.iter_mut().for_each(write),
            Op::Collected(results) => results.iter_mut().for_each(write),
            Op::Matrix(matrix) => matrix.results.iter_mut().for_each(write),
            Op::Atomic(atomic) => atomic
                .elements
                .iter_mut()
                .for_each(|(result, _)| write(result)),
            _ => {}
        }
    }

    pub fn targets(&self) -> &[Pc] {
        match &self.op {
            Op::Jump(target) => std::slice::from_ref(target),
            Op::Switch(_, targets) => targets,
            _ => &[],
        }
    }

    pub fn targets_mut(&mut self) -> &mut [Pc] {
        match &mut self.op {
            Op::Jump(target) => std::slice::from_mut(target),
            Op::Switch(_, targets) => targets,
            _ => &mut [],
        }
    }

    pub fn falls_through(&self) -> bool {
        self.guard.is_some()
            || !matches!(
                self.op,
                Op::Jump(_) | Op::Switch(..) | Op::Return | Op::Exit | Op::Trap
            )
    }
}
