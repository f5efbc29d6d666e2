//! Has one thread do the work of a whole group, for a driver whose barriers cannot be trusted.
//!
//! What all threads do alike is done once. The rest goes into *sweeps*, which are loops over the threads, and each
//! barrier ends a sweep. A value that outlives its sweep is computed again, or kept in an array.

mod predicate;
mod sweeps;
mod varying;

use std::collections::{BTreeMap, BTreeSet};

use self::varying::Varying;
use crate::{
    Access, Block, Builder, Index, Kernel, Memory, Op, Operator, Statement, Type, Value, Variable,
    repair_scopes, walk,
};

/// Turns a kernel for groups of so many threads into one for groups of one, which has no barrier. Its arguments and
/// buffers stay the same.
pub fn serialise(kernel: &mut Kernel, threads: u32) {
    let votes = predicate::flatten(kernel);
    repair_scopes(kernel);
    let varying = Varying::of(kernel, &votes);
    let shared = kernel.variables().into_iter();
    let shared = shared.filter(|&one| !varying.has_variable(one)).collect();
    let marker = sweeps::form(kernel, &varying);
    repair_scopes(kernel);

    let mut looper = Looper {
        builder: Builder::extending(kernel),
        threads,
        marker,
        shared,
        strides: Vec::from_iter(kernel.arrays.iter().map(|size| size.next_multiple_of(16))),
        arrays: BTreeMap::new(),
    };
    looper.close_sweeps(&mut kernel.body, Constants::new());
    let mut kept = Vec::from_iter(looper.arrays);
    kept.sort_by_key(|&(_, array)| array);
    let kept = kept.into_iter().map(|(variable, _)| width(variable));
    let sizes = looper.strides.into_iter().chain(kept);
    kernel.arrays = sizes.map(|size| size.saturating_mul(threads)).collect();
}

/// Makes loops of the sweeps, and gives each thread its own variables and arrays.
struct Looper {
    builder: Builder,
    threads: u32,
    /// The condition of the `if`s that stand for sweeps.
    marker: Value,
    /// The variables that hold one value for all threads.
    shared: BTreeSet<Variable>,
    /// The bytes of each thread's share of the kernel's own arrays.
    strides: Vec<u32>,
    /// The array that keeps each other variable between sweeps. The driver's optimiser drops those that need none.
    arrays: BTreeMap<Variable, u32>,
}

/// The variables that are known to hold one constant in all threads, such as flags that have just been cleared.
type Constants = BTreeMap<Variable, Value>;

impl Looper {
    fn close_sweeps(&mut self, block: &mut Block, mut known: Constants) {
        for statement in std::mem::take(block) {
            match statement {
                Statement::If(condition, body, _) if condition == self.marker => {
                    let before = known.clone();
                    body.iter().for_each(|one| follow(one, &mut known));
                    self.sweep(body, &before);
                    block.extend(self.builder.take());
                }
                Statement::Let(result, Op::Index(Index::Threads)) => {
                    block.push(alias(result, result.ty().constant(self.threads.into())));
                }
                Statement::If(condition, mut then, mut otherwise) => {
                    let before = known.clone();
                    forget(&then, &mut known);
                    forget(&otherwise, &mut known);
                    self.close_sweeps(&mut then, before.clone());
                    self.close_sweeps(&mut otherwise, before);
                    block.push(Statement::If(condition, then, otherwise));
                }
                Statement::Loop(mut body) => {
                    forget(&body, &mut known);
                    self.close_sweeps(&mut body, known.clone());
                    block.push(Statement::Loop(body));
                }
                other => block.push(other),
            }
        }
    }

    fn sweep(&mut self, mut body: Block, known: &Constants) {
        let mut is_set = BTreeMap::<Variable, bool>::new();
        walk(&body, |statement| match *statement {
            Statement::Set(variable, _) => _ = is_set.insert(variable, true),
            Statement::Let(_, Op::Get(variable)) => _ = is_set.entry(variable).or_default(),
            _ => {}
        });
        is_set.retain(|variable, _| !self.shared.contains(variable));

        let counter = self.builder.variable(Type::U32);
        self.builder.set(counter, Type::U32.constant(0));
        let start = self.builder.take();
        let thread = self.builder.get(counter);
        for &variable in is_set.keys() {
            let value = known.get(&variable).copied().unwrap_or_else(|| {
                let place = self.place(variable, thread);
                let bits = self.builder.load(place);
                reinterpret(&mut self.builder, bits, variable.0)
            });
            self.builder.set(variable, value);
        }
        let mut round = self.builder.take();
        self.bind_thread(&mut body, thread);
        round.extend(body);
        for (&variable, _) in is_set.iter().filter(|one| *one.1) {
            let (place, value) = (self.place(variable, thread), self.builder.get(variable));
            let word = if place.bytes == 8 {
                Type::U64
            } else {
                Type::U32
            };
            let bits = reinterpret(&mut self.builder, value, word);
            self.builder.push(Statement::Store(place, bits));
        }
        let b = &mut self.builder;
        let next = b.with(Operator::Add, thread, 1);
        b.set(counter, next);
        let is_last = b.with(Operator::Equal, next, self.threads.into());
        b.when(is_last, |b| b.push(Statement::Break));
        round.extend(b.take());
        for statement in start.into_iter().chain([Statement::Loop(round)]) {
            b.push(statement);
        }
    }

    /// Where a thread's variable is kept.
    fn place(&mut self, variable: Variable, thread: Value) -> Access {
        let next = (self.strides.len() + self.arrays.len()) as u32;
        let bytes = width(variable);
        Access {
            memory: Memory::Private(*self.arrays.entry(variable).or_insert(next)),
            bytes,
            offset: self.builder.with(Operator::Mul, thread, bytes.into()),
            allocation: Type::U32.constant(0),
        }
    }

    fn bind_thread(&mut self, block: &mut Block, thread: Value) {
        for mut statement in std::mem::take(block) {
            for inner in statement.blocks_mut() {
                self.bind_thread(inner, thread);
            }
            let b = &mut self.builder;
            if let Statement::Let(result, Op::Index(index)) = statement {
                let ty = result.ty();
                statement = match index {
                    Index::Thread => alias(result, b.convert(thread, ty)),
                    Index::Threads => alias(result, ty.constant(self.threads.into())),
                    _ => statement,
                };
            }
            if let Some(access) = statement.access_mut()
                && let Memory::Private(array) = access.memory
            {
                let thread = b.convert(thread, access.offset.ty());
                let start = b.with(Operator::Mul, thread, self.strides[array as usize].into());
                access.offset = b.add(start, access.offset);
            }
            block.extend(b.take());
            block.push(statement);
        }
    }
}

fn follow(statement: &Statement, known: &mut Constants) {
    match statement {
        Statement::Set(variable, value @ Value::Constant(..)) => {
            known.insert(*variable, *value);
        }
        other => forget(std::slice::from_ref(other), known),
    }
}

fn forget(block: &[Statement], known: &mut Constants) {
    walk(block, |statement| {
        if let Statement::Set(variable, _) = statement {
            known.remove(variable);
        }
    });
}

/// Defines an integer as another.
fn alias(result: Value, value: Value) -> Statement {
    Statement::Let(result, Op::Apply(Operator::Or, vec![value, value]))
}

/// The bytes that a variable takes in an array.
fn width(variable: Variable) -> u32 {
    variable.0.bits().max(32) / 8
}

fn reinterpret(builder: &mut Builder, value: Value, ty: Type) -> Value {
    match value.ty().is_float() || ty.is_float() {
        true => builder.bitcast(value, ty),
        false => builder.convert(value, ty),
    }
}
