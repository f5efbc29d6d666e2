//! Translates inline assembly for Arm that only converts floats and computes with them, as that of `half` and `libm` does.
//!
//! Each register is followed as a list of lanes, so nothing but ordinary instructions is left.

use outrigger_llvm::{Builder, Module, Opcode, Predicate, Type, TypeKind, Value};

/// Replaces a call of such lines, and leaves any other alone.
pub fn replace<'c>(module: &Module<'c>, call: Value<'c>, lines: &[&str]) {
    let Some(instructions) = lines.iter().map(|line| parse(line)).collect() else {
        return;
    };
    let before = call.block().instructions();
    match translate(module, call, instructions) {
        Some(result) => call.replace(result),
        None => {
            let mut added = call.block().instructions();
            added.retain(|one| !before.contains(one));
            added.into_iter().rev().for_each(Value::erase);
        }
    }
}

/// The first lanes of one of the assembly's operands.
#[derive(Clone, Copy)]
struct Register {
    number: usize,
    lanes: usize,
    bits: u32,
}

struct Instruction<'a> {
    mnemonic: &'a str,
    /// The first is written, and the others are read.
    registers: Vec<Register>,
}

fn parse(line: &str) -> Option<Instruction<'_>> {
    let (mnemonic, operands) = line.split_once(char::is_whitespace)?;
    let registers = operands.split(',').map(|text| register(text.trim()));
    Some(Instruction {
        mnemonic,
        registers: registers.collect::<Option<_>>()?,
    })
}

/// `${1:s}` or `${1}.4s`.
fn register(text: &str) -> Option<Register> {
    let (inside, after) = text.strip_prefix("${")?.split_once('}')?;
    let (number, lanes, size) = match (inside.split_once(':'), after.strip_prefix('.')) {
        (Some((number, size)), _) if after.is_empty() => (number, "1", size),
        (None, Some(shape)) => (inside, shape.get(..1)?, shape.get(1..)?),
        _ => return None,
    };
    let bits = match size {
        "h" => 16,
        "s" => 32,
        "d" => 64,
        _ => return None,
    };
    Some(Register {
        number: number.parse().ok()?,
        lanes: lanes.parse().ok()?,
        bits,
    })
}

fn translate<'c>(
    module: &Module<'c>,
    call: Value<'c>,
    instructions: Vec<Instruction>,
) -> Option<Value<'c>> {
    let (_, constraints) = call.callee()?.assembly()?;
    let constraints = Vec::from_iter(constraints.split(',').filter(|one| !one.starts_with('~')));
    let outputs = constraints.partition_point(|one| one.starts_with('='));
    let mut machine = Machine {
        module,
        builder: Builder::before(call),
        registers: vec![Vec::new(); constraints.len()],
    };
    // An input may share the register of an output, whose number is then its constraint.
    let home = |number: usize| Some(constraints.get(number)?.parse().unwrap_or(number));
    for (number, input) in (outputs..).zip(call.arguments()) {
        *machine.registers.get_mut(home(number)?)? = machine.split(input)?;
    }
    for mut instruction in instructions {
        for register in &mut instruction.registers {
            register.number = home(register.number)?;
        }
        machine.run(&instruction)?;
    }
    match outputs {
        0 => None,
        1 => machine.join(0, call.ty()),
        _ => (0..)
            .zip(call.ty().fields())
            .try_fold(call.ty().poison(), |all, (index, ty)| {
                // A scratch register is an output too, of whatever type.
                let is_other =
                    |user: &Value| user.is(Opcode::ExtractValue) && user.indices() != [index];
                if call.users().iter().all(is_other) {
                    return Some(all);
                }
                let field = machine.join(index as usize, ty)?;
                Some(machine.builder.with_field(all, index, field))
            }),
    }
}

struct Machine<'a, 'c> {
    module: &'a Module<'c>,
    builder: Builder<'c>,
    /// The lanes that are known of each operand.
    registers: Vec<Vec<Value<'c>>>,
}

impl<'c> Machine<'_, 'c> {
    fn run(&mut self, instruction: &Instruction) -> Option<()> {
        let (to, from) = instruction.registers.split_first()?;
        let sources = from.iter().map(|&register| self.read(register));
        let (sources, ty) = (sources.collect::<Option<Vec<_>>>()?, self.float(to.bits)?);
        let converted =
            |lanes: &[Value<'c>]| Vec::from_iter(lanes.iter().map(|&one| self.convert(one, ty)));
        let lanes = match (instruction.mnemonic, &sources[..]) {
            ("fcvt" | "fcvtl" | "fcvtn", [source]) => converted(source),
            ("fcvtl2", [source]) => converted(source.get(to.lanes..)?),
            ("fcvtn2", [source]) => {
                let lanes = source.len();
                [self.read(Register { lanes, ..*to })?, converted(source)].concat()
            }
            (mnemonic, _) => {
                let lane = |lane| sources.iter().map(|one| one.get(lane).copied()).collect();
                let results = (0..to.lanes).map(|index| self.compute(mnemonic, lane(index), ty));
                results.collect::<Option<_>>()?
            }
        };
        (lanes.len() == to.lanes).then(|| self.registers[to.number] = lanes)
    }

    /// 16-bit floats are computed in 32 bits, which have enough digits that to round twice changes nothing.
    fn compute(
        &self,
        mnemonic: &str,
        operands: Option<Vec<Value<'c>>>,
        ty: Type<'c>,
    ) -> Option<Value<'c>> {
        let wide = self.float(bits(ty)?.max(32))?;
        let operands = Vec::from_iter(operands?.into_iter().map(|one| self.convert(one, wide)));
        let call = |name| (self.builder).call(self.module.intrinsic(name, &[wide]), &operands);
        let result = match (mnemonic, &operands[..]) {
            ("fadd", &[a, b]) => self.builder.binary(Opcode::FAdd, a, b),
            ("fsub", &[a, b]) => self.builder.binary(Opcode::FSub, a, b),
            ("fmul", &[a, b]) => self.builder.binary(Opcode::FMul, a, b),
            ("fdiv", &[a, b]) => self.builder.binary(Opcode::FDiv, a, b),
            ("fsqrt", [_]) => call("llvm.sqrt"),
            ("frintn", [_]) => call("llvm.roundeven"),
            ("fmadd", [_, _, _]) if ty == wide => call("llvm.fma"),
            _ => return None,
        };
        Some(self.convert(result, ty))
    }

    fn convert(&self, value: Value<'c>, to: Type<'c>) -> Value<'c> {
        let (value, opcode) = match (bits(value.ty()), bits(to)) {
            (Some(64), Some(16)) => (self.rounded_to_odd(value), Opcode::FpTrunc),
            (from, to) if from > to => (value, Opcode::FpTrunc),
            _ => (value, Opcode::FpExt),
        };
        self.builder.cast(opcode, value, to)
    }

    /// Of the `f32`s on either side of an `f64`, the one with an odd last digit. It rounds on as the `f64` would.
    fn rounded_to_odd(&self, double: Value<'c>) -> Value<'c> {
        let (builder, types) = (&self.builder, self.module.context());
        let nearest = builder.cast(Opcode::FpTrunc, double, types.f32());
        let size =
            |value| builder.call(self.module.intrinsic("llvm.fabs", &[double.ty()]), &[value]);
        let sizes = [builder.cast(Opcode::FpExt, nearest, double.ty()), double].map(size);
        let one_if = |predicate| {
            let holds = builder.compare(predicate, sizes[0], sizes[1]);
            builder.resize(holds, types.integer(32))
        };
        let digits = builder.cast(Opcode::BitCast, nearest, types.integer(32));
        let below = builder.binary(Opcode::Sub, digits, one_if(Predicate::Ogt));
        let odd = builder.binary(Opcode::Or, below, one_if(Predicate::One));
        builder.cast(Opcode::BitCast, odd, types.f32())
    }

    /// Gives `None` unless those lanes were written in that size.
    fn read(&self, register: Register) -> Option<Vec<Value<'c>>> {
        let lanes = self.registers.get(register.number)?;
        let lanes = lanes.get(..register.lanes)?;
        (bits(lanes.first()?.ty())? == register.bits).then(|| lanes.into())
    }

    fn split(&self, value: Value<'c>) -> Option<Vec<Value<'c>>> {
        let ty = self.float(bits(value.ty().item())?)?;
        let float = |lane| self.builder.cast(Opcode::BitCast, lane, ty);
        Some(match value.ty().kind() {
            TypeKind::Vector(lanes) => (0..lanes)
                .map(|lane| float(self.builder.lane(value, self.index(lane))))
                .collect(),
            _ => vec![float(value)],
        })
    }

    fn join(&self, number: usize, ty: Type<'c>) -> Option<Value<'c>> {
        let read = |lanes: u32| {
            let (lanes, bits) = (lanes as usize, bits(ty.item())?);
            let register = Register {
                number,
                lanes,
                bits,
            };
            let floats = self.read(register)?.into_iter();
            Some(floats.map(|lane| self.builder.cast(Opcode::BitCast, lane, ty.item())))
        };
        match ty.kind() {
            TypeKind::Vector(lanes) => Some(
                (0..)
                    .zip(read(lanes)?)
                    .fold(ty.poison(), |all, (lane, value)| {
                        self.builder.with_lane(all, self.index(lane), value)
                    }),
            ),
            _ => read(1)?.next(),
        }
    }

    fn float(&self, bits: u32) -> Option<Type<'c>> {
        let types = self.module.context();
        match bits {
            16 => Some(types.f16()),
            32 => Some(types.f32()),
            64 => Some(types.f64()),
            _ => None,
        }
    }

    fn index(&self, lane: u32) -> Value<'c> {
        self.module.context().integer(32).constant(lane.into())
    }
}

fn bits(ty: Type) -> Option<u32> {
    match ty.kind() {
        TypeKind::Integer(bits) | TypeKind::Float(bits) => Some(bits),
        _ => None,
    }
}
