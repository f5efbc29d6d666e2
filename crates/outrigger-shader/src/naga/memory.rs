//! Buffers, arrays, arguments and atomics.

use std::num::NonZeroU32;

use ::naga::{
    self as naga, AddressSpace, ArraySize, AtomicFunction, BinaryOperator, Expression, Handle,
    Scalar, Span, StorageAccess, TypeInner,
};
use outrigger_ir::{
    Access, Argument, Half, Kernel, Memory, Op, Statement, Type, Update, Usage, Value,
};

use super::{Expr, Writer, scalar};
use crate::{Group, bindings};

/// One storage binding of group 0. The uniform block of arguments follows the last.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    /// The number of the buffer that it shows.
    pub buffer: u32,
    /// The bytes of each item.
    pub stride: u32,
    /// What the kernel does with that buffer.
    pub usage: Usage,
}

/// A kernel's storage bindings, in order.
pub fn slots(kernel: &Kernel) -> Vec<Slot> {
    let views = |(buffer, usage): (u32, Usage)| {
        [Some(4), usage.atomics_64.then_some(8)]
            .into_iter()
            .flatten()
            .map(move |stride| Slot {
                buffer,
                stride,
                usage,
            })
    };
    bindings(kernel).into_iter().flat_map(views).collect()
}

impl Writer {
    pub(super) fn declare_memories(&mut self, kernel: &Kernel, group: Group) -> Result<(), String> {
        let is_beyond_words = |statement: &Statement| match statement {
            Statement::Store(access, _) | Statement::Let(_, Op::Load(access)) => access.bytes != 4,
            Statement::Let(_, Op::Atomic(_, access, _)) => {
                access.bytes == 8 && access.memory == Memory::Shared
            }
            Statement::Let(result, Op::Argument(..) | Op::Index(_)) => result.ty() != Type::U32,
            _ => false,
        };
        if kernel.has(is_beyond_words) {
            return Err("it needs accesses wider or narrower than 32 bits, such as 64-bit atomics in shared memory; use `AtomicU32`".into());
        }
        let slots = slots(kernel);
        for (
            &Slot {
                buffer,
                stride,
                usage,
            },
            binding,
        ) in slots.iter().zip(0..)
        {
            let ty = self.array_type(stride, usage, ArraySize::Dynamic);
            let access = if usage.writes {
                StorageAccess::LOAD | StorageAccess::STORE
            } else {
                StorageAccess::LOAD
            };
            let pointer = self.global(
                format!("buffer{binding}"),
                AddressSpace::Storage { access },
                Some(binding),
                ty,
            );
            if self.dialect.marks_coherence && (usage.atomics_32 || usage.atomics_64) {
                let newest = self.module.global_variables.iter_mut().next_back();
                newest.expect("it was just added").1.memory_decorations =
                    naga::MemoryDecorations::COHERENT;
            }
            self.arrays
                .insert((Memory::Buffer(buffer), stride), pointer);
        }
        for (memory, usage) in kernel.usage() {
            let pointer = match memory {
                Memory::Private(index) => self.local_array(usage, kernel.arrays[index as usize]),
                Memory::Shared => {
                    let ty = self.array_type(4, usage, length(group.shared_bytes, 4));
                    self.global("tile".into(), AddressSpace::WorkGroup, None, ty)
                }
                _ => continue,
            };
            self.arrays.insert((memory, 4), pointer);
        }
        // Every API lays an array of `vec4` out without gaps.
        let base = self.add_type(TypeInner::Vector {
            size: naga::VectorSize::Quad,
            scalar: Scalar::U32,
        });
        let ty = self.add_type(TypeInner::Array {
            base,
            size: length(4 * self.arguments.len() as u32, 16),
            stride: 16,
        });
        self.argument_block = Some(self.global(
            "arguments".into(),
            AddressSpace::Uniform,
            Some(slots.len() as u32),
            ty,
        ));
        Ok(())
    }

    /// It lies in a struct, because glslang cannot read the HLSL with which naga clears a bare array.
    fn local_array(&mut self, usage: Usage, bytes: u32) -> Expr {
        let words = naga::StructMember {
            name: Some("words".into()),
            ty: self.array_type(4, usage, length(bytes, 4)),
            binding: None,
            offset: 0,
        };
        let ty = self.add_type(TypeInner::Struct {
            members: vec![words],
            span: bytes.max(1).next_multiple_of(4),
        });
        let base = self.local(ty);
        self.add(Expression::AccessIndex { base, index: 0 })
    }

    fn array_type(&mut self, stride: u32, usage: Usage, size: ArraySize) -> Handle<naga::Type> {
        let item = Scalar {
            kind: naga::ScalarKind::Uint,
            width: stride as u8,
        };
        let base = self.add_type(if usage.atomics_32 || stride == 8 {
            TypeInner::Atomic(item)
        } else {
            TypeInner::Scalar(item)
        });
        self.add_type(TypeInner::Array { base, size, stride })
    }

    fn global(
        &mut self,
        name: String,
        space: AddressSpace,
        binding: Option<u32>,
        ty: Handle<naga::Type>,
    ) -> Expr {
        let binding = binding.map(|binding| naga::ResourceBinding { group: 0, binding });
        let variable = naga::GlobalVariable {
            name: Some(name),
            space,
            binding,
            ty,
            init: None,
            memory_decorations: naga::MemoryDecorations::empty(),
        };
        let variable = self
            .module
            .global_variables
            .append(variable, Span::UNDEFINED);
        self.add(Expression::GlobalVariable(variable))
    }

    pub(super) fn argument(&mut self, field: (Type, Argument, Half)) -> Expr {
        let position = self
            .arguments
            .iter()
            .position(|&known| known == field)
            .expect("the block has each argument") as u32;
        let block = self.argument_block.expect("it is declared first");
        let pointer = [position / 4, position % 4]
            .into_iter()
            .fold(block, |base, index| {
                self.add(Expression::AccessIndex { base, index })
            });
        self.add(Expression::Load { pointer })
    }

    /// A pointer to what an access names.
    pub(super) fn element(&mut self, access: &Access) -> Expr {
        // naga refuses a constant index beyond an array even in code that never runs, so each is computed.
        let (offset, shift) = (self.value(access.offset), self.word(access.bytes.ilog2()));
        let index = self.binary(BinaryOperator::ShiftRight, offset, shift);
        self.add(Expression::Access {
            base: self.arrays[&(access.memory, access.bytes)],
            index,
        })
    }

    pub(super) fn atomic(
        &mut self,
        ty: Type,
        update: Update,
        access: &Access,
        operands: &[Value],
    ) -> Expr {
        let (pointer, operands): (_, Vec<_>) = (
            self.element(access),
            operands
                .iter()
                .map(|&operand| self.value(operand))
                .collect(),
        );
        let fun = match update {
            Update::Load => return self.add(Expression::Load { pointer }),
            Update::CompareExchange => {
                return self.compare_exchange(scalar(ty), pointer, operands[0], operands[1]);
            }
            Update::Exchange => AtomicFunction::Exchange { compare: None },
            Update::Add => AtomicFunction::Add,
            Update::And => AtomicFunction::And,
            Update::Or => AtomicFunction::InclusiveOr,
            Update::Xor => AtomicFunction::ExclusiveOr,
            Update::Min => AtomicFunction::Min,
            Update::Max => AtomicFunction::Max,
        };
        let ty = self.scalar_type(scalar(ty));
        let result = self.add(Expression::AtomicResult {
            ty,
            comparison: false,
        });
        self.push(naga::Statement::Atomic {
            pointer,
            fun,
            value: operands[0],
            result: Some(result),
        });
        result
    }

    fn compare_exchange(
        &mut self,
        scalar: Scalar,
        pointer: Expr,
        expected: Expr,
        value: Expr,
    ) -> Expr {
        let ty = self.module.generate_predeclared_type(
            naga::PredeclaredType::AtomicCompareExchangeWeakResult(scalar),
        );
        let attempt = |this: &mut Self| {
            let base = this.add(Expression::AtomicResult {
                ty,
                comparison: true,
            });
            this.push(naga::Statement::Atomic {
                pointer,
                fun: AtomicFunction::Exchange {
                    compare: Some(expected),
                },
                value,
                result: Some(base),
            });
            [0, 1].map(|index| this.add(Expression::AccessIndex { base, index }))
        };
        if !self.dialect.is_metal {
            return attempt(self)[0];
        }
        let found = self.scalar_type(scalar);
        let found = self.local(found);
        let body = self.nested(|this| {
            let [old, exchanged] = attempt(this);
            this.push(naga::Statement::Store {
                pointer: found,
                value: old,
            });
            let differs = this.binary(BinaryOperator::NotEqual, old, expected);
            let (condition, accept) = (
                this.binary(BinaryOperator::LogicalOr, exchanged, differs),
                this.nested(|this| this.push(naga::Statement::Break)),
            );
            this.push(naga::Statement::If {
                condition,
                accept,
                reject: naga::Block::new(),
            });
        });
        self.push(naga::Statement::Loop {
            body,
            continuing: naga::Block::new(),
            break_if: None,
        });
        self.add(Expression::Load { pointer: found })
    }
}

/// The length of an array of at least that many bytes.
fn length(bytes: u32, stride: u32) -> ArraySize {
    ArraySize::Constant(NonZeroU32::new(bytes.div_ceil(stride)).unwrap_or(NonZeroU32::MIN))
}
