//! The function of one sweep: its parameters, its loops and its calls.

use outrigger_llvm::{Block, Builder, Kind, Linkage, On, Opcode, Predicate, Value};

use super::stream::CACHE_LINE;
use super::sweep::Sweeper;
use super::vectorise::Plan;
use crate::ir::edit;

/// A sweep that is being built.
pub struct Frame<'c> {
    function: Value<'c>,
    pub builder: Builder<'c>,
    arguments: Vec<Value<'c>>,
    pub start: [Value<'c>; 3],
    pub end: [Value<'c>; 3],
    pub items: Value<'c>,
    /// The flag by which a gang gives up.
    redo: Value<'c>,
    fault: Block<'c>,
}

impl<'c> Frame<'c> {
    pub fn open(sweeper: &Sweeper<'_, 'c>, name: &str) -> Self {
        let (types, mut parameters) = (
            sweeper.module.context(),
            sweeper.item.contents_type().parameters(),
        );
        let (count, flag) = (parameters.len() - 3, types.integer(1));
        parameters.extend([types.integer(64); 4]);
        // The loops get a function of their own, so that `noalias` speaks of all their items and not of each.
        let function = edit::new_function(sweeper.module, name, flag.function(&parameters));
        function.set_linkage(Linkage::Internal);
        (0..count)
            .map(On::Parameter)
            .for_each(|place| edit::copy_attributes((sweeper.item, place), (function, place)));
        function.describe_as(sweeper.item);
        let (builder, fault, mut arguments) = (
            Builder::at_end(function.add_block("")),
            function.add_block("fault"),
            function.parameters(),
        );
        Builder::at_end(fault).ret(Some(flag.constant(1)));
        let bounds = arguments.split_off(count);
        let bound = |first: usize, unused: u64| {
            [0, 1, 2].map(|axis| {
                if axis < sweeper.axes {
                    bounds[first + axis]
                } else {
                    types.integer(64).constant(unused)
                }
            })
        };
        Frame {
            function,
            redo: builder.alloca(flag),
            builder,
            arguments,
            start: bound(0, 0),
            end: bound(3, 1),
            items: bounds[6],
            fault,
        }
    }

    pub fn close(self) -> Value<'c> {
        self.builder.ret(Some(self.redo.allocated_type().zero()));
        self.function
    }

    pub fn blocks<const N: usize>(&self) -> [Block<'c>; N] {
        [(); N].map(|()| self.function.add_block(""))
    }

    pub fn steps(&self, axis: usize) -> edit::Steps<'c> {
        edit::Steps {
            start: self.start[axis],
            end: self.end[axis],
            step: self.items.ty().constant(1),
        }
    }

    pub fn add(&self, index: Value<'c>, count: Value<'c>) -> Value<'c> {
        self.builder
            .binary(Opcode::Add, index, count)
            .without_unsigned_wrap()
    }

    pub fn after(&self, index: Value<'c>) -> Value<'c> {
        self.add(index, index.ty().constant(1))
    }

    pub fn least(&self, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        self.builder
            .select(self.builder.compare(Predicate::Ult, a, b), a, b)
    }

    /// Loops over an axis, and gives `body` each first index and how many there are from it, up to `most`.
    pub fn in_strides(&self, axis: usize, most: u32, body: &mut dyn FnMut(Value<'c>, Value<'c>)) {
        let (builder, [header, round, done]) = (&self.builder, self.blocks());
        let before = builder.block();
        builder.branch(header);
        builder.move_to(header);
        let index = builder.phi(self.items.ty());
        builder.branch_if(
            builder.compare(Predicate::Ult, index, self.end[axis]),
            round,
            done,
        );
        builder.move_to(round);
        let count = self.least(
            builder.binary(Opcode::Sub, self.end[axis], index),
            index.ty().constant(most.into()),
        );
        body(index, count);
        index.add_incoming(self.start[axis], before);
        index.add_incoming(self.add(index, count), builder.block());
        builder.branch(header);
        builder.move_to(done);
    }

    /// Calls a function with the arguments and some more, and leaves if it met a fault.
    pub fn call(&self, function: Value<'c>, more: &[Value<'c>]) {
        let (faulted, [next]) = (
            self.builder
                .call(function, &[&self.arguments, more].concat()),
            self.blocks(),
        );
        self.builder
            .branch_if(faulted, self.fault, next)
            .set_weights(1, 2000);
        self.builder.move_to(next);
    }

    pub fn run_gang(
        &self,
        plan: &Plan<'_, 'c>,
        [x, y, z]: [Value<'c>; 3],
        count: Value<'c>,
        streams: Value<'c>,
        [redo, done]: [Block<'c>; 2],
    ) {
        let flag = self.redo.allocated_type();
        self.builder.store(flag.zero(), self.redo);
        self.call(plan.function, &[x, y, z, count, streams, self.redo]);
        self.builder
            .branch_if(self.builder.load(flag, self.redo), redo, done)
            .set_weights(1, 2000);
    }

    /// How many items lie between an index and the first whose output starts a cache line.
    pub fn items_to_line(
        &self,
        plan: &Plan<'_, 'c>,
        place: Value<'c>,
        stride: u64,
        index: [Value<'c>; 3],
    ) -> Option<Value<'c>> {
        let (builder, word) = (&self.builder, self.items.ty());
        let place = self.recompute(
            place,
            &plan.function.parameters(),
            &[&self.arguments[..], &index].concat(),
            16,
        )?;
        let gap = builder.binary(
            Opcode::Sub,
            word.zero(),
            builder.cast(Opcode::PtrToInt, place, word),
        );
        // Solves `items * stride = gap`, modulo a line.
        let twos = stride.trailing_zeros().min(CACHE_LINE.ilog2());
        let period = CACHE_LINE >> twos;
        let inverse = (1..period).find(|number| number * (stride >> twos) % period == 1)?;
        let items = builder.binary(
            Opcode::Mul,
            builder.binary(Opcode::LShr, gap, word.constant(twos.into())),
            word.constant(inverse),
        );
        Some(builder.binary(Opcode::And, items, word.constant(period - 1)))
    }

    /// Computes an address of another function here, if it is plain arithmetic on that function's parameters.
    fn recompute(
        &self,
        value: Value<'c>,
        parameters: &[Value<'c>],
        own: &[Value<'c>],
        depth: u32,
    ) -> Option<Value<'c>> {
        match (value.kind(), value.opcode()) {
            (Kind::Parameter, _) => own
                .get(
                    parameters
                        .iter()
                        .position(|&parameter| parameter == value)?,
                )
                .copied(),
            (
                Kind::Instruction,
                Some(Opcode::GetElementPtr | Opcode::Add | Opcode::Mul | Opcode::Shl),
            ) => {
                let depth = depth.checked_sub(1)?;
                let operands = value
                    .operands()
                    .into_iter()
                    .map(|operand| self.recompute(operand, parameters, own, depth));
                Some(
                    self.builder
                        .rebuild(value, &operands.collect::<Option<Vec<_>>>()?),
                )
            }
            _ => value.is_constant().then_some(value),
        }
    }
}
