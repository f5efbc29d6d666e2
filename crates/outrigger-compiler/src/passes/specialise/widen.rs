//! Computes a clamped 32-bit index in 64 bits, for the variant in which the clamp does not bite.
//!
//! What is left of `(x as i32 - 2).clamp(0, last) as usize` there could still wrap, so each tap of a stencil would keep
//! an address of its own. The wide form has the same low bits, and so equals it wherever it is small.

use outrigger_llvm::{Builder, Opcode, Value};

use super::formulas::{Translator, width};
use super::{Assumption, Assumptions};
use crate::ir::names;

/// How many operations may lie between an index and its extension.
const MOST_DEPTH: usize = 8;

/// `assumed` is what the variant takes for granted already.
pub fn indices<'c>(
    item: Value<'c>,
    assumed: &Assumptions<'c>,
    translator: &mut Translator<'c>,
) -> Assumptions<'c> {
    let mut found = Assumptions::new();
    for extension in item.instructions() {
        if matches!(extension.opcode(), Some(Opcode::ZExt | Opcode::SExt))
            && [extension, extension.operand(0)].map(width) == [Some(64), Some(32)]
            && let Some(index) = unclamped(extension.operand(0), assumed)
            && let facts = translator.translate(index)
            && facts.shifted_index
            && facts.bounded
            && facts.tame
        {
            let wide = widen(extension, index, assumed, MOST_DEPTH);
            // It must be an instruction, since the function's parameters are about to be replaced.
            let wide = Builder::before(extension).freeze(wide);
            found.push((extension, Assumption::Widened(wide)));
        }
    }
    found
}

/// The operand that a clamp is taken to give.
fn unclamped<'c>(clamp: Value<'c>, assumed: &Assumptions<'c>) -> Option<Value<'c>> {
    let of = |value| assumed.iter().find(|one| one.0 == value).map(|one| one.1);
    if clamp.is(Opcode::Select) {
        let Assumption::Truth(truth) = of(clamp.operand(0))? else {
            return None;
        };
        return Some(clamp.operand(if truth { 1 } else { 2 }));
    }
    match of(clamp)? {
        Assumption::Unclamped(operand) if !names::intrinsic(clamp)?.starts_with("usub") => {
            Some(clamp.operand(operand))
        }
        _ => None,
    }
}

/// A value of the extension's type, made just before it, whose low bits are those of `narrow`.
fn widen<'c>(
    extension: Value<'c>,
    narrow: Value<'c>,
    assumed: &Assumptions<'c>,
    depth: usize,
) -> Value<'c> {
    let builder = Builder::before(extension);
    let inner = |value| widen(extension, value, assumed, depth - 1);
    match narrow.opcode().filter(|_| depth != 0) {
        Some(_) if let Some(kept) = unclamped(narrow, assumed) => inner(kept),
        Some(Opcode::Trunc) if narrow.operand(0).ty() == extension.ty() => narrow.operand(0),
        Some(opcode @ (Opcode::Add | Opcode::Sub)) => {
            builder.binary(opcode, inner(narrow.operand(0)), inner(narrow.operand(1)))
        }
        _ => builder.cast(Opcode::SExt, narrow, extension.ty()),
    }
}
