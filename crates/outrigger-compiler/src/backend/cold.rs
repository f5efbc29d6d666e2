//! Keeps small, for the sake of the driver's compiler, the code that seldom runs or that only waits for memory and the host.
//!
//! That compiler takes a third of a millisecond for each instruction, once for each entry that can reach it.

use std::collections::HashSet;

use outrigger_llvm::{Block, Builder, Linkage, Module, On, Type, Value};

use crate::analysis::calls::is_address_taken;
use crate::analysis::flow::reverse_postorder;
use crate::ir::{edit, names};

/// A function of up to this many instructions is no longer than its call.
const SMALL: usize = 20;
/// Up to this many bytes, a copy's own loads and stores are no longer than a call.
const SHORT: u64 = 64;

/// Comes before the optimiser, which then neither inlines nor unrolls such code.
pub fn shrink(module: &Module) {
    for function in find(module) {
        function.add_flag(On::Function, "optsize");
        if names::LIBRARY.contains(&function.name().as_str())
            || (is_cold(function) && function.instructions().len() > SMALL)
        {
            function.add_flag(On::Function, "noinline");
        }
        for call in function.instructions() {
            let is_run =
                |name: String| ["memcpy.p0.p0.i64", "memset.p0.i64"].contains(&name.as_str());
            if names::intrinsic(call).is_some_and(is_run)
                && call
                    .operand(2)
                    .as_unsigned()
                    .is_none_or(|length| length > SHORT)
            {
                let helper = byte_loop(module, call.operand(1).ty());
                call.replace(Builder::before(call).call(helper, &call.arguments()[..3]));
            }
        }
    }
}

/// Comes after the optimiser, and tells the driver's compiler not to unroll it either.
pub fn keep_loops(module: &Module) {
    let functions = module.functions().into_iter();
    for function in functions.filter(|one| one.has_attribute(On::Function, "optsize")) {
        let mut seen = HashSet::new();
        for block in reverse_postorder(function, Block::successors) {
            seen.insert(block);
            if block.successors().iter().any(|next| seen.contains(next)) {
                block.terminator().unroll(1);
            }
        }
    }
}

fn is_cold(function: Value) -> bool {
    let name = function.name();
    function.has_attribute(On::Function, "cold")
        || names::is_formatting(&name)
        || names::LIBRARY.contains(&name.as_str())
}

/// The functions that are cold, and those that only they call.
fn find<'c>(module: &Module<'c>) -> Vec<Value<'c>> {
    let mut others = module.functions();
    others.retain(|function| {
        !function.is_declaration()
            && function.linkage() == Linkage::Internal
            && !function.has_attribute(On::Function, "alwaysinline")
    });
    let mut cold = Vec::from_iter(others.extract_if(.., |function| is_cold(*function)));
    loop {
        let serves_cold = |function: &mut Value<'c>| {
            let mut calls = function.calls().into_iter();
            !is_address_taken(*function)
                && calls.all(|call| cold.contains(&call.block().function()))
        };
        let more = Vec::from_iter(others.extract_if(.., serves_cold));
        if more.is_empty() {
            return cold;
        }
        cold.extend(more);
    }
}

/// `void (ptr to, source, i64 length)`, which copies from a pointer or fills with a byte. LLVM would give each use a loop of
/// its own, and the driver would unroll that.
fn byte_loop<'c>(module: &Module<'c>, source: Type<'c>) -> Value<'c> {
    let name = match source.is_pointer() {
        true => "outrigger.copy_bytes",
        false => "outrigger.fill_bytes",
    };
    module.global(name).unwrap_or_else(|| {
        let types = module.context();
        let (byte, word) = (types.integer(8), types.integer(64));
        let signature = types.void().function(&[types.pointer(), source, word]);
        let function = edit::new_function(module, name, signature);
        function.set_linkage(Linkage::Internal);
        function.add_flag(On::Function, "noinline");
        function.add_flag(On::Function, "optsize");
        let builder = Builder::at_end(function.add_block(""));
        let [to, from, length] = [0, 1, 2].map(|index| function.parameters()[index]);
        let steps = edit::Steps {
            start: word.zero(),
            end: length,
            step: word.constant(1),
        };
        edit::nest(&builder, &[steps], &mut |index| {
            let value = match source.is_pointer() {
                true => builder.load(byte, builder.index(byte, from, index[0])),
                false => from,
            };
            builder.store(value, builder.index(byte, to, index[0]));
        });
        builder.ret(None);
        function
    })
}
