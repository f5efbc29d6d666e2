//! What the lanes of a warp do together. On AMD's GPUs, a warp is 32 lanes of a wavefront.

use std::cell::Cell;

use outrigger_abi::direct::{ROW_THREADS, WARP, WIDEST};
use outrigger_abi::manifest::Target;
use outrigger_llvm::{Builder, Linkage, Module, Opcode, Predicate, Type, TypeKind, Value};

use super::streams::Stream;
use super::{repeat, small};
use crate::backend::gpu::{Gpu, Register, SHARED_MEMORY};
use crate::ir::edit;

pub const GLOBAL_MEMORY: u32 = 1;
/// The most shared memory of a warp. A block's then fits in the 48 KiB that every card allows.
pub const MOST_SHARED: u64 = 8 << 10;

pub struct Warp<'a, 'c> {
    module: &'a Module<'c>,
    target: Target,
    /// The thread's number in its warp.
    pub lane: Value<'c>,
    /// The warp's number in its block.
    number: Value<'c>,
    /// Stands for the warp's shared memory, until its size is known.
    memory: Value<'c>,
    bytes: Cell<u64>,
}

/// Which way a [copy](Warp::copy) goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    In,
    Out,
}

impl<'a, 'c> Warp<'a, 'c> {
    /// The width of a launch's blocks is a multiple of a warp.
    pub fn new(module: &'a Module<'c>, function: Value<'c>, gpu: &Gpu, axes: usize) -> Self {
        let (builder, types) = (
            Builder::before(edit::first_step(function)),
            module.context(),
        );
        let read = |register, axis| {
            builder.resize(
                (gpu.read)(module, &builder, register, axis),
                types.integer(32),
            )
        };
        let thread = (0..axes)
            .rev()
            .fold(types.integer(32).zero(), |outer, axis| {
                let before = builder.binary(Opcode::Mul, outer, read(Register::Threads, axis));
                builder.binary(Opcode::Add, before, read(Register::Thread, axis))
            });
        Warp {
            module,
            target: gpu.target,
            lane: small(&builder, Opcode::URem, read(Register::Thread, 0), WARP),
            number: small(&builder, Opcode::UDiv, thread, WARP),
            memory: builder.freeze(types.pointer_in(SHARED_MEMORY).poison()),
            bytes: Cell::new(0),
        }
    }

    /// The start of so many bytes of shared memory. Each loop has the same ones.
    pub fn memory(&self, bytes: u64) -> Value<'c> {
        self.bytes
            .set(self.bytes.get().max(bytes.next_multiple_of(WIDEST)));
        self.memory
    }

    /// Makes room for what the loops have asked for.
    pub fn finish(self) {
        if self.bytes.get() == 0 {
            return self.memory.erase();
        }
        let own = self.module.context().integer(8).array(self.bytes.get());
        let all = own.array(u64::from(ROW_THREADS) / WARP);
        let variable = self
            .module
            .add_variable("outrigger_tiles", all, SHARED_MEMORY);
        variable
            .with_alignment(WIDEST as u32)
            .set_initialiser(Some(all.poison()));
        variable.set_linkage(Linkage::Internal);
        self.memory
            .replace(Builder::before(self.memory).index(own, variable, self.number));
    }

    fn call(
        &self,
        builder: &Builder<'c>,
        name: &str,
        result: Type<'c>,
        arguments: &[Value<'c>],
    ) -> Value<'c> {
        let signature = result.function(&Vec::from_iter(arguments.iter().map(|one| one.ty())));
        let name = format!("outrigger_gpu_warp_{name}");
        builder.call(
            edit::declare(self.module, &name, signature, &[("convergent", 0)]),
            arguments,
        )
    }

    /// Whether all lanes are here at once. Only then may they do any of the following.
    pub fn is_whole(&self, builder: &Builder<'c>) -> Value<'c> {
        self.call(builder, "is_whole", self.module.context().integer(1), &[])
    }

    /// Orders the lanes' accesses to both shared and global memory.
    pub fn barrier(&self, builder: &Builder<'c>) {
        self.call(builder, "barrier", self.module.context().void(), &[]);
    }

    /// Whether a condition holds for each lane.
    pub fn all(&self, builder: &Builder<'c>, condition: Value<'c>) -> Value<'c> {
        self.call(builder, "all", condition.ty(), &[condition])
    }

    /// The first lane's value.
    pub fn first(&self, builder: &Builder<'c>, value: Value<'c>) -> Value<'c> {
        self.exchange(builder, value, |word| {
            self.call(builder, "first", word.ty(), &[word])
        })
    }

    /// Combines the values of all lanes. Floats may differ from one lane to the next, as LLVM fuses.
    pub fn reduce(
        &self,
        builder: &Builder<'c>,
        value: Value<'c>,
        combine: impl Fn(Value<'c>, Value<'c>) -> Value<'c>,
    ) -> Value<'c> {
        (0..WARP.ilog2()).rev().fold(value, |value, bit| {
            let swap = |word: Value<'c>| {
                self.call(
                    builder,
                    "swap",
                    word.ty(),
                    &[word, word.ty().constant(1 << bit)],
                )
            };
            combine(value, self.exchange(builder, value, swap))
        })
    }

    /// Takes a number apart into 32-bit words, and puts together what is given for each.
    fn exchange(
        &self,
        builder: &Builder<'c>,
        value: Value<'c>,
        other: impl Fn(Value<'c>) -> Value<'c>,
    ) -> Value<'c> {
        let (TypeKind::Integer(bits) | TypeKind::Float(bits)) = value.ty().kind() else {
            unreachable!("lanes exchange only numbers");
        };
        let [word, whole] = [32, bits].map(|bits| self.module.context().integer(bits));
        let own = builder.cast(Opcode::BitCast, value, whole);
        let result = (0..bits).step_by(32).fold(whole.zero(), |all, shift| {
            let shift = whole.constant(shift.into());
            let part = other(builder.resize(builder.binary(Opcode::LShr, own, shift), word));
            builder.binary(
                Opcode::Or,
                all,
                builder.binary(Opcode::Shl, builder.resize(part, whole), shift),
            )
        });
        builder.cast(Opcode::BitCast, result, value.ty())
    }

    /// The stem of the intrinsics that add up four products of bytes. LLVM finds AMD's by itself, for each chip that has them.
    pub fn dot_products(&self) -> Option<&'static str> {
        (self.target == Target::Cuda).then_some("llvm.nvvm.idp4a")
    }

    pub fn is_aligned(&self, builder: &Builder<'c>, address: Value<'c>, unit: u64) -> Value<'c> {
        let number = builder.cast(Opcode::PtrToInt, address, self.lane.ty());
        builder.compare(
            Predicate::Eq,
            small(builder, Opcode::URem, number, unit),
            number.ty().zero(),
        )
    }

    /// The type in which so many bytes are moved.
    pub fn unit_type(&self, unit: u64) -> Type<'c> {
        match unit {
            8.. => self.lane.ty().vector(unit as u32 / 4),
            _ => self.module.context().integer(8 * unit as u32),
        }
    }

    /// Reads a unit of a stream, or of its copy in shared memory.
    pub fn load(
        &self,
        builder: &Builder<'c>,
        stream: &Stream,
        address: Value<'c>,
        unit: u64,
    ) -> Value<'c> {
        let value = builder
            .load(self.unit_type(unit), address)
            .with_alignment(unit as u32);
        if stream.is_constant && address.ty() != self.memory.ty() {
            value.set_metadata("invariant.load", &[]);
        }
        value
    }

    /// Has each lane move a unit of a stream in each of so many passes. `places` gives a pass's addresses in global and
    /// in shared memory.
    pub fn copy(
        &self,
        builder: &Builder<'c>,
        stream: &Stream,
        way: Way,
        [unit, passes]: [u64; 2],
        places: impl Fn(Value<'c>) -> [Value<'c>; 2],
    ) {
        /// The loads that are under way together.
        const MOST_AT_ONCE: u64 = 20;
        let batch = (1..=MOST_AT_ONCE)
            .rfind(|&size| passes.is_multiple_of(size))
            .unwrap_or(1);
        let run = |first| {
            let places = Vec::from_iter(
                (0..batch).map(|pass| places(small(builder, Opcode::Add, first, pass))),
            );
            let [from, to] = if way == Way::In { [0, 1] } else { [1, 0] };
            let values = Vec::from_iter(
                places
                    .iter()
                    .map(|place| self.load(builder, stream, place[from], unit)),
            );
            for (place, value) in places.iter().zip(values) {
                builder.store(value, place[to]).with_alignment(unit as u32);
            }
        };
        let bounds = [0, passes].map(|bound| self.lane.ty().constant(bound));
        match batch == passes {
            true => run(bounds[0]),
            false => repeat(builder, bounds, batch, 1, run),
        }
    }

    /// The number of the unit that the lane moves in a pass.
    pub fn turn(&self, builder: &Builder<'c>, pass: Value<'c>) -> Value<'c> {
        let before = small(builder, Opcode::Mul, pass, WARP);
        builder
            .binary(Opcode::Add, self.lane, before)
            .without_unsigned_wrap()
    }

    /// The lane that a pass's unit is for, and its number among that lane's `units`.
    pub fn owner(&self, builder: &Builder<'c>, pass: Value<'c>, units: u64) -> [Value<'c>; 2] {
        let split =
            |turn| [Opcode::UDiv, Opcode::URem].map(|opcode| small(builder, opcode, turn, units));
        if !WARP.is_multiple_of(units) {
            return split(self.turn(builder, pass));
        }
        // Written so that the passes differ by constants.
        let ([owner, slot], before) = (
            split(self.lane),
            small(builder, Opcode::Mul, pass, WARP / units),
        );
        [
            builder
                .binary(Opcode::Add, owner, before)
                .without_unsigned_wrap(),
            slot,
        ]
    }

    /// An address, and so many times some bytes further on.
    pub fn advance(
        &self,
        builder: &Builder<'c>,
        address: Value<'c>,
        count: Value<'c>,
        bytes: u64,
    ) -> Value<'c> {
        let types = self.module.context();
        builder.index(
            types.integer(8).array(bytes),
            address,
            builder.resize(count, types.integer(64)),
        )
    }
}
