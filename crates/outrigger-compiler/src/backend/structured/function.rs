//! Lowers one variant: its parameters, its values and its control flow.

use std::collections::HashMap;

use outrigger_ir::{
    self as ir, Argument, BasicBlock, Builder, Edge, Exit, Grain, Half, Index, Op, Operator, Type,
    Variable, address,
};
use outrigger_llvm::{self as llvm, Block, Kind, Module, Opcode, TypeKind, Value};

use super::constants::Constants;
use super::memory::{Memories, Pointer};
use super::number::Number;
use super::{ELSEWHERE, atomics, floats, intrinsics};
use crate::analysis::constant::float_constant;
use crate::analysis::flow::reverse_postorder;
use crate::report::Refusal;

/// The most bytes of a thread's arrays. Drivers keep them on small stacks, and do not check.
const MOST_PRIVATE: u64 = 256 << 10;

/// The state of one function's lowering.
pub struct Lowering<'a, 'c> {
    pub module: &'a Module<'c>,
    pub b: Builder,
    /// The target's widest integer.
    pub word: Type,
    /// Whether 64-bit atomics are done in halves, which needs no device to have them.
    pub splits_atomics: bool,
    constants: &'a Constants<'c>,
    memories: Memories<'c>,
    /// The scalars of each value, with those of structs, arrays and vectors in order.
    values: HashMap<Value<'c>, Vec<Number>>,
    /// The start of each pointer parameter's allocation.
    bases: HashMap<u32, Number>,
    phis: HashMap<Value<'c>, Vec<Variable>>,
}

/// The kernel, with locals still used outside their scope; or an instruction that has no lowering.
pub fn lower<'c>(
    module: &Module<'c>,
    function: Value<'c>,
    name: String,
    axes: usize,
    word: Type,
    constants: &Constants<'c>,
) -> Result<ir::Kernel, (Value<'c>, Refusal)> {
    let blocks = reverse_postorder(function, Block::successors);
    let instructions: Vec<_> = blocks
        .iter()
        .flat_map(|block| block.instructions())
        .collect();
    let memories = Memories::plan(module, function, &instructions);
    let private: u64 = memories.arrays.iter().sum();
    if private > MOST_PRIVATE {
        let cause =
            format!("keeps {private} bytes in local arrays, and the limit is {MOST_PRIVATE}");
        return Err((
            instructions[0],
            Refusal::new(
                cause,
                "keep them in an output or a `Buffer`, or run it on `cpu`",
            ),
        ));
    }
    let values = memories
        .locals()
        .map(|(local, address)| (local, vec![Number::constant(word, 64, address.into())]))
        .collect();
    let splits_atomics = word == Type::U32 && atomics::can_be_split(&instructions);
    let mut lowering = Lowering {
        module,
        b: Builder::default(),
        word,
        splits_atomics,
        constants,
        memories,
        values,
        bases: HashMap::new(),
        phis: HashMap::new(),
    };

    let grain = if intrinsics::uses_groups(module) {
        Grain::Groups
    } else {
        Grain::Items
    };
    lowering.enter(function, axes, grain);
    if word == Type::U32 {
        lowering.pin_infinities(&instructions);
    }
    let mut body = lowering.b.take();
    let positions = blocks.iter().copied().zip(0..).collect();
    let nodes = blocks
        .iter()
        .map(|&block| lowering.block(block, &positions))
        .collect::<Result<_, _>>()?;
    ir::structure(&mut lowering.b, nodes);
    body.extend(lowering.b.take());
    let arrays = lowering
        .memories
        .arrays
        .iter()
        .map(|&bytes| bytes as u32)
        .collect();
    Ok(ir::Kernel {
        name,
        grain,
        needs: Vec::new(),
        regions: lowering.memories.regions,
        arrays,
        body,
    })
}

impl<'c> Lowering<'_, 'c> {
    /// A driver may take it that no float is infinite or a NaN, as Metal does, and so drop what it sees lead to one.
    fn pin_infinities(&mut self, instructions: &[Value<'c>]) {
        let mut pending = Vec::from_iter(instructions.iter().flat_map(|one| one.operands()));
        while let Some(value) = pending.pop() {
            if matches!(
                value.ty().kind(),
                TypeKind::Vector(_) | TypeKind::Struct | TypeKind::Array(_)
            ) && value.is_constant()
            {
                pending.extend((0..).map_while(|index| value.item(index)));
            } else if float_constant(self.module, value).is_some_and(|real| !real.is_finite())
                && !self.values.contains_key(&value)
                && let Ok(plain) = self.scalar(value)
            {
                let pinned = floats::pin(&mut self.b, &plain);
                self.values.insert(value, vec![pinned]);
            }
        }
    }

    /// Defines the parameters and the indices.
    fn enter(&mut self, function: Value<'c>, axes: usize, grain: Grain) {
        let (parameters, word) = (function.parameters(), self.word);
        let (passed, indices) = parameters.split_at(parameters.len() - 3);
        for (index, &parameter) in (0..).zip(passed) {
            let number = self.argument(
                Argument::Parameter(index),
                8 * self.module.access_size_of(parameter.ty()) as u32,
            );
            if parameter.ty().is_pointer() {
                let base = number.bitwise(
                    &mut self.b,
                    Operator::And,
                    &number.like(u128::MAX << address::OFFSET_BITS),
                );
                self.bases.insert(index, base);
            }
            self.values.insert(parameter, vec![number]);
        }

        for (axis, &parameter) in (0..).zip(indices) {
            let mut index = Number::constant(word, 64, 0);
            if (axis as usize) < axes {
                let position = self.b.define(
                    word,
                    Op::Index(if grain == Grain::Items {
                        Index::Item(axis)
                    } else {
                        Index::Group(axis)
                    }),
                );

                let position = Number::of(&mut self.b, word, position).resize(&mut self.b, 64);
                index = self
                    .argument(Argument::Start(axis), 64)
                    .add(&mut self.b, &position);
            }
            self.values.insert(parameter, vec![index]);
        }
    }

    fn argument(&mut self, argument: Argument, bits: u32) -> Number {
        let shape = Number::constant(self.word, bits, 0);
        let halves = shape.limbs.iter().zip([Half::Low, Half::High]);
        shape.with_limbs(
            halves
                .map(|(limb, half)| self.b.define(limb.ty(), Op::Argument(argument, half)))
                .collect(),
        )
    }

    fn block(
        &mut self,
        block: Block<'c>,
        positions: &HashMap<Block<'c>, usize>,
    ) -> Result<BasicBlock, (Value<'c>, Refusal)> {
        let end = block.terminator();
        for instruction in block
            .instructions()
            .into_iter()
            .filter(|&instruction| instruction != end && !instruction.is(Opcode::Alloca))
        {
            let result = if instruction.is(Opcode::Phi) {
                self.read_phi(instruction)
            } else {
                self.instruction(instruction)
            };
            self.values.insert(
                instruction,
                result.map_err(|refusal| (instruction, refusal))?,
            );
        }
        let body = self.b.take();
        Ok(BasicBlock {
            body,
            exit: self
                .exit(block, positions)
                .map_err(|refusal| (end, refusal))?,
        })
    }

    fn exit(
        &mut self,
        block: Block<'c>,
        positions: &HashMap<Block<'c>, usize>,
    ) -> Result<Exit, Refusal> {
        let mut edges = Vec::new();
        for successor in block.successors() {
            for phi in successor.phis() {
                let (source, _) = phi
                    .incoming()
                    .into_iter()
                    .find(|incoming| incoming.1 == block)
                    .expect("a phi has a value for each edge");
                let limbs: Vec<_> = self
                    .value(source)?
                    .into_iter()
                    .flat_map(|number| number.limbs)
                    .collect();
                self.phi_variables(phi)?
                    .into_iter()
                    .zip(limbs)
                    .for_each(|(variable, limb)| self.b.set(variable, limb));
            }
            edges.push(Edge {
                to: positions[&successor],
                moves: self.b.take(),
            });
        }
        Ok(
            match (block.terminator().condition(), edges.pop(), edges.pop()) {
                (Some(condition), Some(otherwise), Some(then)) => {
                    Exit::Branch(self.scalar(condition)?.limbs[0], then, otherwise)
                }
                (None, Some(only), None) => Exit::Jump(only),
                (None, None, None) => Exit::Return,
                _ => unreachable!("switches have become branches"),
            },
        )
    }

    fn phi_variables(&mut self, phi: Value<'c>) -> Result<Vec<Variable>, Refusal> {
        let limbs = self
            .zeros(phi.ty())?
            .into_iter()
            .flat_map(|number| number.limbs);
        Ok(self
            .phis
            .entry(phi)
            .or_insert_with(|| limbs.map(|limb| self.b.variable(limb.ty())).collect())
            .clone())
    }

    fn read_phi(&mut self, phi: Value<'c>) -> Result<Vec<Number>, Refusal> {
        let (mut numbers, variables) = (self.zeros(phi.ty())?, self.phi_variables(phi)?);
        numbers
            .iter_mut()
            .flat_map(|number| &mut number.limbs)
            .zip(variables)
            .for_each(|(limb, variable)| *limb = self.b.get(variable));
        Ok(numbers)
    }

    /// The scalars of a value.
    pub fn value(&self, value: Value<'c>) -> Result<Vec<Number>, Refusal> {
        if let Some(known) = self.values.get(&value) {
            return Ok(known.clone());
        }
        let zeros = self.zeros(value.ty())?;
        Ok(match (value.kind(), value.ty().kind()) {
            (Kind::Zero | Kind::Undefined, _) => zeros,
            (Kind::Expression, TypeKind::Vector(_)) => {
                return Err(unsupported(&format!("the constant `{value:?}`")));
            }
            (_, TypeKind::Struct | TypeKind::Array(_) | TypeKind::Vector(_)) => (0..)
                .map_while(|index| value.item(index))
                .map(|item| self.value(item))
                .collect::<Result<Vec<_>, _>>()?
                .concat(),
            (Kind::Integer, TypeKind::Integer(..=128)) => {
                vec![zeros[0].like(value.as_wide().expect("it is a number"))]
            }
            (Kind::Integer, _) => vec![self.wide_constant(value, &zeros[0])],
            (Kind::Float, TypeKind::Float(bits)) => {
                let exact = self.module.image_of(value).number(0, bits as usize / 8);
                vec![exact.map_or_else(
                    || floats::constant(self.word, bits, f64::NAN),
                    |bits| zeros[0].like(bits.into()),
                )]
            }
            _ => vec![zeros[0].like(self.constants.address(self.module, value)?.into())],
        })
    }

    /// LLVM's C API shows a constant of over 128 bits only as decimal text.
    fn wide_constant(&self, value: Value<'c>, shape: &Number) -> Number {
        let (text, b) = (format!("{value:?}"), &mut Builder::default());
        let digits = text.rsplit(' ').next().unwrap_or_default();
        let size = digits.chars().filter_map(|digit| digit.to_digit(10)).fold(
            shape.clone(),
            |size, digit| {
                size.mul(b, &shape.like(10))
                    .add(b, &shape.like(digit.into()))
            },
        );
        size.negate_if(b, Type::Bool.constant(digits.starts_with('-').into()))
    }

    /// A value that is one scalar.
    pub fn scalar(&self, value: Value<'c>) -> Result<Number, Refusal> {
        self.value(value)?
            .try_into()
            .map(|[number]: [Number; 1]| number)
            .map_err(|_| unsupported(&format!("a `{:?}` as one number", value.ty())))
    }

    /// An address that an instruction accesses.
    pub fn pointer(&mut self, address: Value<'c>, align: u32) -> Result<Pointer, Refusal> {
        Ok(self
            .memories
            .pointer(address, self.scalar(address)?, align, &self.bases))
    }

    /// The scalars of a type, all 0.
    pub fn zeros(&self, ty: llvm::Type<'c>) -> Result<Vec<Number>, Refusal> {
        let repeated = |count: usize| Ok(vec![self.zeros(ty.item())?; count].concat());
        match ty.kind() {
            TypeKind::Void => Ok(Vec::new()),
            TypeKind::Integer(bits) | TypeKind::Float(bits @ (32 | 64)) => {
                Ok(vec![Number::constant(self.word, bits, 0)])
            }
            TypeKind::Pointer(_) => Ok(vec![Number::constant(self.word, 64, 0)]),
            TypeKind::Vector(count) => repeated(count as usize),
            TypeKind::Array(count) => repeated(count as usize),
            TypeKind::Struct => Ok(ty
                .fields()
                .into_iter()
                .map(|field| self.zeros(field))
                .collect::<Result<Vec<_>, _>>()?
                .concat()),
            TypeKind::Float(bits) => Err(unsupported(&format!("`f{bits}`"))),
            _ => Err(unsupported(&format!("the type `{ty:?}`"))),
        }
    }
}

pub fn unsupported(what: &str) -> Refusal {
    Refusal::new(
        format!("uses {what}, which has no form on this device"),
        ELSEWHERE,
    )
}
