//! Writes a gang's code in place of the item's.
//!
//! What passes from one node to another lies in [`Variable`]s, which LLVM then turns into registers and phis. An idle
//! lane may hold `poison`, so a mask is only ever narrowed by `select`, and is itself defined in every lane.

mod arithmetic;
mod control;
mod guesses;
mod lanes;
mod memory;
mod serial;
mod transpose;

use std::collections::HashMap;

use outrigger_llvm::{Block, Builder, Opcode, Predicate, Type, Value};

use self::lanes::Part;
use super::graph::Kind;
use super::{Plan, Size, calls};
use crate::ir::edit;
use crate::report::Error;

/// The active lanes of each part, or `None` if all are.
type Mask<'c> = Option<Vec<Value<'c>>>;

/// A stack slot for each piece of a value.
#[derive(Clone)]
struct Variable<'c>(Vec<Value<'c>>);

struct Emitter<'p, 'c> {
    plan: &'p Plan<'p, 'c>,
    builder: Builder<'c>,
    entry: Block<'c>,
    /// Where each node's code starts.
    starts: Vec<Block<'c>>,
    /// For each loop's header, a block that forgets the last round.
    resets: HashMap<usize, Block<'c>>,
    redo: Block<'c>,
    /// The gang's own lanes.
    everyone: Mask<'c>,
    /// The lanes that have arrived at each node.
    arrivals: HashMap<usize, Variable<'c>>,
    /// What the edges have left for each phi.
    inboxes: HashMap<Value<'c>, Variable<'c>>,
    /// The values that are used outside their blocks.
    kept: HashMap<Value<'c>, Variable<'c>>,
    faulted: Variable<'c>,

    node: usize,
    mask: Mask<'c>,
    /// The pieces of the values that this node has made or fetched.
    pieces: HashMap<Value<'c>, Vec<Value<'c>>>,
    /// The vectors that this node has made of scalars.
    spread: HashMap<(Value<'c>, Part), Value<'c>>,
}

impl Plan<'_, '_> {
    /// Replaces the function's code by its gang's.
    pub fn emit(self) -> Result<(), Error> {
        let mut emitter = Emitter::new(&self);
        for node in 0..self.graph.nodes.len() {
            emitter.emit_node(node);
        }
        drop(emitter);
        // The item's own blocks can no longer be reached.
        Ok(self.module.run_passes_on(
            self.function,
            "unreachableblockelim,mem2reg,instsimplify,early-cse,adce",
        )?)
    }
}

impl<'p, 'c> Emitter<'p, 'c> {
    fn new(plan: &'p Plan<'p, 'c>) -> Self {
        let (function, flag) = (plan.function, plan.module.context().integer(1));
        let old = function.blocks()[0];
        let entry = old.split_before(old.instructions()[0]);
        let starts: Vec<_> = plan
            .graph
            .nodes
            .iter()
            .map(|_| function.add_block(""))
            .collect();
        entry.redirect(old, starts[0]);
        let redo = function.add_block("redo");
        let builder = Builder::at_end(redo);
        builder.store(
            flag.constant(1),
            *function.parameters().last().expect("it has `redo`"),
        );
        builder.ret(Some(flag.zero()));

        let reset = |header: usize| {
            let block = function.add_block("round");
            Builder::at_end(block).branch(starts[header]);
            (header, block)
        };
        let resets = (0..starts.len())
            .filter(|&node| plan.graph.is_header(node))
            .map(reset)
            .collect();
        let (arrivals, inboxes, kept, pieces, spread) = Default::default();
        let mut emitter = Emitter {
            plan,
            builder: Builder::before(entry.terminator()),
            entry,
            starts,
            resets,
            redo,
            everyone: None,
            arrivals,
            inboxes,
            kept,
            faulted: Variable(Vec::new()),
            node: 0,
            mask: None,
            pieces,
            spread,
        };
        emitter.faulted = emitter.variable(None, flag.zero(), 1);
        if plan.request.size == Size::Partial {
            let number = plan.module.context().integer(32);
            let count = emitter.splat(emitter.builder.resize(emitter.extra_parameter(0), number));
            emitter.everyone = Some(vec![emitter.builder.compare(
                Predicate::Ult,
                emitter.steps(number, 0, 1),
                count,
            )]);
        }
        emitter
    }

    /// `count`, `streams` or `redo`.
    fn extra_parameter(&self, index: usize) -> Value<'c> {
        let parameters = self.plan.function.parameters();
        parameters[parameters.len() - super::EXTRA_PARAMETERS + index]
    }

    fn emit_node(&mut self, node: usize) {
        let plan = self.plan;
        let (kind, instructions) = (
            plan.graph.nodes[node].kind,
            &plan.graph.nodes[node].instructions,
        );
        self.node = node;
        self.pieces.clear();
        self.spread.clear();
        self.builder.move_to(self.starts[node]);
        match (kind, instructions.split_last()) {
            (Kind::End, _) => self.builder.ret(Some(self.read(&self.faulted)[0])),
            (Kind::Repeat, _) => self.repeat(),
            (_, None) => self.builder.unreachable(),
            (_, Some((&last, rest))) => {
                self.enter();
                for &instruction in rest {
                    self.locate(instruction);
                    self.emit_instruction(instruction);
                }
                self.locate(last);
                self.leave(last);
            }
        }
    }

    fn locate(&self, instruction: Value<'c>) {
        self.builder.set_location(
            instruction
                .location()
                .or(self.plan.function.start_location()),
        );
    }

    fn emit_instruction(&mut self, instruction: Value<'c>) {
        let pieces = match instruction.opcode() {
            Some(Opcode::Phi) => {
                let inbox = self.inbox(instruction);
                self.read(&inbox)
            }
            Some(Opcode::Alloca) => self.allocate(instruction),
            _ if self.plan.accesses.contains_key(&instruction) => return self.access(instruction),
            _ if self.plan.stride(instruction).is_some() => self.compute_scalars(instruction),
            _ if calls::is_serial(instruction) || calls::is_pure(instruction) => {
                self.serialise(instruction)
            }
            _ => self.compute_vectors(instruction),
        };
        self.define(instruction, pieces);
    }

    fn define(&mut self, instruction: Value<'c>, pieces: Vec<Value<'c>>) {
        if !edit::is_value(instruction) {
            return;
        }
        let is_elsewhere =
            |user: &Value<'c>| user.is(Opcode::Phi) || user.block() != instruction.block();
        // An access through any pointer into an interleaved local needs the local's start.
        if instruction.is(Opcode::Alloca) || instruction.users().iter().any(is_elsewhere) {
            let variable = self.variable(
                self.plan.graph.nodes[self.node].header,
                pieces[0].ty().poison(),
                pieces.len(),
            );
            self.write(&variable, &pieces);
            self.kept.insert(instruction, variable);
        }
        self.pieces.insert(instruction, pieces);
    }

    /// A variable that is `initial` again at the start of each round of a loop, or of the function.
    fn variable(&self, header: Option<usize>, initial: Value<'c>, pieces: usize) -> Variable<'c> {
        let at_entry = Builder::before(self.entry.terminator());
        let at_reset = Builder::before(
            header
                .map_or(self.entry, |header| self.resets[&header])
                .terminator(),
        );
        let slots: Vec<_> = (0..pieces).map(|_| at_entry.alloca(initial.ty())).collect();
        for &slot in &slots {
            at_reset.store(initial, slot);
        }
        Variable(slots)
    }

    fn read(&self, variable: &Variable<'c>) -> Vec<Value<'c>> {
        variable
            .0
            .iter()
            .map(|&slot| self.builder.load(slot.allocated_type(), slot))
            .collect()
    }

    fn write(&self, variable: &Variable<'c>, pieces: &[Value<'c>]) {
        assert_eq!(variable.0.len(), pieces.len());
        for (&slot, &piece) in variable.0.iter().zip(pieces) {
            assert_eq!(slot.allocated_type(), piece.ty());
            self.builder.store(piece, slot);
        }
    }

    fn integer(&self, bits: u32) -> Type<'c> {
        self.plan.module.context().integer(bits)
    }

    fn new_block(&self) -> Block<'c> {
        self.plan.function.add_block("")
    }

    /// Gives up if a condition holds.
    fn redo_if(&self, condition: Value<'c>) {
        let next = self.new_block();
        self.builder
            .branch_if(condition, self.redo, next)
            .set_weights(1, 2000);
        self.builder.move_to(next);
    }
}
