//! Copies a function, and all that it refers to, out of the program's modules into one.
//!
//! The copy has no host-specific attributes, and no debug info but lines. The functions of the support table take the
//! place of those that they stand in for. Only a [loop](Importer::for_loop) and a
//! [whole program](Importer::for_whole_program) keep their landing pads.

use std::collections::{HashMap, VecDeque};

use outrigger_llvm::{Block, Builder, Kind, LineTable, Linkage, Module, On, Opcode, Type, Value};

use super::{Support, instrumentation};
use crate::analysis::flow::reverse_postorder;
use crate::ir::edit;
use crate::ir::names::{self, Known};
use crate::program::Program;
use crate::report::Error;

/// What stays true of an instruction wherever it is copied to. Scopes of aliasing are left out: see [`copy_signature`].
const PORTABLE_METADATA: &[&str] = &[
    "range",
    "nonnull",
    "noundef",
    "align",
    "prof",
    "invariant.load",
    "unpredictable",
];
/// The math that GPUs have approximate instructions for.
const APPROXIMABLE: &[&str] = &["expf", "exp2f", "logf", "log2f", "log10f", "sinf", "cosf"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    /// Code that never panics, or whose panic ends its kernel.
    Library,
    Loop,
    WholeProgram,
}

pub struct Importer<'a, 'c> {
    program: &'a Program<'c>,
    support: &'a Support<'c>,
    module: &'a Module<'c>,
    fast_math: bool,
    purpose: Purpose,
    lines: LineTable<'a, 'c>,
    /// The copy of each constant, globals included.
    copies: HashMap<Value<'c>, Value<'c>>,
    /// Declarations and substitutes, by the name of the original.
    named: HashMap<String, Value<'c>>,
    /// Originals whose copies still lack a body or an initialiser.
    pending: VecDeque<(Value<'c>, Value<'c>)>,
    statics: Vec<Value<'c>>,
}

impl<'a, 'c> Importer<'a, 'c> {
    pub fn new(
        program: &'a Program<'c>,
        support: &'a Support<'c>,
        module: &'a Module<'c>,
        fast_math: bool,
    ) -> Self {
        let (copies, named, pending, statics) = Default::default();
        Importer {
            program,
            support,
            module,
            fast_math,
            purpose: Purpose::Library,
            lines: LineTable::new(module),
            copies,
            named,
            pending,
            statics,
        }
    }

    /// Also copies landing pads. Any function may then unwind, since a kernel returns even where the host would abort.
    pub fn for_loop(self) -> Self {
        Importer {
            purpose: Purpose::Loop,
            ..self
        }
    }

    /// Also copies landing pads, panics, the allocator and the contents of statics. Thread-locals become statics.
    pub fn for_whole_program(self) -> Self {
        Importer {
            purpose: Purpose::WholeProgram,
            ..self
        }
    }

    pub fn program(&self) -> &'a Program<'c> {
        self.program
    }

    pub fn module(&self) -> &'a Module<'c> {
        self.module
    }

    /// Completes the module.
    pub fn finish(mut self) -> Result<(), Error> {
        self.complete()?;
        instrumentation::remove(self.module);
        Ok(())
    }

    /// The originals of the writable statics, whose copies have the same names.
    pub fn writable_statics(&self) -> &[Value<'c>] {
        &self.statics
    }

    /// The originals of the constant statics that code outside `std` defines, in the order of their names.
    pub fn constant_statics(&self) -> Vec<Value<'c>> {
        let is_static = |(original, copy): &(&Value, &Value)| {
            original.kind() == Kind::Variable
                && copy.is_read_only()
                && copy.has_significant_address()
                && copy.name() == original.name()
                && original
                    .debug_type()
                    .is_some_and(|ty| ty.vtable_holder().is_none())
        };
        let mut found = Vec::from_iter(self.copies.iter().filter(is_static).map(|pair| *pair.0));
        found.sort_by_cached_key(|original| original.name());
        found.dedup_by_key(|original| original.name());
        found
    }

    /// The copy of a global, if it has been imported.
    pub fn copy_of(&self, original: Value<'c>) -> Option<Value<'c>> {
        self.copies.get(&original).copied()
    }

    /// The functions whose bodies have been copied.
    pub fn originals(&self) -> Vec<Value<'c>> {
        let originals = self.copies.keys().copied();
        Vec::from_iter(
            originals.filter(|one| one.kind() == Kind::Function && !one.is_declaration()),
        )
    }

    /// Copies all that the imports so far refer to.
    pub fn complete(&mut self) -> Result<(), Error> {
        while let Some((original, copy)) = self.pending.pop_front() {
            match original.kind() {
                Kind::Function => self.copy_body(original, copy)?,
                _ => copy.set_initialiser(
                    original
                        .initialiser()
                        .map(|contents| self.import(contents))
                        .transpose()?,
                ),
            }
        }
        Ok(())
    }

    /// The copy of a constant.
    pub fn import(&mut self, original: Value<'c>) -> Result<Value<'c>, Error> {
        if let Some(&copy) = self.copies.get(&original) {
            return Ok(copy);
        }
        let copy = match original.kind() {
            _ if instrumentation::is_record(original) => {
                instrumentation::stand_in(self.module, original)
            }
            Kind::Function | Kind::Variable | Kind::Alias => self.global(original)?,
            Kind::Aggregate | Kind::Expression => {
                let operands = original
                    .operands()
                    .into_iter()
                    .map(|operand| self.import(operand));
                let rebuilt = original.with_operands(&operands.collect::<Result<Vec<_>, _>>()?);
                rebuilt.ok_or_else(|| {
                    Error::internal(format!("cannot copy the constant {original:?}"))
                })?
            }
            _ => return Ok(original),
        };
        self.copies.insert(original, copy);
        Ok(copy)
    }

    fn global(&mut self, original: Value<'c>) -> Result<Value<'c>, Error> {
        let (name, is_function) = (original.name(), original.kind() == Kind::Function);
        if let Some(known) = self.known(original)? {
            let copy = self.declare(original);
            if !self.is_whole() && known.unwinds() && !name.starts_with("llvm.") {
                edit::let_unwind(copy);
            }
            return Ok(copy);
        }
        let is_namesake = is_function && self.program.is_namesake(original)?;
        if is_function
            && !is_namesake
            && let Some((listed, function)) = self.support.for_function(original)
        {
            return self.substitute(name, original.contents_type(), listed, function);
        }
        match self.program.definition(original)? {
            None => {
                let copy = self.declare(original);
                if is_function && self.is_whole() {
                    self.keep_unwinding(original, copy);
                }
                if self.is_whole() && original.is_optional() {
                    copy.set_optional();
                }
                Ok(copy)
            }
            Some(definition) if definition != original => self.import(definition),
            Some(_) => {
                let copy = if is_function {
                    let name = if is_namesake { names::own(&name) } else { name };
                    self.define_function(original, &name)
                } else {
                    self.define_variable(original)
                };
                self.pending.push_back((original, copy));
                Ok(copy)
            }
        }
    }

    fn is_whole(&self) -> bool {
        self.purpose == Purpose::WholeProgram
    }

    /// The meaning that the compiler gives a function in place of its body.
    fn known(&self, original: Value<'c>) -> Result<Option<Known>, Error> {
        let known = (original.kind() == Kind::Function)
            .then(|| Known::of(original))
            .flatten()
            .filter(|&known| !self.is_whole() || known == Known::DetectFeatures);
        let is_real = known.is_some() && !self.program.is_namesake(original)?;
        Ok(known.filter(|_| is_real))
    }

    fn define_function(&mut self, original: Value<'c>, name: &str) -> Value<'c> {
        let copy = edit::new_function(self.module, name, original.contents_type());
        copy.set_linkage(Linkage::Internal);
        copy.set_address_insignificant();
        copy_signature(original, copy, original.parameters().len());
        let kept: &[&str] = match self.is_whole() {
            true => &["noreturn", "cold", "noinline", "alwaysinline", "inlinehint"],
            false => &["noreturn", "cold"],
        };
        for name in kept
            .iter()
            .filter(|name| original.has_attribute(On::Function, name))
        {
            copy.add_flag(On::Function, name);
        }
        // A debug build says `noinline` of all its functions, and a panic's arguments can only be read once they are inlined.
        let is_apart = (self.program.is_precompiled(original) && !names::gathers_arguments(name))
            || (names::formats_floats(name) && original.has_attribute(On::Function, "noinline"));
        if !self.is_whole() && names::is_formatting(name) && is_apart {
            copy.add_flag(On::Function, "noinline");
        }
        self.keep_unwinding(original, copy);
        self.lines.describe(copy, original);
        copy
    }

    fn keep_unwinding(&self, original: Value<'c>, copy: Value<'c>) {
        if !self.is_whole() || edit::may_unwind(original) {
            edit::let_unwind(copy);
        }
    }

    fn define_variable(&mut self, original: Value<'c>) -> Value<'c> {
        let is_constant = original.is_read_only() && !original.is_thread_local();
        // An anonymous constant's name holds a hash of its whole module, which would defeat the cache.
        let name = if is_constant && !original.has_significant_address() {
            "constant".into()
        } else {
            original.name()
        };
        let copy = self
            .module
            .add_variable(&name, original.contents_type(), 0)
            .with_alignment(original.alignment().max(1));
        if is_constant {
            copy.set_read_only();
            copy.set_linkage(Linkage::Internal);
            if !original.has_significant_address() {
                copy.set_address_insignificant();
            }
        } else if self.is_whole() {
            copy.set_linkage(Linkage::Internal);
        } else if original.is_thread_local() {
            copy.set_thread_local();
        } else {
            // Its linkage stays external, so that LLVM assumes nothing of its contents.
            self.statics.push(original);
        }
        copy
    }

    fn declare(&mut self, original: Value<'c>) -> Value<'c> {
        *self
            .named
            .entry(original.name())
            .or_insert_with_key(|name| {
                if original.kind() != Kind::Function {
                    let copy = self.module.add_variable(name, original.contents_type(), 0);
                    if original.kind() == Kind::Variable && original.is_thread_local() {
                        copy.set_thread_local();
                    }
                    return copy;
                }
                let copy = self.module.add_function(name, original.contents_type());
                // These let LLVM remove an allocation that nothing needs.
                if Known::of(original) == Some(Known::Heap) {
                    edit::copy_value_attributes(original, copy, original.parameters().len());
                    let attributes = original.attributes(On::Function).into_iter();
                    let wanted = attributes.filter(|one| {
                        ["allockind", "allocsize", "alloc-family"]
                            .iter()
                            .any(|name| one.is(name))
                    });
                    wanted.for_each(|attribute| copy.add_attribute(On::Function, attribute));
                }
                if original.has_attribute(On::Function, "noreturn") {
                    copy.add_flag(On::Function, "noreturn");
                }
                copy.add_flag(On::Function, "nounwind");
                copy
            })
    }

    /// A function with the original's signature that calls its substitute. Vectors may differ in their lanes.
    fn substitute(
        &mut self,
        original: String,
        signature: Type<'c>,
        listed: &str,
        function: Value<'c>,
    ) -> Result<Value<'c>, Error> {
        if let Some(&adapter) = self.named.get(&original) {
            return Ok(adapter);
        }
        let function = self.import(function)?;
        let wanted = function.contents_type().parameters();
        // Only Rust's and LLVM's own functions are sure to be what their names say.
        let is_c = !original.contains('.') && !original.starts_with("_R");
        if wanted.len() != signature.parameters().len()
            || (is_c && function.contents_type() != signature)
        {
            // It only shares its name with what the table lists.
            return Ok(self.module.add_function(&original, signature));
        }
        let approximable = self.fast_math && APPROXIMABLE.contains(&listed);
        let name = if approximable {
            format!("{}{listed}", names::APPROXIMABLE)
        } else {
            format!("{}{listed}", names::SUBSTITUTE)
        };
        if let Some(adapter) = self
            .module
            .global(&name)
            .filter(|adapter| adapter.contents_type() == signature)
        {
            return Ok(adapter);
        }
        let adapter = edit::new_function(self.module, &name, signature);
        if !self.is_whole() {
            edit::let_unwind(adapter);
        }
        match approximable {
            true => adapter.add_flag(On::Function, "noinline"),
            false => adapter.set_linkage(Linkage::Internal),
        }
        let builder = Builder::at_end(adapter.add_block(""));
        let arguments = adapter
            .parameters()
            .into_iter()
            .zip(wanted)
            .map(|(value, ty)| builder.cast(Opcode::BitCast, value, ty));
        let result = builder.call(function, &arguments.collect::<Vec<_>>());
        builder.ret(
            edit::is_value(result)
                .then(|| builder.cast(Opcode::BitCast, result, signature.result())),
        );
        self.named.insert(original, adapter);
        Ok(adapter)
    }

    fn copy_body(&mut self, original: Value<'c>, copy: Value<'c>) -> Result<(), Error> {
        // In this order each value is copied before its uses, but for those in phis.
        let order = reverse_postorder(original, |block| match self.keeps(block.terminator()) {
            true => block.successors(),
            false => normal_successors(block),
        });
        let mut local: HashMap<_, _> = original
            .parameters()
            .into_iter()
            .zip(copy.parameters())
            .collect();
        let blocks: HashMap<_, _> = order
            .iter()
            .map(|&block| (block, copy.add_block("")))
            .collect();
        local.extend(
            blocks
                .iter()
                .map(|(old, new)| (old.as_value(), new.as_value())),
        );

        for block in &order {
            let builder = Builder::at_end(blocks[block]);
            for instruction in block.instructions() {
                let location = instruction
                    .location()
                    .map(|location| self.lines.location(location));
                builder.set_location(location.or_else(|| copy.start_location()));
                let new = self.copy_instruction(&builder, instruction, &local)?;
                // A constant may have been folded.
                if new.kind() == Kind::Instruction && (location.is_some() || new.callee().is_none())
                {
                    new.set_location(location);
                }
                local.insert(instruction, new);
            }
        }
        for phi in order.iter().flat_map(|block| block.phis()) {
            for (value, from) in phi.incoming() {
                if let Some(&from) = blocks.get(&from)
                    && from.successors().contains(&local[&phi].block())
                {
                    local[&phi].add_incoming(self.operand(value, &local)?, from);
                }
            }
        }
        Ok(())
    }

    /// Whether it is an `invoke` that stays one.
    fn keeps(&self, instruction: Value<'c>) -> bool {
        let unwinds = |callee: Value<'c>| {
            // An error comes up again when the callee is imported.
            callee.kind() != Kind::Assembly
                && self.known(callee).ok().flatten().is_none_or(Known::unwinds)
        };
        self.purpose != Purpose::Library
            && instruction.is(Opcode::Invoke)
            && instruction.callee().is_some_and(unwinds)
    }

    fn copy_instruction(
        &mut self,
        builder: &Builder<'c>,
        original: Value<'c>,
        local: &HashMap<Value<'c>, Value<'c>>,
    ) -> Result<Value<'c>, Error> {
        if self.is_whole()
            && names::intrinsic(original).is_some_and(|name| name == "threadlocal.address.p0")
        {
            return self.operand(original.operand(0), local);
        }
        let is_kept = self.keeps(original);
        let mut copy_all = |values: Vec<_>| {
            values
                .into_iter()
                .map(|value| self.operand(value, local))
                .collect::<Result<Vec<_>, _>>()
        };
        if original.is(Opcode::Phi) {
            return Ok(builder.phi(original.ty()));
        }
        if let Some(callee) = original
            .callee()
            .filter(|_| names::intrinsic(original).is_none_or(|name| name != "assume"))
        {
            let arguments = copy_all(original.arguments())?;
            let signature = original.called_type();
            let callee = match self.support.for_call(original).filter(|_| !self.fast_math) {
                Some((listed, function)) => {
                    self.substitute(listed.into(), signature, listed, function)?
                }
                None => self.operand(callee, local)?,
            };
            let successor = |index: usize| {
                local[&original.block().successors()[index].as_value()]
                    .as_block()
                    .expect("a block's copy is a block")
            };
            let call = match is_kept {
                true => builder.invoke(signature, callee, &arguments, [0, 1].map(successor)),
                false => builder.call_as(signature, callee, &arguments),
            };
            // An intrinsic's attributes, such as `immarg`, do not fit its substitute.
            if names::intrinsic(original).is_none() || callee.name().starts_with("llvm.") {
                copy_signature(original, call, arguments.len());
            }
            if !is_kept && !original.is(Opcode::Call) {
                builder.branch(successor(0));
            }
            return Ok(original
                .fast_math()
                .map_or(call, |liberties| call.allow(liberties)));
        }
        let operands = copy_all(original.operands())?;
        if let Some((listed, function)) = self.support.for_instruction(original) {
            let signature = original.ty().function(
                &operands
                    .iter()
                    .map(|operand| operand.ty())
                    .collect::<Vec<_>>(),
            );
            return Ok(builder.call(
                self.substitute(listed.into(), signature, listed, function)?,
                &operands,
            ));
        }
        let copy = builder.copy(original);
        operands
            .into_iter()
            .enumerate()
            .for_each(|(index, operand)| copy.set_operand(index, operand));
        copy.retain_metadata(PORTABLE_METADATA);
        if copy.is(Opcode::LandingPad) {
            let signature = self.module.context().integer(32).function(&[]);
            let personality = edit::declare(self.module, names::PERSONALITY, signature, &[]);
            builder
                .block()
                .function()
                .set_personality(Some(personality));
        }
        if copy.is(Opcode::Call) {
            copy.set_location(builder.block().function().start_location());
        }
        Ok(copy)
    }

    fn operand(
        &mut self,
        value: Value<'c>,
        local: &HashMap<Value<'c>, Value<'c>>,
    ) -> Result<Value<'c>, Error> {
        local
            .get(&value)
            .map_or_else(|| self.import(value), |&copy| Ok(copy))
    }
}

/// The successors of a block when nothing unwinds. Assembly that jumps is refused later, by its call.
fn normal_successors(block: Block) -> Vec<Block> {
    let mut successors = block.successors();
    if block.terminator().callee().is_some() {
        successors.truncate(1);
    }
    successors
}

/// Copies the attributes of a result and its parameters, but for a parameter's `noalias`.
///
/// Inlining turns that into scopes, which hold only for the accesses that run. LLVM 22 trusts them for stores that it
/// adds itself, and so miscompiles a `reverse` in a loop. A kernel's own parameters are marked later, from the captures.
fn copy_signature<'c>(from: Value<'c>, to: Value<'c>, parameters: usize) {
    edit::copy_value_attributes(from, to, parameters);
    (0..parameters).for_each(|index| to.remove_attribute(On::Parameter(index), "noalias"));
}
