//! Loads, stores, atomics and the stack.

use std::ops::Range;

use super::{Decoder, Symbol, bits, compare, float, integer};
use crate::card;
use crate::memory::window;
use crate::program::op::{
    Access, Atomic, FRAME, Flow, Guard, Input, Mode, Op, Register, Scope, Slot, Update, formula,
};
use crate::ptx::Result;
use crate::ptx::syntax::{Form, Operand};
use crate::ptx::types::{Space, Type};

const STORABLE: &str = "b8 b16 b32 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64";

impl Access {
    /// A plain access to the start of a slot in the frame.
    pub fn of_slot(slot: Slot, ty: Type) -> Self {
        Self {
            base: Input::Register(FRAME),
            offset: slot.offset.into(),
            narrow: false,
            space: Space::Local,
            ty,
            count: 1,
            scope: Scope::Weak,
            acquire: false,
            release: false,
            speculative: false,
        }
    }

    /// The access that moves a register variable, whose first register is `first`, to or from a slot; and its registers.
    pub fn of_register(
        slot: Slot,
        first: Register,
        ty: Type,
        vector: u8,
    ) -> (Self, Range<Register>) {
        let count = vector * ty.bits.div_ceil(64);
        let ty = if ty.bits > 64 {
            Type::B64
        } else if ty.count > 1 {
            Type::B32
        } else {
            ty
        };
        (
            Self {
                count,
                ..Self::of_slot(slot, ty)
            },
            first..first + Register::from(count),
        )
    }
}

impl<'a> Decoder<'a, '_> {
    /// With no clusters, a cluster is one block.
    pub fn scope(&mut self) -> Option<Scope> {
        self.one_of(&["cta", "cluster", "gpu", "sys"]).map(|index| {
            if index < 2 {
                Scope::Block
            } else {
                Scope::Device
            }
        })
    }

    /// Takes the modifiers that only tune caches, and the operand that goes with one of them.
    fn cache_modifiers(&mut self) {
        if self.flag("L2::cache_hint") {
            self.operands = self.operands.split_last().map_or(&[], |(_, others)| others);
        }
        // Older targets have no `relaxed`. Code such as CUB's gets its effect by going past the first cache.
        let has = |names: &[&str]| names.iter().any(|name| self.modifiers.contains(name));
        if self.linker.program.target < 70
            && matches!(self.opcode, "ld" | "st")
            && has(&["cg", "cv", "wt"])
            && !has(&["nc", "volatile"])
        {
            self.modifiers.push("volatile");
        }
        self.modifiers.retain(|name| {
            !(matches!(
                *name,
                "ca" | "cg" | "cs" | "lu" | "cv" | "wb" | "wt" | "nc" | "mmio"
            ) || name.starts_with("L1::")
                || name.starts_with("L2::"))
        });
    }

    /// Takes the modifiers of an access. Gives its type and vector length as written.
    fn access(&mut self, address: &Operand<'a>, allowed: &str) -> Result<(Access, Type, usize)> {
        let count = self
            .one_of(&["v2", "v4", "v8"])
            .map_or(1, |index| 2 << index);
        let ty = self.ty(allowed)?;
        if ty.size() * count as u64 > 16 {
            return self.error("moves at most 16 bytes at once");
        }
        let space = self.take(Space::named).unwrap_or(Space::Generic);
        let mut access = self.address(address, space)?;
        (access.ty, access.count) = if ty.bits > 64 {
            (Type::B64, 2 * count as u8)
        } else {
            (ty, count as u8)
        };
        if ty.count > 1 {
            access.ty = Type::B32;
        }
        let order = self.one_of(&[
            "weak", "volatile", "relaxed", "acquire", "release", "acq_rel",
        ]);
        (access.acquire, access.release) =
            (matches!(order, Some(3 | 5)), matches!(order, Some(4 | 5)));
        if order > Some(0) || matches!(self.opcode, "atom" | "red") {
            access.scope = self.scope().unwrap_or(Scope::Device);
            self.function().can_signal |= matches!(access.space, Space::Global | Space::Generic);
        }
        Ok((access, ty, count))
    }

    pub fn address(&mut self, operand: &Operand<'a>, mut space: Space) -> Result<Access> {
        let at = operand.at;
        let (name, offset) = match operand.form {
            Form::Address(name, offset) => (name, offset),
            Form::Element(name, _, index) => {
                (Some(name), index.wrapping_mul(self.stride(at, name)?))
            }
            _ => return at.error("expected an address in brackets"),
        };
        let mut access = Access {
            base: Input::ZERO,
            offset,
            ..Access::of_slot(Slot { offset: 0, size: 0 }, Type::B32)
        };
        let mut in_frame = !self.function().is_kernel;
        if let Some(name) = name {
            let (declared, start) = match self.symbol(at, name)? {
                Symbol::Static { space, address, .. } => (space, address),
                Symbol::Frame { space, slot, .. } => {
                    (access.base, in_frame) = (Input::Register(FRAME), true);
                    (space, slot.offset.into())
                }
                symbol => {
                    access.base = Input::Register(self.register(at, name, None, Type::B32)?);
                    access.narrow =
                        matches!(symbol, Symbol::Register { ty, .. } if ty.total_bits() == 32);
                    (space, 0)
                }
            };
            if space != Space::Generic
                && space != declared
                && (space, declared) != (Space::Local, Space::Parameter)
            {
                return at.error(format!(
                    "`{name}` is in {} memory, not {}",
                    declared.name(),
                    space.name()
                ));
            }
            space = declared;
            access.offset = offset.wrapping_add_unsigned(start);
        }
        if let Form::Element(name, Some(index), _) = operand.form {
            access.base = self.indexed(at, access.base, name, index)?;
        }
        access.space = if space == Space::Parameter && in_frame {
            Space::Local
        } else {
            space
        };
        Ok(access)
    }

    pub fn load(&mut self) -> Result<()> {
        self.cache_modifiers();
        let [d, a] = self.operands()?;
        let (access, ty, count) = self.access(a, STORABLE)?;
        let results = self.targets(d, ty, count)?;
        let parameter_end = self
            .function()
            .parameters
            .last()
            .map_or(0, |last| last.offset + last.size);
        let offset = (access.offset as u64).wrapping_sub(card::PARAMETER_BANK.into());
        let is_parameter = access.space == Space::Parameter && access.base == Input::ZERO;
        if is_parameter
            && (access.offset as u64).is_multiple_of(access.size())
            && offset.saturating_add(access.size()) <= parameter_end.into()
        {
            for (index, result) in (0..).zip(results) {
                self.emit(Op::Parameter(
                    result,
                    (offset + index * access.ty.size()) as u32,
                    access.ty,
                ));
            }
        } else {
            self.emit(Op::Load(access, results.into()));
        }
        Ok(())
    }

    pub fn store(&mut self) -> Result<()> {
        self.cache_modifiers();
        let [a, b] = self.operands()?;
        let (access, ty, count) = self.access(a, STORABLE)?;
        if matches!(access.space, Space::Constant | Space::Parameter) {
            return self.error(&format!("cannot write {} memory", access.space.name()));
        }
        let values = self.sources(b, ty, count)?;
        self.emit(Op::Store(access, values.into()));
        Ok(())
    }

    pub fn atomic(&mut self) -> Result<()> {
        const OPERATIONS: [&str; 10] = [
            "add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas",
        ];
        self.cache_modifiers();
        let returns = usize::from(self.opcode == "atom");
        let operation = OPERATIONS[self.required(&OPERATIONS[..8 + 2 * returns])?];
        let (result, operands) = self
            .operand_count(returns + 2 + usize::from(operation == "cas"))?
            .split_at(returns);
        let allowed = match operation {
            "add" => "u32 s32 u64 s64 f16 f16x2 bf16 bf16x2 f32 f64",
            "min" | "max" => "u32 s32 u64 s64 f16 f16x2 bf16 bf16x2",
            "inc" | "dec" => "u32",
            "cas" => "b16 b32 b64 b128",
            "exch" => "b32 b64 b128",
            _ => "b32 b64",
        };
        let (mut access, ty, count) = self.access(&operands[0], allowed)?;
        if !matches!(access.space, Space::Generic | Space::Global | Space::Shared) {
            return self.error("works on global and shared memory only");
        }
        access.speculative =
            operation == "cas" || (ty.bits == 32 && ["and", "or", "xor"].contains(&operation));
        if ty.is_float() && ty.bits == 16 {
            self.required(&["noftz"])?;
        }
        let update = update(operation, ty);
        let first = self.sources(&operands[1], ty, count)?;
        let second = operands
            .get(2)
            .map_or(Ok(vec![Input::ZERO; first.len()]), |operand| {
                self.sources(operand, ty, count)
            })?;
        let results = match result {
            [operand] if !matches!(operand.form, Form::Sink) => self.targets(operand, ty, count)?,
            _ => first.iter().map(|_| self.temporary()).collect(),
        };
        let elements = results
            .into_iter()
            .zip(first.into_iter().zip(second).map(Into::into))
            .collect();
        self.emit(Op::Atomic(Box::new(Atomic {
            access,
            update,
            elements,
            is_consulted: false,
        })));
        Ok(())
    }

    /// An asynchronous copy may finish at any time before it is waited for. Here it finishes at once.
    pub fn asynchronous_copy(&mut self) -> Result<()> {
        self.required(&["async"])?;
        if self.flag("mbarrier") {
            return self.arrive_after_copies();
        }
        if let Some(index) = self.one_of(&["commit_group", "wait_all", "wait_group"]) {
            return self.operand_count(index / 2).map(drop);
        }
        self.cache_modifiers();
        self.required(&["shared", "shared::cta"])?;
        self.required(&["global"])?;
        let operands = self.operand_count(self.operands.len().clamp(3, 4))?;
        let (to, from) = (
            self.address(&operands[0], Space::Shared)?,
            self.address(&operands[1], Space::Global)?,
        );
        let size @ (4 | 8 | 16) = self.immediate(&operands[2])? else {
            return self.error("copies 4, 8 or 16 bytes");
        };
        let words: Vec<_> = (0..size / 4).map(|_| self.temporary()).collect();
        let count = words.len() as u8;
        let whole = Op::Load(Access { count, ..from }, words.as_slice().into());
        let store = Op::Store(
            Access { count, ..to },
            words.iter().copied().map(Input::Register).collect(),
        );
        let Some(limit) = operands.get(3) else {
            self.emit(whole);
            self.emit(store);
            return Ok(());
        };
        let limit = match limit.form {
            Form::Name(name, _)
                if !matches!(
                    self.lookup(name),
                    Some(Symbol::Register { ty: Type::PRED, .. })
                ) =>
            {
                self.source(limit, Type::U32)?
            }
            Form::Value(_) => self.source(limit, Type::U32)?,
            _ => {
                let sources = [
                    (Input::ZERO, 32),
                    (self.constant(size), 32),
                    (self.source(limit, Type::PRED)?, 1),
                ];
                self.intermediate(compare::SELECT, Mode::of(Type::U32), &sources)
            }
        };
        words
            .iter()
            .for_each(|&word| self.assign(word, Input::ZERO));
        self.where_limit_is(limit, size as u8..u8::MAX, |decoder| decoder.emit(whole));
        self.where_limit_is(limit, 1..size as u8, |decoder| {
            decoder.read_some(from, limit, &words)
        });
        self.emit(store);
        Ok(())
    }

    /// Emits ops for those of the current guard's lanes in which a copy's `limit` lies in a range.
    fn where_limit_is(&mut self, limit: Input, range: Range<u8>, emit: impl FnOnce(&mut Self)) {
        let (outer, predicate) = (self.guard.take(), self.temporary());
        self.assign(predicate, Input::ZERO);
        self.guard = outer;
        let rule = (
            formula!(
                hot | a,
                b,
                c,
                _ | (b..c).contains(&(a as u32).min(16).into()).into()
            ),
            Flow::Mixes,
        );
        let [start, end] = [range.start, range.end].map(|bound| (self.constant(bound.into()), 8));
        self.compute(
            predicate,
            rule,
            Mode::of(Type::U32),
            &[(limit, 32), start, end],
        );
        self.guard = Some(Guard {
            predicate,
            negated: false,
        });
        emit(self);
        self.guard = outer;
    }

    /// Reads the bytes below `limit` into words that are zero. The others must not be read at all.
    fn read_some(&mut self, from: Access, limit: Input, words: &[Register]) {
        let ty = Type {
            bits: 8,
            ..Type::B32
        };
        for index in 0..4 * words.len() as u8 - 1 {
            self.where_limit_is(limit, index + 1..u8::MAX, |decoder| {
                let (byte, word) = (decoder.temporary(), words[usize::from(index / 4)]);
                let offset = from.offset.wrapping_add(index.into());
                decoder.emit(Op::Load(Access { ty, offset, ..from }, [byte].into()));
                decoder.join(word, [word, byte].map(Input::Register), index % 4 * 8);
            });
        }
    }

    pub fn cache_hint(&mut self) -> Result<()> {
        self.modifiers.clear();
        if let ("createpolicy", Some(policy)) = (self.opcode, self.operands.first()) {
            let result = self.target(policy, Type::B64)?;
            self.assign(result, Input::ZERO);
        }
        Ok(())
    }

    pub fn stack(&mut self) -> Result<()> {
        let ty = self.ty("u32 u64")?;
        let op = match self.opcode {
            "stacksave" => Op::StackSave(self.target(self.operands::<1>()?[0], ty)?),
            "stackrestore" => Op::StackRestore(self.source(self.operands::<1>()?[0], ty)?),
            _ => {
                let operands = self.operand_count(self.operands.len().clamp(2, 3))?;
                let align = operands
                    .get(2)
                    .map_or(Ok(8), |operand| self.immediate(operand))?
                    .max(8);
                if !align.is_power_of_two() || align > window::SHARED_STRIDE {
                    return self.error("needs an alignment that is a power of two, up to 256 KiB");
                }
                let size = self.source(&operands[1], ty)?;
                let size = self.intermediate(
                    (formula!(|a, _, _, m| m.ty.extend(a)), Flow::Moves(3)),
                    Mode::of(ty),
                    &[(size, ty.bits)],
                );
                Op::Allocate(self.target(&operands[0], ty)?, size, align as u32)
            }
        };
        self.emit(op);
        Ok(())
    }
}

fn update(operation: &str, ty: Type) -> Update {
    // In global memory `.f32` flushes subnormals. The executor clears the flag for shared memory.
    let mut mode = Mode {
        flush: ty == Type::F32,
        ..Mode::of(ty)
    };
    let (formula, flow) = match operation {
        "exch" => return Update::Exchange,
        "cas" => return Update::CompareExchange,
        "add" if ty.is_float() => (float::ADD, Flow::Mixes),
        "min" | "max" if ty.is_float() => {
            mode.variant = if operation == "max" {
                float::GREATER
            } else {
                0
            };
            (float::EXTREME, Flow::Mixes)
        }
        "add" => integer::ADD,
        "min" => integer::MIN,
        "max" => integer::MAX,
        "inc" => (
            formula!(|a, b, _, _| if a as u32 >= b as u32 {
                0
            } else {
                a.wrapping_add(1)
            }),
            Flow::Mixes,
        ),
        "dec" => (
            formula!(|a, b, _, _| if a as u32 == 0 || a as u32 > b as u32 {
                b
            } else {
                a - 1
            }),
            Flow::Mixes,
        ),
        "and" => bits::AND,
        "or" => bits::OR,
        _ => bits::XOR,
    };
    Update::Apply(formula.one, mode, flow)
}
