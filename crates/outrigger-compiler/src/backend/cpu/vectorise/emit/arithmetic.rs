//! Instructions that only compute, and loads that are the same for a whole row.

use outrigger_llvm::{Opcode, Predicate, Type, TypeKind, Value};

use super::super::Shape;
use super::super::calls::{self, Overload};
use super::super::shape::may_trap;
use super::Emitter;

impl<'c> Emitter<'_, 'c> {
    pub(super) fn compute_scalars(&mut self, instruction: Value<'c>) -> Vec<Value<'c>> {
        let shape = self.plan.shape(instruction);
        let is_uniform = instruction
            .operands()
            .into_iter()
            .all(|operand| self.plan.shape(operand) == Shape::UNIFORM);
        let mut pieces = Vec::new();
        for part in self.parts_of(shape) {
            let operands: Vec<_> = instruction
                .operands()
                .into_iter()
                .map(|operand| self.scalar(operand, part.row))
                .collect();
            // What LLVM knows of an instruction, such as that it does not wrap, holds only for the items that run it.
            let piece = match instruction.opcode() {
                Some(Opcode::Load | Opcode::Call) if calls::lanewise(instruction).is_none() => {
                    self.copy_with(instruction, &operands)
                }
                _ if is_uniform && !instruction.is(Opcode::Call) => {
                    self.copy_with(instruction, &operands)
                }
                _ => self.compute(instruction, &operands, instruction.ty()),
            };
            if self.plan.is_guessed(instruction) {
                self.test_guess(instruction, &operands, piece);
            }
            pieces.push(piece);
        }
        pieces
    }

    pub(super) fn copy_with(&self, instruction: Value<'c>, operands: &[Value<'c>]) -> Value<'c> {
        let copy = self.builder.copy(instruction);
        operands
            .iter()
            .enumerate()
            .for_each(|(index, &operand)| copy.set_operand(index, operand));
        copy
    }

    pub(super) fn compute_vectors(&mut self, instruction: Value<'c>) -> Vec<Value<'c>> {
        let (originals, ty) = (instruction.operands(), self.widen(instruction.ty()));
        let is_scalar = |index: usize| match instruction.opcode() {
            Some(Opcode::Call) => {
                index
                    + 1
                    + usize::from(calls::lanewise(instruction).is_some_and(|one| one.has_flag))
                    >= originals.len()
            }
            Some(Opcode::GetElementPtr) => self.plan.stride(originals[index]) == Some(0),
            Some(Opcode::Select) => index == 0 && self.plan.stride(originals[index]) == Some(0),
            _ => false,
        };
        let mut scalars: Vec<_> = (0..originals.len()).map(is_scalar).collect();
        // The result is a vector only if some operand is.
        scalars[0] &= scalars.contains(&false);
        let mut pieces = Vec::new();
        for part in self.parts_of(self.plan.shape(instruction)) {
            let operand = |(&original, &is_scalar): (&Value<'c>, &bool)| match is_scalar {
                true => self.scalar(original, part.row),
                false => self.vector(original, part),
            };
            let mut operands: Vec<_> = originals.iter().zip(&scalars).map(operand).collect();
            if let Some(mask) = self.mask_of(part).filter(|_| may_trap(instruction)) {
                operands[1] = self.builder.select(
                    mask,
                    operands[1],
                    self.splat(instruction.ty().constant(1)),
                );
            }
            let rewritten = self
                .divide_as_floats(instruction, &operands)
                .or_else(|| self.saturate(instruction, operands[0]));
            pieces.push(rewritten.unwrap_or_else(|| self.compute(instruction, &operands, ty)));
        }
        pieces
    }

    /// An instruction's operation on other operands, with no promise but its fast-math flags.
    pub(super) fn compute(
        &self,
        instruction: Value<'c>,
        operands: &[Value<'c>],
        ty: Type<'c>,
    ) -> Value<'c> {
        let builder = &self.builder;
        let result = match (instruction.opcode().expect("an instruction"), operands) {
            (Opcode::GetElementPtr, _) => builder.rebuild(instruction, operands),
            (Opcode::Call, [arguments @ .., _]) => {
                let intrinsic = calls::lanewise(instruction).expect("other calls run lane by lane");
                let overloads = match intrinsic.overload {
                    Overload::Result => vec![ty],
                    Overload::Operand => vec![arguments[0].ty()],
                    Overload::ResultAndOperand => vec![ty, arguments[0].ty()],
                };
                let mut arguments = arguments.to_vec();
                if let (true, [_, poisons]) = (
                    intrinsic.has_flag && intrinsic.name != "is.fpclass",
                    &mut arguments[..],
                ) {
                    *poisons = poisons.ty().zero();
                }
                builder.call(
                    self.plan
                        .module
                        .intrinsic(&format!("llvm.{}", intrinsic.name), &overloads),
                    &arguments,
                )
            }
            (Opcode::Select, &[condition, then, otherwise]) => {
                self.blend(condition, then, otherwise)
            }
            (Opcode::ICmp | Opcode::FCmp, &[left, right]) => {
                builder.compare(instruction.predicate().expect("a comparison"), left, right)
            }
            (Opcode::ExtractValue, &[whole]) => instruction
                .indices()
                .into_iter()
                .fold(whole, |whole, index| builder.field(whole, index)),
            (Opcode::InsertValue, &[whole, field]) => {
                self.insert(whole, &instruction.indices(), field)
            }
            (Opcode::Freeze, &[value]) => builder.freeze(value),
            (Opcode::FNeg, &[value]) => builder.negate_float(value),
            (Opcode::Or, &[left, right])
                if instruction.is_disjoint_or() && self.plan.stride(instruction).is_some() =>
            {
                builder.binary(Opcode::Add, left, right)
            }
            (opcode, &[value]) => builder.cast(opcode, value, ty),
            (opcode, &[left, right]) => builder.binary(opcode, left, right),
            _ => panic!("{instruction:?} has no vector form"),
        };
        instruction
            .fast_math()
            .map_or(result, |liberties| result.allow(liberties))
    }

    fn insert(&self, whole: Value<'c>, path: &[u32], field: Value<'c>) -> Value<'c> {
        match path.split_first() {
            Some((&index, rest)) => self.builder.with_field(
                whole,
                index,
                self.insert(self.builder.field(whole, index), rest, field),
            ),
            None => field,
        }
    }

    /// No SIMD unit divides integers, but the quotient of two of up to 32 bits is exact in an `f64`.
    fn divide_as_floats(
        &self,
        instruction: Value<'c>,
        operands: &[Value<'c>],
    ) -> Option<Value<'c>> {
        let (to_float, to_integer) = match instruction.opcode()? {
            Opcode::UDiv | Opcode::URem => (Opcode::UiToFp, Opcode::FpToUi),
            Opcode::SDiv | Opcode::SRem => (Opcode::SiToFp, Opcode::FpToSi),
            _ => return None,
        };
        if instruction.ty().integer_bits()? > 32 || instruction.operand(1).is_constant() {
            return None;
        }
        let (builder, real) = (&self.builder, self.widen(self.plan.module.context().f64()));
        let [dividend, divisor] = [0, 1].map(|index| builder.cast(to_float, operands[index], real));
        let quotient = builder.cast(
            to_integer,
            builder.binary(Opcode::FDiv, dividend, divisor),
            operands[0].ty(),
        );
        Some(match instruction.opcode()? {
            Opcode::UDiv | Opcode::SDiv => quotient,
            _ => builder.binary(
                Opcode::Sub,
                operands[0],
                builder.binary(Opcode::Mul, quotient, operands[1]),
            ),
        })
    }

    /// Rust's `as` from a float to an integer, which LLVM would do lane by lane on x86.
    fn saturate(&self, instruction: Value<'c>, value: Value<'c>) -> Option<Value<'c>> {
        let (ty, real, builder) = (instruction.ty(), value.ty().item(), &self.builder);
        let bits = ty.integer_bits().filter(|bits| {
            (8..=64).contains(bits) && matches!(real.kind(), TypeKind::Float(32 | 64))
        })?;
        let (opcode, least, beyond) = match calls::lanewise(instruction)?.name {
            "fptosi.sat" => (Opcode::FpToSi, -(1i128 << (bits - 1)), 1i128 << (bits - 1)),
            "fptoui.sat" => (Opcode::FpToUi, 0, 1 << bits),
            _ => return None,
        };
        let test = |predicate, limit: i128| {
            builder.compare(predicate, value, self.splat(real.real(limit as f64)))
        };
        let number = |number: i128| self.splat(ty.constant(number as u64));
        let low = builder.select(test(Predicate::Ole, least), number(least), number(0));
        let inside = builder.select(
            test(Predicate::Ogt, least),
            builder.cast(opcode, value, self.widen(ty)),
            low,
        );
        Some(builder.select(test(Predicate::Oge, beyond), number(beyond - 1), inside))
    }
}
