//! Lowers each instruction but for phis, branches and calls. A vector is lowered lane by lane.

use outrigger_ir::{Builder, Operator, Statement, Type};
use outrigger_llvm::{self as llvm, Opcode, Predicate, TypeKind, Value};

use super::atomics::{self, Action};
use super::function::{Lowering, unsupported};
use super::memory::Pointer;
use super::number::Number;
use super::{divide, floats};
use crate::report::Refusal;

impl<'c> Lowering<'_, 'c> {
    pub fn instruction(&mut self, instruction: Value<'c>) -> Result<Vec<Number>, Refusal> {
        use Opcode::*;
        let (operands, shape) = (instruction.operands(), self.zeros(instruction.ty())?);
        let opcode = instruction
            .opcode()
            .ok_or_else(|| unsupported("unwinding"))?;
        Ok(match opcode {
            Call => self.call(instruction)?,
            Fence => {
                self.b.push(Statement::Fence);
                shape
            }
            _ if instruction.ordering().is_some() => self.atomic(instruction)?,
            Load => {
                let pointer = self.pointer(operands[0], instruction.alignment())?;
                self.load(&pointer, instruction.ty())?
            }
            Store => {
                let pointer = self.pointer(operands[1], instruction.alignment())?;
                self.store(&pointer, operands[0].ty(), &self.value(operands[0])?)?;
                shape
            }
            GetElementPtr => vec![self.element_address(instruction)?],
            Freeze => self.value(operands[0])?,
            BitCast => {
                let lanes = self.value(operands[0])?;
                let whole = Number::concatenate(&mut self.b, &lanes);
                let mut parts = split(&mut self.b, &whole, &shape);
                // One of the choices may be the bits of an infinity.
                if self.word == Type::U32
                    && matches!(instruction.ty().item().kind(), TypeKind::Float(_))
                    && matches!(operands[0].opcode(), Some(Select | Phi))
                {
                    for part in &mut parts {
                        *part = floats::pin_again(&mut self.b, part);
                    }
                }
                parts
            }
            ExtractValue | InsertValue => {
                let (mut whole, start) = (
                    self.value(operands[0])?,
                    self.position(operands[0].ty(), &instruction.indices())?,
                );
                if opcode == ExtractValue {
                    return Ok(whole[start..][..shape.len()].into());
                }
                self.value(operands[1])?
                    .into_iter()
                    .enumerate()
                    .for_each(|(index, number)| whole[start + index] = number);
                whole
            }
            ExtractElement | InsertElement => {
                let (mut lanes, index) = (
                    self.value(operands[0])?,
                    self.scalar(operands[operands.len() - 1])?.low(&mut self.b),
                );
                let mut carried = if opcode == InsertElement {
                    self.scalar(operands[1])?
                } else {
                    lanes[0].clone()
                };
                for (position, lane) in (0..).zip(&mut lanes) {
                    let is_chosen = self.b.with(Operator::Equal, index, position);
                    let (target, source) = if opcode == InsertElement {
                        (lane, &carried)
                    } else {
                        (&mut carried, &*lane)
                    };
                    *target = Number::select(&mut self.b, is_chosen, source, target);
                }
                if opcode == InsertElement {
                    lanes
                } else {
                    vec![carried]
                }
            }
            ShuffleVector => {
                let lanes = [self.value(operands[0])?, self.value(operands[1])?].concat();
                instruction
                    .shuffle_mask()
                    .into_iter()
                    .map(|lane| lanes[lane.unwrap_or(0) as usize].clone())
                    .collect()
            }
            FAdd | FSub
                if operands
                    .iter()
                    .any(|&operand| contracts(instruction, operand)) =>
            {
                self.contracted(instruction)?
            }
            _ => self.each_lane(&operands, &shape, |b, lane| {
                Ok(vec![scalar(b, instruction, opcode, lane, shape[0].bits)?])
            })?,
        })
    }

    /// Applies a function to each lane of some operands, of which a scalar stands for all. Where it has several
    /// results, all lanes of the first come first.
    pub fn each_lane(
        &mut self,
        operands: &[Value<'c>],
        shape: &[Number],
        apply: impl Fn(&mut Builder, &[Number]) -> Result<Vec<Number>, Refusal>,
    ) -> Result<Vec<Number>, Refusal> {
        let operands: Vec<_> = operands
            .iter()
            .map(|&operand| self.value(operand))
            .collect::<Result<_, _>>()?;
        let count = operands
            .iter()
            .map(Vec::len)
            .max()
            .unwrap_or(1)
            .min(shape.len());
        let lane = |index: usize| {
            operands
                .iter()
                .map(|lanes| lanes[index % lanes.len()].clone())
                .collect::<Vec<_>>()
        };
        let results: Vec<_> = (0..count)
            .map(|index| apply(&mut self.b, &lane(index)))
            .collect::<Result<_, _>>()?;
        Ok((0..shape.len())
            .map(|index| results[index % count][index / count].clone())
            .collect())
    }

    /// A sum or a difference, fused with the product that is one of its operands.
    fn contracted(&mut self, sum: Value<'c>) -> Result<Vec<Number>, Refusal> {
        let side = usize::from(!contracts(sum, sum.operand(0)));
        let operands = [sum.operand(side).operands(), vec![sum.operand(1 - side)]].concat();
        self.each_lane(&operands, &self.zeros(sum.ty())?, |b, lane| {
            let mut lane = lane.to_vec();
            if sum.is(Opcode::FSub) {
                lane[2 - 2 * side] = floats::negate(b, &lane[2 - 2 * side]);
            }
            Ok(vec![floats::apply(
                b,
                Operator::MulAdd,
                &[&lane[0], &lane[1], &lane[2]],
            )])
        })
    }

    fn element_address(&mut self, instruction: Value<'c>) -> Result<Number, Refusal> {
        let (mut address, mut ty) = (
            self.scalar(instruction.operand(0))?,
            instruction.indexed_type().array(0),
        );
        for &index in &instruction.operands()[1..] {
            let step = match (ty.kind(), index.as_unsigned()) {
                (TypeKind::Struct, Some(field)) => {
                    let offset = self.module.offset_of(ty, field as usize);
                    ty = ty.fields()[field as usize];
                    address.like(offset.into())
                }
                _ => {
                    ty = ty.item();
                    let size = address.like(self.module.size_of(ty).into());
                    self.scalar(index)?
                        .resize_signed(&mut self.b, 64)
                        .mul(&mut self.b, &size)
                }
            };
            address = address.add(&mut self.b, &step);
        }
        Ok(address)
    }

    /// The number of scalars before a member of a struct or an array.
    fn position(&self, mut ty: llvm::Type<'c>, path: &[u32]) -> Result<usize, Refusal> {
        let mut position = 0;
        for &index in path {
            let members = self.members(ty).unwrap_or_default();
            for &(_, earlier) in &members[..index as usize] {
                position += self.zeros(earlier)?.len();
            }
            ty = members[index as usize].1;
        }
        Ok(position)
    }

    /// The offsets and types of a struct's or an array's members.
    fn members(&self, ty: llvm::Type<'c>) -> Option<Vec<(u64, llvm::Type<'c>)>> {
        match ty.kind() {
            TypeKind::Struct => Some(
                ty.fields()
                    .into_iter()
                    .enumerate()
                    .map(|(index, field)| (self.module.offset_of(ty, index), field))
                    .collect(),
            ),
            TypeKind::Array(count) => Some(
                (0..count)
                    .map(|index| (index * self.module.size_of(ty.item()), ty.item()))
                    .collect(),
            ),
            _ => None,
        }
    }

    fn load(&mut self, pointer: &Pointer, ty: llvm::Type<'c>) -> Result<Vec<Number>, Refusal> {
        let Some(members) = self.members(ty) else {
            let (whole, shape) = (
                pointer.load(&mut self.b, self.module.access_size_of(ty) as u32),
                self.zeros(ty)?,
            );
            return Ok(split(&mut self.b, &whole, &shape));
        };
        let mut numbers = Vec::new();
        for (offset, member) in members {
            let pointer = pointer.offset(&mut self.b, offset);
            numbers.extend(self.load(&pointer, member)?);
        }
        Ok(numbers)
    }

    fn store(
        &mut self,
        pointer: &Pointer,
        ty: llvm::Type<'c>,
        mut numbers: &[Number],
    ) -> Result<(), Refusal> {
        let Some(members) = self.members(ty) else {
            let whole = Number::concatenate(&mut self.b, numbers)
                .resize(&mut self.b, 8 * self.module.access_size_of(ty) as u32);
            pointer.store(&mut self.b, &whole);
            return Ok(());
        };
        for (offset, member) in members {
            let (own, rest) = numbers.split_at(self.zeros(member)?.len());
            let pointer = pointer.offset(&mut self.b, offset);
            self.store(&pointer, member, own)?;
            numbers = rest;
        }
        Ok(())
    }

    fn atomic(&mut self, instruction: Value<'c>) -> Result<Vec<Number>, Refusal> {
        let pointer = self.pointer(
            instruction.accessed_address().expect("it is no fence"),
            instruction.alignment(),
        )?;
        let operand = |index| self.scalar(instruction.operand(index));
        let (bits, action) = match instruction.opcode() {
            Some(Opcode::Load) => (self.zeros(instruction.ty())?[0].bits, Action::Load),
            Some(Opcode::Store) => (
                operand(0)?.bits,
                Action::Update(llvm::Update::Exchange, operand(0)?),
            ),
            Some(Opcode::CompareExchange) => (
                operand(1)?.bits,
                Action::CompareExchange(operand(1)?, operand(2)?),
            ),
            _ => (
                operand(1)?.bits,
                Action::Update(
                    instruction
                        .update()
                        .ok_or_else(|| unsupported("this atomic operation"))?,
                    operand(1)?,
                ),
            ),
        };
        let ordering = instruction.ordering().expect("it is atomic");
        match (bits, &action) {
            (65.., _) => return Err(unsupported("128-bit atomics")),
            (64, Action::Update(update, amount)) if self.splits_atomics => {
                atomics::count_in_halves(&mut self.b, &pointer, *update, amount);
                return Ok(Vec::new());
            }
            (64, Action::Load) if self.splits_atomics => {
                return Ok(vec![atomics::load_in_halves(
                    &mut self.b,
                    &pointer,
                    ordering,
                )]);
            }
            _ => {}
        }
        let old = atomics::act(&mut self.b, &pointer, bits, &action, ordering);
        let Action::CompareExchange(expected, _) = action else {
            return Ok(vec![old]);
        };
        let succeeded = old.equals(&mut self.b, &expected);
        Ok(vec![old, Number::of(&mut self.b, self.word, succeeded)])
    }
}

/// One lane of an instruction whose result has that many bits.
fn scalar(
    b: &mut Builder,
    instruction: Value,
    opcode: Opcode,
    operands: &[Number],
    bits: u32,
) -> Result<Number, Refusal> {
    use Opcode::*;
    let is_exact = floats::is_exact(instruction);
    let (word, pins) = (operands[0].word, is_exact && operands[0].word == Type::U32);
    let conversion = if matches!(opcode, SiToFp | FpToSi) {
        Operator::ConvertSigned
    } else {
        Operator::Convert
    };
    Ok(match (opcode, operands) {
        (Select, [condition, then, otherwise]) => {
            Number::select(b, condition.limbs[0], then, otherwise)
        }
        (Trunc | ZExt | PtrToInt | PtrToAddr | IntToPtr, [x]) => x.resize(b, bits),
        (SExt, [x]) => x.resize_signed(b, bits),
        (FNeg, [x]) => floats::negate(b, x),
        (FpTrunc | FpExt, [x]) => {
            let resized = floats::resize(b, x, bits);
            if word == Type::U32 {
                floats::pin(b, &resized)
            } else {
                resized
            }
        }
        (UiToFp | SiToFp, [x]) if x.bits <= 128 => {
            // A driver would take a conversion back to an integer for the inverse.
            let float = floats::from_integer(b, conversion, x, bits);
            if pins { floats::pin(b, &float) } else { float }
        }
        (FpToUi | FpToSi, [x]) => floats::to_integer(b, conversion, x, bits),
        (ICmp | FCmp, [x, y]) => {
            let predicate = instruction.predicate().expect("it is a comparison");
            let holds = if opcode == ICmp {
                compare(b, predicate, x, y)
            } else {
                floats::compare(b, predicate, x, y, is_exact)
            };
            Number::of(b, word, holds)
        }
        (FAdd | FSub | FMul | FDiv, [x, y]) => {
            // A driver would fold `x - x` and `x * 0` to 0, and divide by a constant through its reciprocal.
            let is_twice = matches!(opcode, FSub | FDiv) && x.limbs == y.limbs;
            let other = (pins && is_twice).then(|| floats::pin_again(b, y));
            let [x, y] = [x, other.as_ref().unwrap_or(y)].map(|operand| {
                let is_constant = operand.limbs.iter().all(|limb| limb.bits().is_some());
                let is_tempting = is_constant
                    && (opcode == FDiv || floats::abs(b, operand).is_zero(b).bits() == Some(1));
                if pins && is_tempting {
                    floats::pin(b, operand)
                } else {
                    operand.clone()
                }
            });
            let operator = [
                (FAdd, Operator::Add),
                (FSub, Operator::Sub),
                (FMul, Operator::Mul),
            ]
            .into_iter()
            .find(|pair| pair.0 == opcode);
            let result = floats::apply(b, operator.map_or(Operator::Div, |pair| pair.1), &[&x, &y]);
            if pins && !instruction.users().iter().all(|user| user.is(Store)) {
                floats::pin(b, &result)
            } else {
                result
            }
        }
        (_, [x, y]) => arithmetic(b, opcode, x, y)
            .ok_or_else(|| unsupported(&format!("LLVM's `{opcode:?}`")))?,
        _ => return Err(unsupported(&format!("LLVM's `{opcode:?}`"))),
    })
}

pub fn arithmetic(b: &mut Builder, opcode: Opcode, x: &Number, y: &Number) -> Option<Number> {
    let shift = |b: &mut Builder, operator| {
        let amount = y.low(b);
        x.shift(b, operator, amount)
    };
    let part = usize::from(matches!(opcode, Opcode::URem | Opcode::SRem));
    Some(match opcode {
        Opcode::Add => x.add(b, y),
        Opcode::Sub => x.sub(b, y),
        Opcode::Mul => x.mul(b, y),
        Opcode::UDiv | Opcode::URem => divide::unsigned(b, x, y)[part].clone(),
        Opcode::SDiv | Opcode::SRem => divide::signed(b, x, y)[part].clone(),
        Opcode::And => x.bitwise(b, Operator::And, y),
        Opcode::Or => x.bitwise(b, Operator::Or, y),
        Opcode::Xor => x.bitwise(b, Operator::Xor, y),
        Opcode::Shl => shift(b, Operator::Shl),
        Opcode::LShr => shift(b, Operator::Shr),
        Opcode::AShr => shift(b, Operator::ShrSigned),
        _ => return None,
    })
}

fn compare(b: &mut Builder, predicate: Predicate, x: &Number, y: &Number) -> outrigger_ir::Value {
    use Predicate::*;
    let holds = match predicate {
        Ult | Uge => x.is_less(b, y),
        Ugt | Ule => y.is_less(b, x),
        Slt | Sge => x.is_less_signed(b, y),
        Sgt | Sle => y.is_less_signed(b, x),
        _ => x.equals(b, y),
    };
    if matches!(predicate, Ne | Uge | Ule | Sge | Sle) {
        b.not(holds)
    } else {
        holds
    }
}

/// Whether a sum may be fused with one of its operands.
fn contracts(sum: Value, operand: Value) -> bool {
    operand.is(Opcode::FMul)
        && !floats::is_exact(sum)
        && !floats::is_exact(operand)
        && operand.users().len() == 1
}

/// Cuts a number into the lanes of a shape.
fn split(b: &mut Builder, whole: &Number, shape: &[Number]) -> Vec<Number> {
    (0..)
        .zip(shape)
        .map(|(index, lane)| whole.field(b, index * lane.bits, lane.bits))
        .collect()
}
