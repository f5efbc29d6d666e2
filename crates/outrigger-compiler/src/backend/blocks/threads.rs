//! Deals the indices of each thread loop out to a workgroup's threads. Loops of the same extents deal them alike.

use std::collections::HashMap;

use outrigger_llvm::{Block, Builder, Module, Opcode, Predicate, Update, Value};

use super::registers::Registers;
use crate::ir::edit::{self, Steps};
use crate::ir::markers::{Marker, ThreadLoop};

/// The most instructions that unrolling a loop's rounds may come to, unless its arrays are in registers.
const MOST_UNROLLED: u64 = 400;

/// `fixed` is the number of threads, if that is known. `flags` has the flag of each loop that can fault.
pub fn spread<'c>(
    module: &Module<'c>,
    variant: Value<'c>,
    fixed: Option<u32>,
    registers: &Registers<'c>,
    flags: &HashMap<Value<'c>, Value<'c>>,
) {
    Marker::ShuffleDown
        .calls_in(variant)
        .into_iter()
        .for_each(|call| registers.shuffle(module, call));
    for threads in variant
        .instructions()
        .into_iter()
        .filter_map(ThreadLoop::of)
    {
        registers.bind_slots(&threads);
        let (word, rest) = (module.context().integer(32), threads.call.block());
        super::before(threads.call, |builder| {
            let thread = Marker::Thread.call(module, builder, &[]);
            let count = fixed.map_or_else(
                || Marker::Threads.call(module, builder, &[]),
                |count| word.constant(count.into()),
            );
            builder.call(
                module.intrinsic("llvm.assume", &[]),
                &[builder.compare(Predicate::Ult, thread, count)],
            );
            let fault = flags.get(&threads.call).map(|&flag| {
                let raise = Builder::at_end(variant.add_block("raise"));
                raise.update(Update::Or, flag, word.constant(1));
                raise.branch(rest);
                raise.block()
            });
            let dealer = Dealer {
                module,
                builder,
                threads: &threads,
                registers,
                thread,
                count,
                fault,
            };
            match threads.small_extents() {
                Some(extents) if extents.contains(&0) => {}
                Some(extents) => dealer.in_order(extents, fixed),
                None => dealer.in_boxes(),
            }
        });
        threads.call.erase();
        edit::mark_inline(threads.body);
    }
}

struct Dealer<'a, 'c> {
    module: &'a Module<'c>,
    builder: &'a Builder<'c>,
    threads: &'a ThreadLoop<'c>,
    registers: &'a Registers<'c>,
    thread: Value<'c>,
    /// Of the threads.
    count: Value<'c>,
    /// Where a thread goes when it has faulted.
    fault: Option<Block<'c>>,
}

impl<'c> Dealer<'_, 'c> {
    /// Each round takes the next indices in row-major order.
    fn in_order(&self, [width, height, depth]: [u64; 3], fixed: Option<u32>) {
        let (builder, number) = (self.builder, |value| self.thread.ty().constant(value));
        let total = width * height * depth;
        let run = |column: Value<'c>, row: Value<'c>, round| {
            let [y, z] = match depth {
                1 => [row, number(0)],
                _ => [Opcode::URem, Opcode::UDiv]
                    .map(|opcode| builder.binary(opcode, row, number(height))),
            };
            self.run(&[column, y, z], round);
        };
        let split = |position| match height * depth {
            1 => [position, number(0)],
            _ => [Opcode::URem, Opcode::UDiv]
                .map(|opcode| builder.binary(opcode, position, number(width))),
        };
        let has_registers = self
            .threads
            .arguments
            .iter()
            .any(|&argument| self.registers.hold(argument));
        let size = self.threads.body.instructions().len() as u64;
        let is_unrolled = |&step: &u64| {
            has_registers || total <= step || total.div_ceil(step) * size <= MOST_UNROLLED
        };
        let Some(step) = fixed.map(u64::from).filter(is_unrolled) else {
            return edit::nest(
                builder,
                &[Steps {
                    start: self.thread,
                    end: number(total),
                    step: self.count,
                }],
                &mut |position| {
                    let [column, row] = split(position[0]);
                    run(column, row, 0);
                },
            );
        };
        for (round, first) in (0..total).step_by(step as usize).enumerate() {
            let [inside, after] =
                ["round", "after"].map(|name| builder.block().function().add_block(name));
            builder.branch_if(
                builder.compare(Predicate::Ult, self.thread, number(total - first)),
                inside,
                after,
            );
            builder.move_to(inside);
            let add = |value, more| {
                builder
                    .binary(Opcode::Add, value, number(more))
                    .without_unsigned_wrap()
            };
            // A thread that keeps its column from round to round can keep its addresses too.
            let whole_rows = if first % width == 0 { first / width } else { 0 };
            let [column, row] = split(add(self.thread, first - whole_rows * width));
            run(column, add(row, whole_rows), round);
            builder.branch(after);
            builder.move_to(after);
        }
    }

    /// The threads form a box whose inner sides are powers of two, which needs no division, and stride by it.
    fn in_boxes(&self) {
        let (builder, types) = (self.builder, self.module.context());
        let (half, word, no) = (
            types.integer(32),
            types.integer(64),
            types.integer(1).zero(),
        );
        let intrinsic = |name: &str, arguments: &[Value<'c>]| {
            builder.call(self.module.intrinsic(name, &[arguments[0].ty()]), arguments)
        };
        let outermost = self
            .threads
            .extents
            .iter()
            .rposition(|extent| extent.as_unsigned() != Some(1))
            .unwrap_or(0);
        let (mut place, mut room) = (self.thread, self.count);
        let steps = self.threads.extents[..=outermost]
            .iter()
            .enumerate()
            .map(|(axis, &end)| {
                let (mut start, mut step) = (place, room);
                if axis != outermost {
                    let leading = intrinsic(
                        "llvm.ctlz",
                        &[builder.binary(Opcode::Sub, end, word.constant(1)), no],
                    );
                    let wanted = builder.binary(
                        Opcode::Sub,
                        half.constant(64),
                        builder.resize(leading, half),
                    );
                    let bits =
                        intrinsic("llvm.umin", &[wanted, intrinsic("llvm.cttz", &[room, no])]);
                    step = builder.binary(Opcode::Shl, half.constant(1), bits);
                    start = builder.binary(
                        Opcode::And,
                        place,
                        builder.binary(Opcode::Sub, step, half.constant(1)),
                    );
                    [place, room] =
                        [place, room].map(|value| builder.binary(Opcode::LShr, value, bits));
                }
                Steps {
                    start: builder.resize(start, word),
                    end,
                    step: builder.resize(step, word),
                }
            });
        edit::nest(builder, &steps.collect::<Vec<_>>(), &mut |indices| {
            self.run(indices, 0)
        });
    }

    fn run(&self, indices: &[Value<'c>], round: usize) {
        let (builder, word) = (self.builder, self.module.context().integer(64));
        let indices = [0, 1, 2].map(|axis| {
            indices
                .get(axis)
                .map_or(word.zero(), |&index| builder.resize(index, word))
        });
        let arguments = self
            .threads
            .arguments
            .iter()
            .map(|&argument| self.registers.argument(argument, round));
        let faulted = builder.call(
            self.threads.body,
            &arguments.chain(indices).collect::<Vec<_>>(),
        );
        if let Some(fault) = self.fault {
            let next = fault.function().add_block("next");
            builder.branch_if(faulted, fault, next).set_weights(1, 2000);
            builder.move_to(next);
        }
    }
}
