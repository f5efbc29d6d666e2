//! An inner loop as a number of rounds, of which each can be run by its number.

use outrigger_abi::bounds::Sign;
use outrigger_abi::direct::LIMIT;
use outrigger_llvm::{Block, Builder, Module, Opcode, Predicate, Type, Value};

use super::streams::{conflict, is_plain_access};
use super::{Item, least, or_zero};
use crate::analysis::flow::{Loop, postorder};
use crate::analysis::sum::{Sum, add_up};
use crate::passes::specialise::{Relation, conjuncts, relation};

/// What a narrow index may add in a round. What takes larger steps is meant to wrap.
const MOST_NARROW_STEP: i64 = 1 << 12;

pub struct Counted<'c> {
    pub body: Loop<'c>,
    pub preheader: Block<'c>,
    pub latch: Block<'c>,
    /// The header's phis that move by a constant.
    pub counters: Vec<(Value<'c>, Line<'c>)>,
    /// Its other phis.
    pub carried: Vec<Carried<'c>>,
    /// The blocks that may leave for a fault, by what a round has read.
    pub checks: Vec<Block<'c>>,
    /// What must hold for a round to get past an exit, but for those of `closing`.
    tests: Vec<Test<'c>>,
    /// The latch's tests, if the loop can be left there without running its own code.
    closing: Option<Vec<Test<'c>>>,
    /// The extensions of narrow lines, which are lines themselves until those wrap.
    extended: Vec<(Value<'c>, Line<'c>)>,
    /// The loads that give the same in each round, with their copies ahead of the loop.
    hoisted: Vec<(Value<'c>, Value<'c>)>,
}

#[derive(Clone, Copy)]
pub struct Carried<'c> {
    pub phi: Value<'c>,
    pub start: Value<'c>,
    pub next: Value<'c>,
}

/// An integer or an address that moves by a constant in each round.
#[derive(Clone)]
pub struct Line<'c> {
    pub start: Sum<'c>,
    pub step: i64,
    ty: Type<'c>,
}

enum Test<'c> {
    /// A condition from outside the loop has this value.
    Is(Value<'c>, bool),
    /// This difference is not 0.
    Differs(Line<'c>),
    /// The first is below the second, or may also equal it.
    Below([Line<'c>; 2], Sign, bool),
}

impl<'c> Counted<'c> {
    pub fn of(item: &Item<'_, 'c>, body: &Loop<'c>) -> Option<Self> {
        let (inside, outside): (Vec<_>, Vec<_>) =
            (body.header.predecessors().into_iter()).partition(|block| body.blocks.contains(block));
        let (&[latch], &[preheader]) = (&inside[..], &outside[..]) else {
            return None;
        };
        if preheader.successors().len() != 1 || latch.terminator().is(Opcode::Switch) {
            return None;
        }
        let mut this = Counted {
            body: body.clone(),
            preheader,
            latch,
            counters: Vec::new(),
            carried: Vec::new(),
            checks: Vec::new(),
            tests: Vec::new(),
            closing: None,
            extended: Vec::new(),
            hoisted: Vec::new(),
        };
        this.sort_phis(item.module);
        for &block in &body.blocks {
            for instruction in block.instructions() {
                this.hoist(item, instruction);
                this.note_extension(item.module, instruction);
            }
            this.read_exit(item, block)?;
        }
        // A check at the latch may be the one for the next round's loads, which other lanes would not wait for.
        let is_counted =
            this.closing.is_some() || (!this.tests.is_empty() && this.checks.is_empty());
        is_counted.then_some(this)
    }

    fn sort_phis(&mut self, module: &Module<'c>) {
        for phi in self.body.header.phis() {
            let [start, next] = [self.preheader, self.latch].map(|from| incoming(phi, from));
            let step = Sum::of(module, &[(next, 1), (phi, -1)], |_| true);
            if step.terms.is_empty() && is_word(phi.ty()) {
                let line = Line {
                    start: Sum::of(module, &[(start, 1)], |_| true),
                    step: step.constant,
                    ty: phi.ty(),
                };
                self.counters.push((phi, line));
            } else {
                self.carried.push(Carried { phi, start, next });
            }
        }
    }

    /// Reads a nested slice's start or length ahead of the loop, if the first round gets as far. LLVM leaves such a
    /// load behind the bounds check of another.
    fn hoist(&mut self, item: &Item<'_, 'c>, load: Value<'c>) {
        let is_changed = |other| is_plain_access(other) && conflict(item.function, load, other);
        if load.is(Opcode::Load)
            && is_plain_access(load)
            && is_word(load.ty())
            && self.checks.is_empty()
            && item.dominators.dominates(load.block(), self.latch)
            && let Some(line) = self.line(item.module, load.operand(0))
            && line.step == 0
            && !self.body.instructions().into_iter().any(is_changed)
        {
            let (builder, first) = (self.open(), item.module.context().integer(64).zero());
            let is_reached = self.all_hold(item.module, &builder, &self.tests, first);
            let phi = or_zero(&builder, is_reached, || {
                let copy = builder.load(load.ty(), self.at(item.module, &builder, &line, first));
                copy.with_alignment(load.alignment())
            });
            builder.branch(self.preheader);
            self.hoisted.push((load, phi));
        }
    }

    /// LLVM may have widened the counter, and then masks the index.
    fn note_extension(&mut self, module: &Module<'c>, wide: Value<'c>) {
        let extends = match wide.opcode() {
            Some(Opcode::ZExt | Opcode::SExt) => wide.operand(0).ty().integer_bits() == Some(32),
            Some(Opcode::And) => wide.operand(1).as_unsigned() == Some(u32::MAX.into()),
            _ => false,
        };
        if extends
            && wide.ty().integer_bits() == Some(64)
            && let Some(line) = self.line(module, wide.operand(0))
            && (1..=MOST_NARROW_STEP).contains(&line.step)
        {
            self.extended.push((wide, line));
        }
    }

    /// Fails unless the block stays in the loop, leaves it in a round that can be told beforehand, or is a check.
    fn read_exit(&mut self, item: &Item<'_, 'c>, block: Block<'c>) -> Option<()> {
        let Some(exit) = self.exit_of(block) else {
            return Some(());
        };
        let (condition, mut tests) = (block.terminator().condition()?, Vec::new());
        for (part, holds) in conjuncts(condition, block.successors()[1] == exit) {
            match self.test(item.module, part, holds) {
                Some(test) => tests.push(test),
                None if block != self.latch
                    && item.doomed.contains(&exit)
                    && self.is_of_data(part) =>
                {
                    self.checks.push(block)
                }
                None => return None,
            }
        }
        let is_known = |phi: Value<'c>| {
            let value = incoming(phi, block);
            !self.body.defines(value)
                || self.carried.iter().any(|carried| carried.next == value)
                || self.line(item.module, value).is_some()
        };
        if block == self.latch && exit.phis().into_iter().all(is_known) {
            self.closing = Some(tests);
        } else {
            self.tests.extend(tests);
        }
        Some(())
    }

    pub fn exit_of(&self, block: Block<'c>) -> Option<Block<'c>> {
        let mut successors = block.successors().into_iter();
        successors.find(|next| !self.body.blocks.contains(next))
    }

    /// Whether a condition says nothing of a counter, and so cannot be what keeps a line within its array.
    fn is_of_data(&self, condition: Value<'c>) -> bool {
        let sources = self.sources(condition);
        !self.counters.iter().any(|one| sources.contains(&one.0))
    }

    /// What a round makes a value from, as far back as its loads and the header's phis.
    pub fn sources(&self, value: Value<'c>) -> Vec<Value<'c>> {
        postorder(value, |value| {
            let is_source = !self.body.defines(value)
                || value.is(Opcode::Load)
                || (value.is(Opcode::Phi) && value.block() == self.body.header);
            match is_source {
                true => Vec::new(),
                false => value.operands(),
            }
        })
    }

    fn test(&self, module: &Module<'c>, condition: Value<'c>, holds: bool) -> Option<Test<'c>> {
        if !self.body.defines(condition) {
            return Some(Test::Is(condition, holds));
        }
        let [a, b] = condition
            .is(Opcode::ICmp)
            .then(|| [0, 1].map(|index| condition.operand(index)))?;
        let is_fair = |line: &Line| {
            let bits = line.ty.integer_bits().unwrap_or(64);
            line.step != 0 && line.step.unsigned_abs() < 1 << (bits.max(2) - 2)
        };
        match relation(condition.predicate()?) {
            Relation::Equal(truth) if truth != holds => {
                let difference = self.line_of(module, &[(a, 1), (b, -1)]).filter(is_fair)?;
                Some(Test::Differs(difference))
            }
            Relation::Equal(_) => None,
            Relation::Less {
                sign,
                swapped,
                truth,
            } => {
                let may_equal = truth != holds;
                let [low, high] = if swapped == may_equal { [a, b] } else { [b, a] };
                let [low, high] = [self.line(module, low)?, self.line(module, high)?];
                let closes_in = (low.step > 0 && high.step == 0 && is_fair(&low))
                    || (high.step < 0 && low.step == 0 && is_fair(&high));
                closes_in.then_some(Test::Below([low, high], sign, may_equal))
            }
        }
    }

    pub fn line(&self, module: &Module<'c>, value: Value<'c>) -> Option<Line<'c>> {
        self.line_of(module, &[(value, 1)])
    }

    fn line_of(&self, module: &Module<'c>, parts: &[(Value<'c>, i64)]) -> Option<Line<'c>> {
        let ty = Some(parts[0].0.ty()).filter(|&ty| is_word(ty))?;
        let sum = Sum::of(module, parts, |_| true);
        let (mut starts, mut step) = (Vec::new(), 0i64);
        for &(term, factor) in &sum.terms {
            let find = |all: &[(Value<'c>, Line<'c>)]| {
                all.iter().find(|one| one.0 == term).map(|one| one.1.step)
            };
            let (start, own) = match (find(&self.counters), find(&self.extended)) {
                (Some(own), _) => (incoming(term, self.preheader), own),
                (_, Some(own)) => (term, own),
                _ if self.body.defines(term) => {
                    (self.hoisted.iter().find(|one| one.0 == term)?.1, 0)
                }
                _ => (term, 0),
            };
            starts.push((start, factor));
            step = step.wrapping_add(own.wrapping_mul(factor));
        }
        let mut start = Sum::of(module, &starts, |_| true);
        start.constant = start.constant.wrapping_add(sum.constant);
        Some(Line { start, step, ty })
    }

    /// A line's value in the round that has this number.
    pub fn at(
        &self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        line: &Line<'c>,
        round: Value<'c>,
    ) -> Value<'c> {
        let mut rest = line.clone();
        let base = (rest.start.terms.iter()).position(|term| term.0.ty().is_pointer());
        let base = base.map(|position| rest.start.terms.remove(position).0);
        let number = self.number(module, builder, &rest, Some(round));
        match base {
            Some(base) => builder.index(module.context().integer(8), base, number),
            None => number,
        }
    }

    /// The same as an integer, and by default in the first round.
    fn number(
        &self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        line: &Line<'c>,
        round: Option<Value<'c>>,
    ) -> Value<'c> {
        let ty = module
            .context()
            .integer(line.ty.integer_bits().unwrap_or(64));
        let constant =
            |number: i64| builder.resize(module.context().integer(64).constant(number as u64), ty);
        let start = |term: Value<'c>| match self.extended.iter().find(|one| one.0 == term) {
            Some((_, narrow)) => {
                let start = self.number(module, builder, narrow, None);
                let start = builder.resize(start, module.context().integer(32));
                let opcode = if term.is(Opcode::SExt) {
                    Opcode::SExt
                } else {
                    Opcode::ZExt
                };
                builder.cast(opcode, start, ty)
            }
            None if term.ty().is_pointer() => builder.cast(Opcode::PtrToInt, term, ty),
            None => term,
        };
        let terms = line
            .start
            .terms
            .iter()
            .map(|term| [start(term.0), constant(term.1)]);
        let moved = round.map(|round| [builder.resize(round, ty), constant(line.step)]);
        let all = terms
            .chain([[constant(line.start.constant), constant(1)]])
            .chain(moved);
        add_up(builder, all).expect("there is a constant")
    }

    /// Works out, ahead of the loop, a number of rounds in which no test fails but at the very end. It is a 64-bit
    /// number, and may be too low only where a counter would wrap.
    pub fn count_rounds(&self, module: &Module<'c>) -> Value<'c> {
        let (builder, word) = (
            Builder::before(self.preheader.terminator()),
            module.context().integer(64),
        );
        let tests = self.tests.iter().map(|test| (test, 0));
        let tests = tests.chain(self.closing.iter().flatten().map(|test| (test, 1)));
        let passed = tests.map(|(test, more)| self.rounds_passed(module, &builder, test, more));
        let unwrapped = self.extended.iter().map(|(wide, line)| {
            let most = if wide.is(Opcode::SExt) {
                i32::MAX as u64
            } else {
                u32::MAX.into()
            };
            let half = module.context().integer(32);
            let start = builder.resize(self.number(module, &builder, line, None), half);
            let room = builder.binary(Opcode::Sub, half.constant(most), start);
            builder.binary(Opcode::UDiv, room, half.constant(line.step as u64))
        });
        // What only some rounds test may be `poison` in the first.
        let counts = passed
            .chain(unwrapped)
            .map(|count| match count.is_constant() {
                true => builder.resize(count, word),
                false => builder.resize(builder.freeze(count), word),
            });
        counts
            .reduce(|a, b| least(module, &builder, a, b))
            .expect("the loop has a test")
    }

    /// The rounds before the first that fails a test, and `more`.
    fn rounds_passed(
        &self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        test: &Test<'c>,
        more: u64,
    ) -> Value<'c> {
        let divide =
            |gap: Value<'c>, by: u64| builder.binary(Opcode::UDiv, gap, gap.ty().constant(by));
        let add = |number: Value<'c>, by: u64| {
            builder.binary(Opcode::Add, number, number.ty().constant(by))
        };
        match test {
            &Test::Is(condition, holds) => {
                let [all, none] =
                    [LIMIT, more].map(|count| module.context().integer(64).constant(count));
                let [then, otherwise] = if holds { [all, none] } else { [none, all] };
                builder.select(condition, then, otherwise)
            }
            Test::Differs(line) => {
                let (mut gap, sign) = (line.clone(), -line.step.signum());
                gap.start
                    .terms
                    .iter_mut()
                    .for_each(|term| term.1 = term.1.wrapping_mul(sign));
                let last = more as i64 * line.step.abs();
                gap.start.constant = gap.start.constant.wrapping_mul(sign).wrapping_add(last);
                // So that the launch can follow it on intervals, no term is multiplied by -1.
                let (added, taken) = gap.start.terms.iter().partition(|term| term.1 > 0);
                let mut less = Line {
                    start: Sum {
                        terms: taken,
                        constant: 0,
                    },
                    ..gap.clone()
                };
                less.start
                    .terms
                    .iter_mut()
                    .for_each(|term| term.1 = term.1.wrapping_neg());
                gap.start.terms = added;
                let [gap, less] = [gap, less].map(|line| self.number(module, builder, &line, None));
                divide(
                    builder.binary(Opcode::Sub, gap, less),
                    line.step.unsigned_abs(),
                )
            }
            Test::Below(lines, sign, may_equal) => {
                let [low, high] = lines
                    .each_ref()
                    .map(|line| self.number(module, builder, line, None));
                let step = (lines[0].step - lines[1].step) as u64;
                let holds = builder.compare(below(*sign, *may_equal), low, high);
                let gap = builder.binary(Opcode::Sub, high, low);
                let gap = builder.binary(Opcode::Sub, gap, gap.ty().constant((!may_equal).into()));
                let passed = add(divide(gap, step), 1 + more);
                builder.select(holds, passed, gap.ty().constant(more))
            }
        }
    }

    /// Gives a builder for code that runs just before the loop, and must end by going there.
    pub fn open(&self) -> Builder<'c> {
        let jump = self
            .preheader
            .split_before(self.preheader.terminator())
            .terminator();
        let (block, builder) = (jump.block(), Builder::before(self.latch.terminator()));
        jump.erase();
        builder.move_to(block);
        builder
    }

    /// Goes on after `done` rounds, which have left these carried values.
    pub fn resume(
        &self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        done: Value<'c>,
        values: &[Value<'c>],
    ) {
        let counters = self.counters.iter();
        let counters = counters.map(|(phi, line)| (*phi, self.at(module, builder, line, done)));
        let carried = self
            .carried
            .iter()
            .map(|one| one.phi)
            .zip(values.iter().copied());
        for (phi, value) in counters.chain(carried) {
            let position = phi
                .incoming()
                .iter()
                .position(|edge| edge.1 == self.preheader);
            phi.set_operand(position.expect("the preheader leads here"), value);
        }
        self.latch.terminator().unroll(1);
        let (Some(tests), Some(exit)) = (&self.closing, self.exit_of(self.latch)) else {
            builder.branch(self.preheader);
            return;
        };
        let closing = self.latch.function().add_block("closing");
        let has_run = builder.compare(Predicate::Ne, done, done.ty().zero());
        builder.branch_if(has_run, closing, self.preheader);
        builder.move_to(closing);
        let done = builder.resize(done, module.context().integer(64));
        let last = builder.binary(Opcode::Sub, done, done.ty().constant(1));
        for phi in exit.phis() {
            let value = incoming(phi, self.latch);
            let left = match self
                .carried
                .iter()
                .position(|carried| carried.next == value)
            {
                Some(position) => values[position],
                None if !self.body.defines(value) => value,
                None => {
                    let line = self.line(module, value).expect("the latch is closing");
                    self.at(module, builder, &line, last)
                }
            };
            phi.add_incoming(left, closing);
        }
        let goes_on = self.all_hold(module, builder, tests, last);
        builder.branch_if(goes_on, self.preheader, exit);
    }

    fn all_hold(
        &self,
        module: &Module<'c>,
        builder: &Builder<'c>,
        tests: &[Test<'c>],
        round: Value<'c>,
    ) -> Value<'c> {
        let number = |line| self.number(module, builder, line, Some(round));
        let holds = tests.iter().map(|test| match test {
            &Test::Is(condition, holds) => builder.compare(
                Predicate::Eq,
                condition,
                condition.ty().constant(holds.into()),
            ),
            Test::Differs(line) => {
                let difference = number(line);
                builder.compare(Predicate::Ne, difference, difference.ty().zero())
            }
            Test::Below([low, high], sign, may_equal) => {
                builder.compare(below(*sign, *may_equal), number(low), number(high))
            }
        });
        let both = |a: Value<'c>, b| builder.binary(Opcode::And, a, builder.freeze(b));
        holds.fold(module.context().integer(1).constant(1), both)
    }
}

fn below(sign: Sign, may_equal: bool) -> Predicate {
    match (sign, may_equal) {
        (Sign::Unsigned, false) => Predicate::Ult,
        (Sign::Unsigned, true) => Predicate::Ule,
        (Sign::Signed, false) => Predicate::Slt,
        (Sign::Signed, true) => Predicate::Sle,
    }
}

fn is_word(ty: Type) -> bool {
    ty.is_pointer()
        || ty
            .integer_bits()
            .is_some_and(|bits| (8..=64).contains(&bits))
}

fn incoming<'c>(phi: Value<'c>, from: Block<'c>) -> Value<'c> {
    let edge = phi.incoming().into_iter().find(|edge| edge.1 == from);
    edge.expect("the block leads to the phi").0
}
