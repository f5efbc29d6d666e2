//! Makes each open thread loop a [`ThreadLoop`](crate::ir::markers::ThreadLoop), whose body is a function.

use std::collections::{HashMap, HashSet};

use outrigger_abi::kernel::Parameter;
use outrigger_llvm::{Block, Builder, Kind, Module, Opcode, Value};

use crate::analysis::flow::{Dominators, postorder};
use crate::ir::edit;
use crate::ir::markers::Marker;
use crate::ir::names::{self, Known};
use crate::report::{Error, Refusal, Stop};

/// Leaves each body as `void (arguments.., statics.., i64 x, i64 y, i64 z)`, which `unwind` treats like a variant.
pub fn outline(module: &Module, variants: usize, parameters: &[Parameter]) -> Result<(), Stop> {
    let statics = parameters.partition_point(|parameter| !parameter.is_ambient())..parameters.len();
    for index in 0..variants {
        let variant = module
            .global(&names::variant(index))
            .expect("the variant exists");
        let outside: HashSet<_> = postorder(variant.blocks()[0], skipping_bodies)
            .into_iter()
            .collect();
        let private = private_values(variant, &outside);
        let loops = Marker::NextThread.calls_in(variant);
        for (number, &next) in loops.iter().enumerate() {
            refuse_carried_values(next, &outside)?;
            if next.block().terminator().condition() == Some(next) {
                let outliner = Outliner::new(module, next, &private)?;
                outliner.finish(
                    &names::body(index, number),
                    &variant.parameters()[statics.clone()],
                )?;
            } else if !next.users().into_iter().all(|user| user.is(Opcode::Xor)) {
                // A body that LLVM has found to be unreachable leaves only `assume(!next)`.
                return Err(Error::internal("a thread loop has lost its shape").into());
            }
        }
        loops
            .into_iter()
            .for_each(|next| next.replace(next.ty().zero()));
    }
    Marker::Lend
        .calls(module)
        .into_iter()
        .for_each(Value::erase);
    Ok(module.run_passes(
        "function(simplifycfg,sroa,instcombine<no-verify-fixpoint>)",
        None,
    )?)
}

fn skipping_bodies(block: Block) -> Vec<Block> {
    let starts_body =
        block.terminator().condition().and_then(Marker::of) == Some(Marker::NextThread);
    block.successors().split_off(starts_body.into())
}

/// The threads' own locals, which the inliner has moved to the variant's start, and the addresses in them that LLVM
/// has hoisted out of the loops.
fn private_values<'c>(variant: Value<'c>, outside: &HashSet<Block<'c>>) -> HashSet<Value<'c>> {
    let users_outside = |value: Value<'c>| -> Vec<_> {
        value
            .users()
            .into_iter()
            .filter(|user| outside.contains(&user.block()))
            .collect()
    };
    let is_harmless = |&user: &Value| match user.opcode() {
        Some(Opcode::Call) => names::intrinsic(user).is_some_and(|name| !name.starts_with("mem")),
        _ => edit::is_value(user) && user.accessed_address().is_none(),
    };
    let locals = variant
        .instructions()
        .into_iter()
        .filter(|local| local.is(Opcode::Alloca));
    let families = locals
        .map(|local| postorder(local, users_outside))
        .filter(|family| family.iter().all(is_harmless));
    families
        .flatten()
        .filter(|value| !value.is(Opcode::Phi))
        .collect()
}

/// Safe code writes a block's local from a thread only where that has been lent.
fn refuse_carried_values<'c>(next: Value<'c>, outside: &HashSet<Block<'c>>) -> Result<(), Refusal> {
    let users_outside = |value: Value<'c>| -> Vec<_> {
        let is_outside = |user: &Value<'c>| match user.is(Opcode::Phi) {
            true => user
                .incoming()
                .iter()
                .any(|edge| edge.0 == value && outside.contains(&edge.1)),
            false => outside.contains(&user.block()),
        };
        value
            .users()
            .into_iter()
            .filter(|user| value.is(Opcode::Phi) && is_outside(user))
            .collect()
    };
    let is_carried = |phi: &Value<'c>| {
        phi.incoming()
            .iter()
            .any(|edge| edge.0 != *phi && !outside.contains(&edge.1))
    };
    let mut reached = next
        .block()
        .phis()
        .into_iter()
        .filter(is_carried)
        .flat_map(|phi| postorder(phi, users_outside));
    match reached.all(|user| user.is(Opcode::Phi) || !outside.contains(&user.block())) {
        true => Ok(()),
        false => Err(Refusal::new(
            "writes a local of its block from a thread loop through a raw pointer",
            "pass the local to the thread loop as its output, or use an atomic",
        )),
    }
}

/// Copies all that one thread can run. A block that panics may be shared with other code, so nothing is moved.
struct Outliner<'a, 'c> {
    module: &'a Module<'c>,
    next: Value<'c>,
    private: &'a HashSet<Value<'c>>,
    /// The body, before it has its parameters.
    draft: Value<'c>,
    /// Appends to its first block.
    prologue: Builder<'c>,
    copies: HashMap<Value<'c>, Value<'c>>,
    /// The values that it takes from the block, each with its stand-in.
    arguments: Vec<(Value<'c>, Value<'c>)>,
}

impl<'a, 'c> Outliner<'a, 'c> {
    fn new(
        module: &'a Module<'c>,
        next: Value<'c>,
        private: &'a HashSet<Value<'c>>,
    ) -> Result<Self, Error> {
        let (types, header) = (module.context(), next.block());
        let draft = edit::new_function(module, "", types.void().function(&[types.integer(64); 3]));
        draft.describe_as(header.function());
        draft.set_personality(header.function().personality());
        edit::let_unwind(draft);
        let (prologue, start) = (Builder::at_end(draft.add_block("")), draft.add_block(""));
        let copies = HashMap::from([(next, next.ty().constant(1))]);
        let mut this = Outliner {
            module,
            next,
            private,
            draft,
            prologue,
            copies,
            arguments: Vec::new(),
        };

        let is_done = |instruction: &Value| Marker::of(*instruction) == Some(Marker::ThreadDone);
        let first = header.successors()[0];
        let mut order = postorder(first, |block| {
            if block.instructions().iter().any(is_done) {
                Vec::new()
            } else {
                block.successors()
            }
        });
        order.reverse();
        let blocks: HashMap<_, _> = order
            .iter()
            .map(|&block| (block, draft.add_block("")))
            .chain([(header, start)])
            .collect();
        this.copies.extend(
            blocks
                .iter()
                .map(|(old, new)| (old.as_value(), new.as_value())),
        );

        let (builder, items) = (Builder::at_end(start), Known::BeginItem.calls(module));
        let earlier: Vec<_> = Dominators::of(header.function()).chain(header).collect();
        if let Some(item) = earlier.into_iter().find_map(|block| {
            block
                .instructions()
                .into_iter()
                .rfind(|call| items.contains(call))
        }) {
            this.copy(&builder, item);
        }
        // What LLVM has hoisted to just after the marker belongs both to the body and to what follows the loop.
        for hoisted in std::iter::successors(next.next(), |one| one.next())
            .filter(|&one| one != header.terminator())
        {
            this.copy(&builder, hoisted);
        }
        builder.branch(blocks[&first]);
        let mut phis = Vec::new();
        for &block in &order {
            builder.move_to(blocks[&block]);
            for instruction in block.instructions() {
                match (instruction.opcode(), Marker::of(instruction)) {
                    (Some(Opcode::Phi), _) => phis.push((
                        instruction,
                        *this
                            .copies
                            .entry(instruction)
                            .or_insert(builder.phi(instruction.ty())),
                    )),
                    (_, Some(Marker::ThreadIndex)) => {
                        let axis = instruction
                            .operand(1)
                            .as_unsigned()
                            .expect("the axis is a constant");
                        this.copies
                            .insert(instruction, draft.parameters()[axis as usize]);
                    }
                    (_, Some(Marker::ThreadDone)) => {
                        builder.ret(None);
                        break;
                    }
                    (Some(Opcode::Return), _) | (_, Some(Marker::NextThread)) => {
                        return Err(Error::internal("a thread runs on past its loop"));
                    }
                    _ => _ = this.copy(&builder, instruction),
                }
            }
        }
        for (phi, copy) in phis {
            for (value, from) in phi.incoming() {
                if let Some(&from) = blocks
                    .get(&from)
                    .filter(|from| from.successors().contains(&copy.block()))
                {
                    copy.add_incoming(this.translate(value), from);
                }
            }
        }
        this.prologue.branch(start);
        Ok(this)
    }

    fn copy(&mut self, builder: &Builder<'c>, instruction: Value<'c>) -> Value<'c> {
        let operands: Vec<_> = instruction
            .operands()
            .into_iter()
            .map(|operand| self.translate(operand))
            .collect();
        let copy = builder.copy(instruction);
        operands
            .into_iter()
            .enumerate()
            .for_each(|(index, operand)| copy.set_operand(index, operand));
        copy.set_location(
            instruction
                .location()
                .zip(self.draft.start_location())
                .map(|(own, start)| own.within(start)),
        );
        self.copies.insert(instruction, copy);
        copy
    }

    fn translate(&mut self, value: Value<'c>) -> Value<'c> {
        if let Some(&copy) = self.copies.get(&value) {
            return copy;
        }
        if !matches!(value.kind(), Kind::Instruction | Kind::Parameter) {
            return value;
        }
        if self.private.contains(&value) {
            return self.copy(&Builder::at_end(self.prologue.block()), value);
        }
        let stand_in = self.prologue.freeze(value.ty().poison());
        self.arguments.push((value, stand_in));
        *self.copies.entry(value).or_insert(stand_in)
    }

    fn finish(self, name: &str, statics: &[Value<'c>]) -> Result<(), Error> {
        for mark in self.draft.instructions() {
            match names::intrinsic(mark)
                .filter(|name| name.starts_with("lifetime") && !mark.operand(0).is(Opcode::Alloca))
            {
                Some(name) if name.starts_with("lifetime.start") => {
                    return Err(Error::internal("a thread's local is used outside its loop"));
                }
                Some(_) => mark.erase(),
                None => {}
            }
        }

        let arguments: Vec<_> = self
            .arguments
            .iter()
            .map(|pair| pair.0)
            .chain(statics.iter().copied())
            .collect();
        let types: Vec<_> = arguments
            .iter()
            .chain(&self.draft.parameters())
            .map(|value| value.ty())
            .collect();
        let old: Vec<_> = arguments
            .iter()
            .map(|_| None)
            .chain((0..3).map(Some))
            .collect();
        let body = edit::change_signature(
            self.module,
            self.draft,
            self.module.context().void().function(&types),
            &old,
        );
        body.set_name(name);
        self.arguments
            .iter()
            .zip(body.parameters())
            .for_each(|(pair, parameter)| pair.1.replace(parameter));
        Marker::ThreadLoop.call(
            self.module,
            &Builder::before(self.next),
            &[&[body], &self.next.arguments()[..], &arguments].concat(),
        );
        Ok(())
    }
}
