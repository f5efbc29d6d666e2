//! OpenCL C 1.2. It has bytes and 64-bit integers, so each statement of the IR is one line of C.

use std::fmt::{self, Display, Formatter};

use outrigger_ir::Operator::{self, *};
use outrigger_ir::{
    Access, Argument, Block, Grain, Half, Index, Kernel, Memory, Op, Statement, Type, Update, Value,
};

use crate::{Group, bindings};

const PRELUDE: &str = "\
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
#pragma OPENCL FP_CONTRACT OFF
typedef uchar bytes1;
typedef ushort __attribute__((may_alias)) bytes2;
typedef uint __attribute__((may_alias)) bytes4;
typedef ulong __attribute__((may_alias)) bytes8;
";

/// The macro to define for a device on which a fence for one group is a fence for all.
pub const COHERENT: &str = "OUTRIGGER_COHERENT";

/// `mem_fence` only orders accesses within a group. The standard way needs `-cl-std` of 2.0 or later.
const FENCE: &str = r#"#define FENCED (CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#if defined(__NV_CL_C_VERSION) || defined(__NVPTX__)
#define FENCE __asm__ volatile("membar.gl;" ::: "memory")
#elif __OPENCL_C_VERSION__ == 200 || (defined(__opencl_c_atomic_scope_device) && defined(__opencl_c_atomic_order_seq_cst))
#define FENCE atomic_work_item_fence(FENCED, memory_order_seq_cst, memory_scope_device)
#elif defined(OUTRIGGER_COHERENT)
#define FENCE mem_fence(FENCED)
#else
#error this driver cannot order atomics across the device; use Ordering::Relaxed, or another device
#endif
"#;

/// The source of a program with one kernel, which has the IR kernel's name.
pub fn source(kernel: &Kernel, group: Group) -> String {
    Writer {
        kernel,
        group,
        arguments: kernel.arguments(),
    }
    .to_string()
}

/// Whether a block of arguments is passed by value. A larger one is a `constant` buffer, since a device need only
/// allow 1,024 bytes of parameters.
pub fn is_by_value(bytes: usize) -> bool {
    bytes <= 512
}

struct Writer<'k> {
    kernel: &'k Kernel,
    group: Group,
    arguments: Vec<(Type, Argument, Half)>,
}

impl Display for Writer<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (kernel, [x, y, z]) = (self.kernel, self.group.size);
        // The block is never empty, and its size is a multiple of 8.
        let bytes: u32 = self
            .arguments
            .iter()
            .map(|argument| argument.0.bits() / 8)
            .sum();
        if kernel.has(|statement| *statement == Statement::Fence) {
            f.write_str(FENCE)?;
        }
        writeln!(f, "{PRELUDE}typedef struct {{")?;
        for (index, argument) in self.arguments.iter().enumerate() {
            writeln!(f, "  {} a{index}; // {}", name(argument.0), argument.1)?;
        }
        writeln!(f, "  uint end[{}];\n}} Arguments;\n", 2 - bytes % 8 / 4)?;

        writeln!(
            f,
            "__attribute__((reqd_work_group_size({x}, {y}, {z})))\nkernel void {}(",
            kernel.name
        )?;
        for (number, usage) in bindings(kernel) {
            // `restrict` also promises that no other thread's writes show.
            let is_own = !usage.writes
                || (kernel.grain == Grain::Items && !usage.atomics_32 && !usage.atomics_64);
            writeln!(
                f,
                "    global {}uchar *{}b{number},",
                if usage.writes { "" } else { "const " },
                if is_own { "restrict " } else { "" }
            )?;
        }
        if is_by_value(bytes as usize / 8 * 8 + 8) {
            writeln!(f, "    Arguments arguments) {{")?;
        } else {
            writeln!(
                f,
                "    constant Arguments *block) {{\n#define arguments (*block)"
            )?;
        }
        for memory in kernel.usage().into_keys() {
            match memory {
                Memory::Private(index) => writeln!(
                    f,
                    "  uchar p{index}[{}] __attribute__((aligned(16)));",
                    kernel.arrays[index as usize]
                )?,
                Memory::Shared => writeln!(
                    f,
                    "  local uchar tile[{}] __attribute__((aligned(16)));",
                    self.group.shared_bytes.max(16)
                )?,
                _ => {}
            }
        }
        kernel
            .variables()
            .into_iter()
            .try_for_each(|variable| writeln!(f, "  {} v{} = 0;", name(variable.0), variable.1))?;
        self.block(f, &kernel.body, 1)?;
        writeln!(f, "}}")
    }
}

impl Writer<'_> {
    fn block(&self, f: &mut Formatter, block: &Block, depth: usize) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for statement in block {
            f.write_str(&indent)?;
            match statement {
                Statement::Let(result, Op::Apply(MulAdd, operands)) => {
                    let (ty, result, [a, b, c]) = (
                        name(result.ty()),
                        C(*result),
                        [0, 1, 2].map(|index| C(operands[index])),
                    );
                    writeln!(
                        f,
                        "{ty} {result}; {{ _Pragma(\"OPENCL FP_CONTRACT ON\") {result} = {a} * {b} + {c}; }}"
                    )?;
                }
                Statement::Let(result, op) => writeln!(
                    f,
                    "{} {} = {};",
                    name(result.ty()),
                    C(*result),
                    self.op(result.ty(), op)
                )?,
                Statement::Set(variable, value) => writeln!(f, "v{} = {};", variable.1, C(*value))?,
                Statement::Store(access, value) => {
                    writeln!(f, "*{} = {};", pointer(access, ""), C(*value))?
                }
                Statement::If(condition, then, otherwise) => {
                    writeln!(f, "if ({}) {{", C(*condition))?;
                    self.block(f, then, depth + 1)?;
                    if !otherwise.is_empty() {
                        writeln!(f, "{indent}}} else {{")?;
                        self.block(f, otherwise, depth + 1)?;
                    }
                    writeln!(f, "{indent}}}")?;
                }
                Statement::Loop(body) => {
                    writeln!(f, "for (;;) {{")?;
                    self.block(f, body, depth + 1)?;
                    writeln!(f, "{indent}}}")?;
                }
                Statement::Break => writeln!(f, "break;")?,
                Statement::Barrier => {
                    writeln!(f, "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);")?
                }
                Statement::Fence => writeln!(f, "FENCE;")?,
            }
        }
        Ok(())
    }

    fn op(&self, ty: Type, op: &Op) -> String {
        match op {
            Op::Apply(operator, operands) => apply(ty, *operator, operands),
            Op::Get(variable) => format!("v{}", variable.1),
            Op::Argument(argument, half) => {
                format!(
                    "arguments.a{}",
                    self.arguments
                        .iter()
                        .position(|field| *field == (ty, *argument, *half))
                        .expect("the block has each argument")
                )
            }
            Op::Index(Index::Item(axis)) => format!("get_global_id({axis})"),
            Op::Index(Index::Group(axis)) => format!("get_group_id({axis})"),
            Op::Index(Index::Thread) => "get_local_id(0)".into(),
            Op::Index(Index::Threads) => self.group.size[0].to_string(),
            Op::Load(access) => format!("*{}", pointer(access, "const ")),
            Op::Atomic(Update::Load, access, _) => format!("*{}", pointer(access, "volatile ")),
            Op::Atomic(update, access, operands) => {
                let function = match update {
                    Update::Exchange => "xchg",
                    Update::CompareExchange => "cmpxchg",
                    _ => update.name(),
                };
                format!(
                    "{}_{function}({}, {})",
                    if access.bytes == 8 { "atom" } else { "atomic" },
                    pointer(access, "volatile "),
                    list(operands)
                )
            }
        }
    }
}

fn apply(ty: Type, operator: Operator, operands: &[Value]) -> String {
    let (first, last) = (C(operands[0]), C(operands[operands.len() - 1]));
    let signed = |ty: Type| &name(ty)[1..];
    let (own, from) = (name(ty), operands[0].ty());
    let call = |function: &str| format!("{function}({})", list(operands));
    let infix = |symbol: &str| format!("{first} {symbol} {last}");
    match operator {
        Not => format!("{}{first}", if ty == Type::Bool { "!" } else { "~" }),
        LeadingZeros => call("clz"),
        CountOnes => call("popcount"),
        Sqrt | Floor | Ceil | Trunc | Fma => call(operator.name()),
        RoundEven => call("rint"),
        Exp2 | Log2 | Sin | Cos => call(&format!("native_{}", operator.name())),
        Convert => format!("({own}){first}"),
        ConvertSigned if ty.is_float() => format!("({own})as_{}({first})", signed(from)),
        ConvertSigned => format!("as_{own}(({}){first})", signed(ty)),
        Bitcast => format!("as_{own}({first})"),
        High => format!("(uint)({first} >> 32)"),
        Join => format!("upsample({last}, {first})"),
        Add => infix("+"),
        Sub => infix("-"),
        Mul => infix("*"),
        MulHigh => call("mul_hi"),
        Div => infix("/"),
        Rem => infix("%"),
        And => infix("&"),
        Or => infix("|"),
        Xor => infix("^"),
        Shl => infix("<<"),
        Shr => infix(">>"),
        ShrSigned => format!("as_{own}(as_{}({first}) >> {last})", signed(ty)),
        Equal => infix("=="),
        Less => infix("<"),
        LessEqual => infix("<="),
        LessSigned => format!("as_{0}({first}) < as_{0}({last})", signed(from)),
        Select => format!("{first} ? {} : {last}", C(operands[1])),
        MulAdd => unreachable!("it needs a statement of its own"),
    }
}

fn pointer(access: &Access, qualifier: &str) -> String {
    let (space, base) = match access.memory {
        Memory::Buffer(number) => ("global", format!("b{number}")),
        Memory::Private(index) => ("private", format!("p{index}")),
        Memory::Shared => ("local", "tile".into()),
        Memory::Region(_) => unreachable!("the kernel is bound"),
    };
    format!(
        "({qualifier}{space} bytes{} *)({base} + {})",
        access.bytes,
        C(access.offset)
    )
}

fn list(values: &[Value]) -> String {
    values
        .iter()
        .map(|&value| C(value).to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

fn name(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::U32 => "uint",
        Type::U64 => "ulong",
        Type::F32 => "float",
        Type::F64 => "double",
    }
}

/// A value as C writes it.
struct C(Value);

impl Display for C {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.0 {
            Value::Local(_, number) => write!(f, "t{number}"),
            Value::Constant(Type::Bool, bits) => write!(f, "{}", bits != 0),
            Value::Constant(Type::U32, bits) => write!(f, "{bits}u"),
            Value::Constant(Type::U64, bits) => write!(f, "{bits}ul"),
            Value::Constant(Type::F32, bits) => write!(f, "as_float({bits:#x}u)"),
            Value::Constant(Type::F64, bits) => write!(f, "as_double({bits:#x}ul)"),
        }
    }
}
