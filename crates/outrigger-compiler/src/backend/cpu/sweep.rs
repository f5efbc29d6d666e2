//! Runs a function on each index of a box, in gangs where it can.
//!
//! There are up to four sweeps, and each leaves to the next what it cannot do: whole gangs, then those of one register
//! if their guesses spare gathers, then partial ones for the ends of rows and for failed guesses, then single items,
//! which alone report a fault that a gang gave up at.

use outrigger_abi::manifest::Gang;
use outrigger_llvm::{Block, Builder, Kind, Linkage, Module, Opcode, Place, Predicate, Value};

use super::isa::Isa;
use super::stream::CACHE_LINE;
use super::vectorise::{self, Plan, Request, Size};
use crate::{Error, edit};

/// A loop that writes more than this would push its own results out of most caches.
const STREAMED_BYTES: u64 = 24 << 20;
/// The largest gang for one register's worth of items, if it is the only one that runs most of them, and if not.
const MOST_INSTRUCTIONS: u32 = 6000;
const MOST_SPARE_INSTRUCTIONS: u32 = 1200;
/// The most rows of a gang.
const MOST_ROWS: u32 = 4;

/// How much code a function is worth.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// It runs most items.
    Full,
    /// It runs edges and faults.
    Small,
}

pub struct Sweeper<'a, 'c> {
    pub module: &'a Module<'c>,
    pub isa: &'a Isa,
    /// `i1 (arguments.., i64 x, i64 y, i64 z)`.
    pub item: Value<'c>,
    pub axes: usize,
    /// The positions of the pointers that are only written through.
    pub write_only: &'a [usize],
}

/// A sweep that is being built.
struct Frame<'c> {
    function: Value<'c>,
    builder: Builder<'c>,
    arguments: Vec<Value<'c>>,
    start: [Value<'c>; 3],
    end: [Value<'c>; 3],
    items: Value<'c>,
    /// The flag by which a gang gives up.
    redo: Value<'c>,
    fault: Block<'c>,
}

impl<'c> Sweeper<'_, 'c> {
    /// Defines `i1 (arguments.., i64 start x, y, z, i64 end x, y, z, i64 items)`, which stops at a fault and says
    /// whether it met one. `items` is how many the whole loop has.
    pub fn define(&self, effort: Effort) -> Result<(Value<'c>, Gang), Error> {
        let mut sweep = self.singly();
        let mut gang = Gang::single();
        let partial = self.isa.masked_bits.map(|_| Size::Partial);
        let whole = (effort == Effort::Full).then_some(Size::Whole {
            rows: if self.axes > 1 { MOST_ROWS } else { 1 },
        });
        let mut gathers = 0;
        for size in [partial, whole.and(Some(Size::Single)), whole]
            .into_iter()
            .flatten()
        {
            if size == Size::Single && gathers == 0 {
                continue;
            }
            let request = Request {
                isa: self.isa,
                size,
                most_instructions: if effort == Effort::Full && gang.size == [1, 1] {
                    MOST_INSTRUCTIONS
                } else {
                    MOST_SPARE_INSTRUCTIONS
                },
                write_only: if size == Size::Single {
                    &[]
                } else {
                    self.write_only
                },
            };
            let plan = match vectorise::plan(self.module, self.item, request)? {
                Ok(plan) => plan,
                Err(obstacle) => {
                    gang.obstacle = (gang.size == [1, 1]).then_some(obstacle);
                    continue;
                }
            };
            if size == Size::Single && plan.scattered_accesses() >= gathers {
                plan.function.erase();
                continue;
            }
            gathers = plan.scattered_accesses();
            sweep.add_flag(Place::Function, "noinline");
            if gang.size == [1, 1] {
                // It runs few items now, so LLVM should not vectorise it again.
                sweep.add_flag(Place::Function, "optsize");
            }
            let (function, layout) = (plan.function, plan.layout);
            sweep = if size == Size::Partial {
                self.partially(&plan, sweep)
            } else {
                self.wholly(&plan, sweep)
            };
            gang = Gang {
                size: [layout.width(), layout.rows].map(u64::from),
                downwards: layout.shares_columns,
                obstacle: None,
            };
            plan.emit()?;
            edit::mark_inline(function);
        }
        edit::mark_inline(self.item);
        Ok((sweep, gang))
    }

    /// Like [`define`](Self::define), for items that must run one at a time.
    pub fn define_singly(&self) -> Value<'c> {
        edit::mark_inline(self.item);
        self.singly()
    }

    fn singly(&self) -> Value<'c> {
        let frame = self.open("items");
        let steps = [0, 1, 2].map(|axis| frame.steps(axis));
        edit::nest(&frame.builder, &steps, &mut |indices| {
            frame.call(self.item, indices)
        });
        frame.close()
    }

    fn partially(&self, plan: &Plan<'_, 'c>, rest: Value<'c>) -> Value<'c> {
        let frame = self.open("partial_gangs");
        edit::nest(
            &frame.builder,
            &[frame.steps(1), frame.steps(2)],
            &mut |outer| {
                let (y, z) = (outer[0], outer[1]);
                frame.in_strides(0, plan.layout.width(), &mut |x, count| {
                    let [gang, redo, next] = frame.blocks();
                    // A gather costs as much for a few lanes as for all, as at a stencil's edge.
                    let fewest = if plan.scattered_accesses() == 0 {
                        0
                    } else {
                        plan.layout.lanes / 4 + 1
                    };
                    let is_few = frame.builder.compare(
                        Predicate::Ult,
                        count,
                        count.ty().constant(fewest.into()),
                    );
                    frame.builder.branch_if(is_few, redo, gang);
                    frame.builder.move_to(gang);
                    frame.run_gang(
                        plan,
                        [x, y, z],
                        count,
                        self.module.context().integer(1).zero(),
                        [redo, next],
                    );
                    frame.builder.move_to(redo);
                    frame.call(
                        rest,
                        &[
                            x,
                            y,
                            z,
                            frame.add(x, count),
                            frame.after(y),
                            frame.after(z),
                            frame.items,
                        ],
                    );
                    frame.builder.branch(next);
                    frame.builder.move_to(next);
                });
            },
        );
        frame.close()
    }

    fn wholly(&self, plan: &Plan<'_, 'c>, rest: Value<'c>) -> Value<'c> {
        let (frame, streamed) = (self.open("whole_gangs"), plan.streams());
        let (builder, word) = (&frame.builder, self.module.context().integer(64));
        let (width, end) = (word.constant(plan.layout.width().into()), frame.end[0]);
        let item_bytes: u64 = streamed.iter().map(|stream| stream.1).sum();
        let streams = builder.compare(
            Predicate::Ugt,
            frame.items,
            word.constant(STREAMED_BYTES.checked_div(item_bytes).unwrap_or(u64::MAX)),
        );
        edit::nest(builder, &[frame.steps(2)], &mut |outer| {
            let z = outer[0];
            frame.in_strides(1, plan.layout.rows, &mut |y, rows| {
                // Each round leaves some items to the next sweep, and then runs gangs for as long as it can.
                let to_line = streamed.first().and_then(|&(place, stride)| {
                    frame.items_to_line(plan, place, stride, [frame.start[0], y, z])
                });
                let first = to_line.map_or(word.zero(), |items| {
                    builder.select(streams, items, word.zero())
                });
                let is_short =
                    builder.compare(Predicate::Ult, rows, word.constant(plan.layout.rows.into()));
                let first = builder.select(is_short, word.constant(u64::MAX), first);
                let (before, [round, leave, test, gang, step, stopped, done]) =
                    (builder.block(), frame.blocks());
                builder.branch(round);

                builder.move_to(round);
                let (from, left) = (builder.phi(word), builder.phi(word));
                let to = frame.add(
                    from,
                    frame.least(left, builder.binary(Opcode::Sub, end, from)),
                );
                builder.branch_if(builder.compare(Predicate::Ne, from, to), leave, test);
                builder.move_to(leave);
                frame.call(
                    rest,
                    &[
                        from,
                        y,
                        z,
                        to,
                        frame.add(y, rows),
                        frame.after(z),
                        frame.items,
                    ],
                );
                let left_at = builder.block();
                builder.branch(test);

                builder.move_to(test);
                let x = builder.phi(word);
                let has_room =
                    builder.compare(Predicate::Uge, builder.binary(Opcode::Sub, end, x), width);
                builder
                    .branch_if(has_room, gang, stopped)
                    .set_weights(50, 1);
                builder.move_to(gang);
                frame.run_gang(plan, [x, y, z], width, streams, [stopped, step]);
                builder.move_to(step);
                for (value, from) in [(to, round), (to, left_at), (frame.add(x, width), step)] {
                    x.add_incoming(value, from);
                }
                builder.branch(test);

                builder.move_to(stopped);
                builder.branch_if(builder.compare(Predicate::Eq, x, end), done, round);
                for (phi, first, later) in [(from, frame.start[0], x), (left, first, width)] {
                    phi.add_incoming(first, before);
                    phi.add_incoming(later, stopped);
                }
                builder.move_to(done);
            });
        });
        let function = frame.close();
        if let Some(fence) = self.isa.stream_fence.filter(|_| item_bytes != 0) {
            for end in function
                .instructions()
                .into_iter()
                .filter(|one| one.is(Opcode::Return))
            {
                Builder::before(end).call(self.module.intrinsic(fence, &[]), &[]);
            }
        }
        function
    }

    fn open(&self, name: &str) -> Frame<'c> {
        let (types, mut parameters) = (
            self.module.context(),
            self.item.contents_type().parameters(),
        );
        let (count, flag) = (parameters.len() - 3, types.integer(1));
        parameters.extend([types.integer(64); 4]);
        // The loops get a function of their own, so that `noalias` speaks of all their items and not of each.
        let function = edit::new_function(self.module, name, flag.function(&parameters));
        function.set_linkage(Linkage::Internal);
        (0..count)
            .map(Place::Parameter)
            .for_each(|place| edit::copy_attributes((self.item, place), (function, place)));
        function.describe_as(self.item);
        let (builder, fault, mut arguments) = (
            Builder::at_end(function.add_block("")),
            function.add_block("fault"),
            function.parameters(),
        );
        Builder::at_end(fault).ret(Some(flag.constant(1)));
        let bounds = arguments.split_off(count);
        let bound = |first: usize, unused: u64| {
            [0, 1, 2].map(|axis| {
                if axis < self.axes {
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
}

impl<'c> Frame<'c> {
    fn close(self) -> Value<'c> {
        self.builder.ret(Some(self.redo.allocated_type().zero()));
        self.function
    }

    fn blocks<const N: usize>(&self) -> [Block<'c>; N] {
        [(); N].map(|()| self.function.add_block(""))
    }

    fn steps(&self, axis: usize) -> edit::Steps<'c> {
        edit::Steps {
            start: self.start[axis],
            end: self.end[axis],
            step: self.items.ty().constant(1),
        }
    }

    fn add(&self, index: Value<'c>, count: Value<'c>) -> Value<'c> {
        self.builder
            .binary(Opcode::Add, index, count)
            .without_unsigned_wrap()
    }

    fn after(&self, index: Value<'c>) -> Value<'c> {
        self.add(index, index.ty().constant(1))
    }

    fn least(&self, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        self.builder
            .select(self.builder.compare(Predicate::Ult, a, b), a, b)
    }

    /// Loops over an axis, and gives `body` each first index and how many there are from it, up to `most`.
    fn in_strides(&self, axis: usize, most: u32, body: &mut dyn FnMut(Value<'c>, Value<'c>)) {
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
    fn call(&self, function: Value<'c>, more: &[Value<'c>]) {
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

    fn run_gang(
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
    fn items_to_line(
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
