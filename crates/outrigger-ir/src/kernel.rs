//! The IR's data.

use std::collections::{BTreeMap, BTreeSet};

/// Defines an enum whose variants each have a name in the text form.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$inner:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[allow(missing_docs)]
        pub enum $name { $($(#[$inner])* $variant,)* }

        impl $name {
            /// Its name in the text form.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            pub(crate) fn named(name: &str) -> Option<Self> {
                match name { $($text => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

/// The variants of one loop.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// The contents of the allocation [`CONSTANTS`](crate::address::CONSTANTS).
    pub constants: Vec<u8>,
    /// One for each variant.
    pub kernels: Vec<Kernel>,
}

/// What each thread of a dispatch runs.
#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    /// An identifier.
    pub name: String,
    /// What one index of the launch stands for.
    pub grain: Grain,
    /// What a device must have, each with the words that tell the user which of their code asks for it.
    pub needs: Vec<(Ability, String)>,
    /// What [`Memory::Region`] counts.
    pub regions: Vec<Region>,
    /// The size in bytes of each [`Memory::Private`].
    pub arrays: Vec<u32>,
    /// Its code.
    pub body: Block,
}

named! {
    /// What one index of a launch stands for.
    Grain {
        /// A thread. The driver picks the groups' shape.
        Items = "items",
        /// A one-dimensional group of threads.
        Groups = "groups",
    }
}

named! {
    /// Something that not every device has.
    Ability {
        F64 = "f64",
        Atomics64 = "atomics64",
        /// Without it a [fence](Statement::Fence) does nothing, which only some kernels can tell.
        Fences = "fences",
    }
}

/// The allocations in device memory that an access may touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Region {
    /// Those that these [parameters](Argument::Parameter) point into.
    pub parameters: Vec<u32>,
    /// The module's constants.
    pub constants: bool,
    /// Those that a pointer in the captured data leads to.
    pub stored: bool,
}

named! {
    /// The type of a value. Integers have no sign; operators do.
    Type {
        Bool = "bool",
        U32 = "u32",
        U64 = "u64",
        F32 = "f32",
        F64 = "f64",
    }
}

impl Type {
    /// Its width.
    pub fn bits(self) -> u32 {
        match self {
            Type::Bool => 1,
            Type::U32 | Type::F32 => 32,
            Type::U64 | Type::F64 => 64,
        }
    }

    /// Whether it is `u32` or `u64`.
    pub fn is_integer(self) -> bool {
        matches!(self, Type::U32 | Type::U64)
    }

    /// Whether it is `f32` or `f64`.
    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    /// The value with these bits, less those that do not fit.
    pub fn constant(self, bits: u64) -> Value {
        Value::Constant(self, bits & u64::MAX >> (64 - self.bits()))
    }
}

/// An operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// With its bits.
    Constant(Type, u64),
    /// The result of the [`Statement::Let`] with this number.
    Local(Type, u32),
}

impl Value {
    /// Its type.
    pub fn ty(self) -> Type {
        let (Value::Constant(ty, _) | Value::Local(ty, _)) = self;
        ty
    }

    /// Its bits, if it is a constant.
    pub fn bits(self) -> Option<u64> {
        if let Value::Constant(_, bits) = self {
            Some(bits)
        } else {
            None
        }
    }
}

/// A thread's mutable scalar, with its number. It is seen in all of the kernel, and starts as 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variable(pub Type, pub u32);

/// Statements that run in order.
pub type Block = Vec<Statement>;

/// A step of a kernel.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// Defines a local for the rest of its block.
    Let(Value, Op),
    /// Assigns to a variable.
    Set(Variable, Value),
    /// Stores the low bytes of an integer.
    Store(Access, Value),
    /// Runs the first block if the condition holds, and else the second.
    If(Value, Block, Block),
    /// Runs a block again and again.
    Loop(Block),
    /// Leaves the innermost loop.
    Break,
    /// Waits for all threads of the group, and orders their accesses.
    Barrier,
    /// Orders this thread's accesses to device memory.
    Fence,
}

/// How a local comes about.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// A pure function of one to three values.
    Apply(Operator, Vec<Value>),
    /// A variable's current value.
    Get(Variable),
    /// A launch's word from the given half on: a `u64` takes all of it.
    Argument(Argument, Half),
    /// Where this thread is.
    Index(Index),
    /// Bytes of memory, zero-extended.
    Load(Access),
    /// A relaxed atomic operation, with its operands. It gives the old contents.
    Atomic(Update, Access, Vec<Value>),
}

named! {
    /// A pure function. A shift's amount has its operand's type and is less than its width. A division by 0, and a
    /// conversion of a float that does not fit, give any value.
    Operator {
        Not = "not",
        LeadingZeros = "leading_zeros",
        CountOnes = "count_ones",
        Sqrt = "sqrt",
        Floor = "floor",
        Ceil = "ceil",
        Trunc = "trunc",
        RoundEven = "round_even",
        /// This and the next three are the device's approximations.
        Exp2 = "exp2",
        Log2 = "log2",
        Sin = "sin",
        Cos = "cos",
        /// Between any two number types, taking integers as unsigned.
        Convert = "convert",
        /// Between an integer and a float, taking the integer as signed.
        ConvertSigned = "convert_signed",
        Bitcast = "bitcast",
        /// The upper `u32` of a `u64`.
        High = "high",
        /// A `u64` from its lower and its upper `u32`.
        Join = "join",
        Add = "add",
        Sub = "sub",
        Mul = "mul",
        /// The upper half of the unsigned product.
        MulHigh = "mul_high",
        Div = "div",
        Rem = "rem",
        And = "and",
        Or = "or",
        Xor = "xor",
        Shl = "shl",
        Shr = "shr",
        ShrSigned = "shr_signed",
        /// Comparisons are false for a NaN.
        Equal = "equal",
        Less = "less",
        LessEqual = "less_equal",
        LessSigned = "less_signed",
        Select = "select",
        /// Rounds once.
        Fma = "fma",
        /// Rounds once or twice, whichever is faster.
        MulAdd = "mul_add",
    }
}

named! {
    /// An atomic operation.
    Update {
        /// It has no operand.
        Load = "load",
        Exchange = "exchange",
        /// Its operands are the expected value and the new one. It never fails spuriously.
        CompareExchange = "compare_exchange",
        Add = "add",
        And = "and",
        Or = "or",
        Xor = "xor",
        Min = "min",
        Max = "max",
    }
}

/// A 64-bit word that the driver passes to a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Argument {
    /// One of the loop's parameters. The address of the fault record follows the last.
    Parameter(u32),
    /// The dispatch's first index on an axis.
    Start(u32),
    /// Its number of indices on an axis, which is below 2^31.
    Length(u32),
    /// How far a region's allocation lies into its buffer.
    Shift(u32),
    /// 0, which no optimiser can know.
    Zero,
}

named! {
    /// A half of a 64-bit word.
    Half {
        Low = "low",
        High = "high",
    }
}

/// A thread's position, counted from the start of its dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    /// Among all threads, on an axis.
    Item(u32),
    /// Its group's, on an axis.
    Group(u32),
    /// Within its group.
    Thread,
    /// The number of threads in a group.
    Threads,
}

/// What an access names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Memory {
    /// One of the kernel's regions, until it is bound.
    Region(u32),
    /// One of a dispatch's buffers, once the kernel is bound.
    Buffer(u32),
    /// One of the thread's own arrays.
    Private(u32),
    /// The group's one array.
    Shared,
}

/// Some bytes of memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Access {
    /// What holds them.
    pub memory: Memory,
    /// 1, 2, 4 or 8.
    pub bytes: u32,
    /// From the start of the allocation. It is a multiple of `bytes`.
    pub offset: Value,
    /// The allocation's number as a `u32`, for a region that may span several. Otherwise it is 0.
    pub allocation: Value,
}

/// What a kernel does with one [`Memory`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Whether it may change it.
    pub writes: bool,
    /// Whether it has 32-bit atomics there.
    pub atomics_32: bool,
    /// Whether it has 64-bit atomics there.
    pub atomics_64: bool,
}

impl Statement {
    /// The memory that it touches itself.
    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match self {
            Statement::Store(access, _)
            | Statement::Let(_, Op::Load(access) | Op::Atomic(_, access, _)) => Some(access),
            _ => None,
        }
    }

    /// The values that it reads itself.
    pub(crate) fn operands_mut(&mut self) -> Vec<&mut Value> {
        match self {
            Statement::Let(_, Op::Apply(_, values)) => values.iter_mut().collect(),
            Statement::Let(_, Op::Load(access)) => vec![&mut access.offset, &mut access.allocation],
            Statement::Let(_, Op::Atomic(_, access, values)) => values
                .iter_mut()
                .chain([&mut access.offset, &mut access.allocation])
                .collect(),
            Statement::Store(access, value) => {
                vec![&mut access.offset, &mut access.allocation, value]
            }
            Statement::Set(_, value) | Statement::If(value, ..) => vec![value],
            _ => Vec::new(),
        }
    }

    /// The blocks directly inside it.
    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Statement::If(_, then, otherwise) => vec![then, otherwise],
            Statement::Loop(body) => vec![body],
            _ => Vec::new(),
        }
    }
}

/// Calls `visit` for each statement of a block, the nested ones included, in the order of the text.
pub fn walk<'k>(block: &'k [Statement], mut visit: impl FnMut(&'k Statement)) {
    let mut rest = vec![block.iter()];
    while let Some(block) = rest.last_mut() {
        let Some(statement) = block.next() else {
            rest.pop();
            continue;
        };
        visit(statement);
        match statement {
            Statement::If(_, then, otherwise) => rest.extend([otherwise.iter(), then.iter()]),
            Statement::Loop(body) => rest.push(body.iter()),
            _ => {}
        }
    }
}

impl Kernel {
    /// [Walks](walk) its body.
    pub fn walk<'k>(&'k self, visit: impl FnMut(&'k Statement)) {
        walk(&self.body, visit);
    }

    /// Whether any statement passes a test.
    pub fn has(&self, test: impl Fn(&Statement) -> bool) -> bool {
        let mut found = false;
        self.walk(|statement| found |= test(statement));
        found
    }

    /// All memory that it touches, and how.
    pub fn usage(&self) -> BTreeMap<Memory, Usage> {
        let mut all = BTreeMap::<Memory, Usage>::new();
        self.walk(|statement| match statement {
            Statement::Let(_, Op::Load(access)) => _ = all.entry(access.memory).or_default(),
            Statement::Store(access, _) => all.entry(access.memory).or_default().writes = true,
            Statement::Let(_, Op::Atomic(_, access, _)) => {
                let usage = all.entry(access.memory).or_default();
                usage.writes = true;
                *(if access.bytes == 8 {
                    &mut usage.atomics_64
                } else {
                    &mut usage.atomics_32
                }) = true;
            }
            _ => {}
        });
        all
    }

    /// Its variables.
    pub fn variables(&self) -> BTreeSet<Variable> {
        let mut all = BTreeSet::new();
        self.walk(|statement| {
            if let Statement::Set(variable, _) | Statement::Let(_, Op::Get(variable)) = statement {
                all.insert(*variable);
            }
        });
        all
    }

    /// The fields of its block of arguments. They go by falling size, so that no API's packing rule adds a gap.
    pub fn arguments(&self) -> Vec<(Type, Argument, Half)> {
        let mut all = BTreeSet::new();
        self.walk(|statement| {
            if let Statement::Let(result, Op::Argument(argument, half)) = statement {
                all.insert((result.ty(), *argument, *half));
            }
        });
        all.into_iter().rev().collect()
    }
}
