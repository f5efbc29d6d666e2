//! Runs a *piece*, which is some rounds of an inner loop in a row. Their streams can be read and written all at once.

use std::collections::HashMap;

use outrigger_abi::direct::WIDEST;
use outrigger_llvm::{Block, Builder, Module, Opcode, Value};

use super::counted::Counted;
use super::streams::Stream;
use super::warp::{self, Warp};
use super::{bytes, choose, folds, least, power_below, small};

/// The most instructions of a piece, unless it is one round.
pub const MOST_INSTRUCTIONS: u64 = 600;

/// The code ahead of one loop.
pub struct Pieces<'a, 'c> {
    pub module: &'a Module<'c>,
    pub builder: Builder<'c>,
    pub counted: &'a Counted<'c>,
    warp: &'a Warp<'a, 'c>,
    /// A local for each carried value.
    slots: Vec<Value<'c>>,
    /// A local that says whether a round has failed a check. No piece runs after that.
    failed: Value<'c>,
    /// The instructions whose terms come in another order than the loop's.
    regrouped: Vec<Value<'c>>,
}

/// Where a piece finds all its bytes of one stream.
pub struct Window<'a, 'c> {
    pub stream: &'a Stream<'c>,
    pub address: Value<'c>,
}

/// The widest access that so many bytes are made of. A window's address is a multiple of it.
pub fn unit_of(bytes: u64) -> u64 {
    1 << (bytes | WIDEST).trailing_zeros()
}

/// The rounds of a piece that takes the widest access of a stream with this step.
pub fn length(counted: &Counted, step: u64) -> u64 {
    let size = counted.body.instructions().len() as u64;
    power_below((WIDEST / step).min(MOST_INSTRUCTIONS / size))
}

impl<'a, 'c> Pieces<'a, 'c> {
    /// The carried values begin as `starts`.
    pub fn open(
        module: &'a Module<'c>,
        warp: &'a Warp<'a, 'c>,
        counted: &'a Counted<'c>,
        starts: &[Value<'c>],
        regrouped: Vec<Value<'c>>,
    ) -> Self {
        let (locals, no) = (
            Builder::at_start(counted.latch.function()),
            module.context().integer(1).zero(),
        );
        let slots = Vec::from_iter(starts.iter().map(|start| locals.alloca(start.ty())));
        let (failed, builder) = (locals.alloca(no.ty()), counted.open());
        builder.store(no, failed);
        for (&start, &slot) in starts.iter().zip(&slots) {
            builder.store(start, slot);
        }
        Pieces {
            module,
            builder,
            counted,
            warp,
            slots,
            failed,
            regrouped,
        }
    }

    /// The carried values after the pieces so far.
    pub fn values(&self) -> Vec<Value<'c>> {
        let pairs = self.counted.carried.iter().zip(&self.slots);
        Vec::from_iter(pairs.map(|(carried, &slot)| self.builder.load(carried.phi.ty(), slot)))
    }

    pub fn has_failed(&self) -> Value<'c> {
        self.builder
            .load(self.module.context().integer(1), self.failed)
    }

    /// Hands over to the loop after so many rounds, or at its start if one has failed.
    pub fn close(self, done: Value<'c>, values: &[Value<'c>], has_failed: Value<'c>) {
        let builder = &self.builder;
        let pairs = self.counted.carried.iter().zip(values);
        let values =
            Vec::from_iter(pairs.map(|(one, &value)| builder.select(has_failed, one.start, value)));
        let done = builder.select(has_failed, done.ty().zero(), done);
        self.counted.resume(self.module, builder, done, &values);
    }

    /// A stream's address in a round, for any lane to use.
    pub fn address(&self, stream: &Stream<'c>, round: Value<'c>) -> Value<'c> {
        let address = self
            .counted
            .at(self.module, &self.builder, &stream.line, round);
        let global = self.module.context().pointer_in(warp::GLOBAL_MEMORY);
        self.builder.cast(Opcode::AddrSpaceCast, address, global)
    }

    /// How many rounds, up to `most`, come before a stream is at a multiple of a unit. LLVM often peels a first one off.
    pub fn until_aligned(&self, stream: &Stream<'c>, unit: u64, most: Value<'c>) -> Value<'c> {
        let (builder, word) = (&self.builder, most.ty());
        let start = builder.cast(Opcode::PtrToInt, self.address(stream, word.zero()), word);
        let gap = small(
            builder,
            Opcode::URem,
            builder.binary(Opcode::Sub, word.zero(), start),
            unit,
        );
        least(
            self.module,
            builder,
            small(builder, Opcode::UDiv, gap, stream.step()),
            most,
        )
    }

    /// Runs so many rounds from the one that has the number `first`.
    pub fn run(&self, first: Value<'c>, rounds: u64, windows: &[Window<'_, 'c>]) {
        let run = || self.run_unchecked(first, rounds, windows);
        match self.counted.checks.is_empty() {
            true => run(),
            false => choose(&self.builder, self.has_failed(), || {}, run),
        }
    }

    fn run_unchecked(&self, first: Value<'c>, rounds: u64, windows: &[Window<'_, 'c>]) {
        let (builder, types, function) = (
            &self.builder,
            self.module.context(),
            self.counted.latch.function(),
        );
        // LLVM takes these apart into registers.
        let locals = Vec::from_iter(windows.iter().map(|window| {
            let bytes = types.integer(8).array(rounds * window.stream.step());
            Builder::at_start(function)
                .alloca(bytes)
                .with_alignment(WIDEST as u32)
        }));
        let pairs = || windows.iter().zip(locals.iter().copied());
        for (window, local) in pairs().filter(|pair| pair.0.stream.reads) {
            self.read(window, rounds, local);
        }
        let [failure, after] = ["failure", "after"].map(|name| function.add_block(name));
        let mut values = self.values();
        for round in 0..rounds {
            let places = pairs().flat_map(|(window, local)| {
                let start = round * window.stream.step();
                let accesses = window.stream.accesses.iter();
                accesses
                    .map(move |&(access, offset)| (access, builder.offset(local, start + offset)))
            });
            let (places, number) = (places.collect(), small(builder, Opcode::Add, first, round));
            values = self.copy_round(number, &values, &places, failure);
        }
        for (&value, &slot) in values.iter().zip(&self.slots) {
            builder.store(value, slot);
        }
        for (window, local) in pairs().filter(|pair| pair.0.stream.writes) {
            self.write(window, rounds, local);
        }
        builder.branch(after);
        builder.move_to(failure);
        builder.store(types.integer(1).constant(1), self.failed);
        builder.branch(after);
        builder.move_to(after);
        let unchanged = pairs().filter(|(window, _)| {
            !window.stream.writes && unit_of(rounds * window.stream.step()) >= 4
        });
        let unchanged = Vec::from_iter(unchanged.map(|pair| pair.1));
        if let Some(stem) = self.warp.dot_products() {
            bytes::pack_sums(self.module, &unchanged, stem);
        }
        bytes::convert_from_words(self.module, &unchanged);
    }

    fn read(&self, window: &Window<'_, 'c>, rounds: u64, local: Value<'c>) {
        let (builder, bytes) = (&self.builder, rounds * window.stream.step());
        let (unit, word) = (unit_of(bytes), self.module.context().integer(32));
        for offset in (0..bytes).step_by(unit as usize) {
            let value = self.warp.load(
                builder,
                window.stream,
                builder.offset(window.address, offset),
                unit,
            );
            for index in 0..unit.div_ceil(4) {
                let part = if unit > 4 {
                    builder.lane(value, word.constant(index))
                } else {
                    value
                };
                builder.store(part, builder.offset(local, offset + 4 * index));
            }
        }
    }

    fn write(&self, window: &Window<'_, 'c>, rounds: u64, local: Value<'c>) {
        let (builder, bytes) = (&self.builder, rounds * window.stream.step());
        let (unit, word) = (unit_of(bytes), self.module.context().integer(32));
        let ty = self.warp.unit_type(unit);
        for offset in (0..bytes).step_by(unit as usize) {
            let part =
                |index: u64| builder.load(ty.item(), builder.offset(local, offset + 4 * index));
            let insert = |all, index| builder.with_lane(all, word.constant(index), part(index));
            let value = if unit > 4 {
                (0..unit / 4).fold(ty.poison(), insert)
            } else {
                part(0)
            };
            builder
                .store(value, builder.offset(window.address, offset))
                .with_alignment(unit as u32);
        }
    }

    /// Gives the carried values after it. `places` has other addresses for some accesses.
    fn copy_round(
        &self,
        number: Value<'c>,
        values: &[Value<'c>],
        places: &HashMap<Value<'c>, Value<'c>>,
        failure: Block<'c>,
    ) -> Vec<Value<'c>> {
        let (builder, counted, body) = (&self.builder, self.counted, &self.counted.body);
        let carried = counted
            .carried
            .iter()
            .map(|one| one.phi)
            .zip(values.iter().copied());
        let counters = counted.counters.iter();
        let counters =
            counters.map(|(phi, line)| (*phi, counted.at(self.module, builder, line, number)));
        let mut copies: HashMap<_, _> = carried.chain(counters).collect();
        let new_block = || body.header.function().add_block("round");
        let blocks: HashMap<_, _> = body
            .blocks
            .iter()
            .map(|&block| (block, new_block()))
            .collect();
        builder.branch(blocks[&body.header]);
        let end = new_block();

        for &block in &body.blocks {
            builder.move_to(blocks[&block]);
            let (terminator, exit) = (block.terminator(), counted.exit_of(block));
            for old in block.instructions() {
                let copied = |value| copies.get(&value).copied().unwrap_or(value);
                let new = if copies.contains_key(&old) {
                    continue;
                } else if old.is(Opcode::Phi) {
                    let phi = builder.phi(old.ty());
                    for (value, from) in old.incoming() {
                        phi.add_incoming(copied(value), blocks[&from]);
                    }
                    phi
                } else if old == terminator && block == counted.latch {
                    builder.branch(end)
                } else if old == terminator && exit.is_some() && !counted.checks.contains(&block) {
                    let next = block
                        .successors()
                        .into_iter()
                        .find(|&next| Some(next) != exit);
                    builder.branch(blocks[&next.expect("the block is in the loop")])
                } else {
                    let new = builder.copy(old);
                    for (index, operand) in old.operands().into_iter().enumerate() {
                        new.set_operand(index, copied(operand));
                    }
                    if let Some(&place) = places.get(&old) {
                        new.with_alignment(1)
                            .set_operand(old.is(Opcode::Store).into(), place);
                    }
                    for next in block.successors().into_iter().filter(|_| old == terminator) {
                        blocks[&block]
                            .redirect(next, blocks.get(&next).copied().unwrap_or(failure));
                    }
                    match self.regrouped.contains(&old) {
                        true => folds::without_promises(builder, new),
                        false => new,
                    }
                };
                copies.insert(old, new);
            }
        }
        builder.move_to(end);
        let next = |value| copies.get(&value).copied().unwrap_or(value);
        counted.carried.iter().map(|one| next(one.next)).collect()
    }
}
