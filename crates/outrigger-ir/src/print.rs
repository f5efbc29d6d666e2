//! The text form, which has one statement on each line.

use std::fmt::{self, Display, Formatter};

use crate::{
    Access, Argument, Block, Index, Kernel, Memory, Module, Op, Statement, Type, Value, Variable,
};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "; outrigger-ir")?;
        for line in self.constants.chunks(48) {
            f.write_str("constants ")?;
            line.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
            writeln!(f)?;
        }
        self.kernels.iter().try_for_each(|kernel| kernel.fmt(f))
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "kernel {} {} {{", self.name, self.grain.name())?;
        for (ability, why) in &self.needs {
            writeln!(
                f,
                "  needs {} {}",
                ability.name(),
                why.replace(['\n', '\r'], " ")
            )?;
        }
        for region in &self.regions {
            f.write_str("  region")?;
            region
                .parameters
                .iter()
                .try_for_each(|parameter| write!(f, " {parameter}"))?;
            writeln!(
                f,
                "{}{}",
                if region.constants { " constants" } else { "" },
                if region.stored { " stored" } else { "" }
            )?;
        }
        self.arrays
            .iter()
            .try_for_each(|bytes| writeln!(f, "  array {bytes}"))?;
        write_block(f, &self.body, 1)?;
        writeln!(f, "}}")
    }
}

fn write_block(f: &mut Formatter, block: &Block, depth: usize) -> fmt::Result {
    let indent = "  ".repeat(depth);
    for statement in block {
        f.write_str(&indent)?;
        match statement {
            Statement::Let(result, op) => writeln!(f, "{result}:{} = {op}", result.ty().name())?,
            Statement::Set(variable, value) => writeln!(f, "set {variable} {value}")?,
            Statement::Store(access, value) => writeln!(f, "store {access} {value}")?,
            Statement::If(condition, then, otherwise) => {
                writeln!(f, "if {condition} {{")?;
                write_block(f, then, depth + 1)?;
                if !otherwise.is_empty() {
                    writeln!(f, "{indent}}} else {{")?;
                    write_block(f, otherwise, depth + 1)?;
                }
                writeln!(f, "{indent}}}")?;
            }
            Statement::Loop(body) => {
                writeln!(f, "loop {{")?;
                write_block(f, body, depth + 1)?;
                writeln!(f, "{indent}}}")?;
            }
            Statement::Break => writeln!(f, "break")?,
            Statement::Barrier => writeln!(f, "barrier")?,
            Statement::Fence => writeln!(f, "fence")?,
        }
    }
    Ok(())
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Op::Apply(operator, _) => f.write_str(operator.name()),
            Op::Get(variable) => write!(f, "get {variable}"),
            Op::Argument(argument, half) => write!(f, "argument {argument} {}", half.name()),
            Op::Index(Index::Item(axis)) => write!(f, "index item.{axis}"),
            Op::Index(Index::Group(axis)) => write!(f, "index group.{axis}"),
            Op::Index(Index::Thread) => f.write_str("index thread"),
            Op::Index(Index::Threads) => f.write_str("index threads"),
            Op::Load(access) => write!(f, "load {access}"),
            Op::Atomic(update, access, _) => write!(f, "atomic {} {access}", update.name()),
        }?;
        match self {
            Op::Apply(_, operands) | Op::Atomic(.., operands) => operands
                .iter()
                .try_for_each(|operand| write!(f, " {operand}")),
            _ => Ok(()),
        }
    }
}

impl Display for Argument {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Argument::Parameter(index) => write!(f, "parameter.{index}"),
            Argument::Start(axis) => write!(f, "start.{axis}"),
            Argument::Length(axis) => write!(f, "length.{axis}"),
            Argument::Shift(region) => write!(f, "shift.{region}"),
            Argument::Zero => f.write_str("zero"),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.memory {
            Memory::Region(index) => write!(f, "region.{index}"),
            Memory::Buffer(index) => write!(f, "buffer.{index}"),
            Memory::Private(index) => write!(f, "private.{index}"),
            Memory::Shared => f.write_str("shared"),
        }?;
        write!(f, " {} {} {}", self.bytes, self.offset, self.allocation)
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Value::Local(_, number) => write!(f, "%{number}"),
            Value::Constant(ty @ (Type::F32 | Type::F64), bits)
            | Value::Constant(ty, bits @ 0x1_0000..) => write!(f, "{bits:#x}:{}", ty.name()),
            Value::Constant(ty, bits) => write!(f, "{bits}:{}", ty.name()),
        }
    }
}

impl Display for Variable {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "${}:{}", self.1, self.0.name())
    }
}
