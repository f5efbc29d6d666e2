//! Defines a GPU kernel's [`Rows`] entry, for items that each walk along a row of their own.
//!
//! With one thread for each item, a warp would read 32 rows at once, and a few bytes of each. The entry has one of two
//! other shapes:
//!
//! | Shape | When | How |
//! | --- | --- | --- |
//! | [`spread`] | The rounds of each inner loop may run in any order | A warp runs one item, and deals those rounds out to its lanes |
//! | [`staged`] | Otherwise | A thread runs one item. Its warp brings the rows through shared memory, a tile at a time |
//!
//! Either puts new code ahead of an inner loop, which runs some of its first rounds, and mostly all. The loop itself
//! stays, and runs the rest. So it is the loop that meets any panic.

mod bytes;
mod counted;
mod folds;
mod leader;
mod pieces;
mod spread;
mod staged;
mod streams;
mod warp;

use std::collections::HashSet;

use outrigger_abi::direct::{Direct, Rows, WARP};
use outrigger_abi::manifest::Kernel;
use outrigger_llvm::{Block, Builder, Module, On, Opcode, Value};

use self::counted::Counted;
use self::streams::Streams;
use self::warp::Warp;
use super::direct;
use super::gpu::Gpu;
use crate::analysis::flow::{Dominators, Loop, is_in_cycle, leading_only_to};
use crate::ir::{edit, names};
use crate::passes::specialise::Translator;
use crate::report::Error;

/// The copy of a variant that is reshaped.
struct Item<'a, 'c> {
    module: &'a Module<'c>,
    function: Value<'c>,
    dominators: Dominators<'c>,
    /// The index by which a warp's items differ.
    x: Value<'c>,
    /// The blocks that lead only to a fault.
    doomed: HashSet<Block<'c>>,
}

/// An innermost loop that is understood.
struct Walk<'c> {
    counted: Counted<'c>,
    streams: Streams<'c>,
}

/// The entry is left for [`edit::inline_marked`], and calls primitives.
pub fn define(module: &Module, kernel: &Kernel, gpu: &Gpu) -> Result<Option<Rows>, Error> {
    // Any later variant rests on guesses, which gain little on a long row, and may fail for all items.
    let index = (kernel.variants.len() - 1).min(1);
    let variant = direct::variant(module, kernel, index)
        .filter(|_| kernel.blocks_on(gpu.target).is_none())
        .filter(|variant| variant.blocks().into_iter().any(is_in_cycle));
    let Some(variant) = variant else {
        return Ok(None);
    };
    let (function, captured) = (copy(module, variant)?, kernel.parameters.len());
    let reports = function.parameters()[captured].users();
    let item = Item {
        module,
        function,
        dominators: Dominators::of(function),
        x: function.parameters()[captured + 1],
        doomed: leading_only_to(function, reports.into_iter().map(Value::block)),
    };
    let mut loops = Loop::all(&item.dominators);
    loops.retain(|one| !item.doomed.contains(&one.header));
    let innermost = loops
        .iter()
        .filter(|outer| !loops.iter().any(|inner| outer.holds(inner)));
    let walks = Vec::from_iter(innermost.filter_map(|body| {
        let counted = Counted::of(&item, body)?;
        let streams = Streams::of(&item, &counted)?;
        Some(Walk { counted, streams })
    }));
    let is_spread = spread::suits(&item, &loops, &walks);
    let least_rounds = |walk: &Walk| match is_spread {
        true => spread::least_rounds(walk),
        false => staged::least_rounds(walk),
    };

    let rounds = Vec::from_iter(walks.iter().map(|walk| walk.counted.count_rounds(module)));
    let (mut translator, mut lengths) = (Translator::new(function, captured + 1), Vec::new());
    for (walk, &rounds) in walks.iter().zip(&rounds) {
        let is_reached = |&least: &u64| rounds.as_unsigned().is_none_or(|all| all >= least);
        let least = least_rounds(walk).filter(is_reached);
        lengths.extend(least.map(|least| (translator.translate(rounds).id, least)));
    }
    if lengths.is_empty() {
        function.erase();
        return Ok(None);
    }

    let warp = Warp::new(module, function, gpu, kernel.axes);
    let walks = Vec::from_iter(walks.into_iter().zip(rounds));
    match is_spread {
        true => spread::reshape(&item, &warp, &walks)?,
        false => staged::reshape(&item, &warp, &walks),
    }
    warp.finish();
    share_pointers(function, captured);
    let rows = Rows {
        entry: Direct {
            symbol: format!("{}_rows", kernel.name),
            narrow: direct::sizes(kernel, variant),
            aligned: Vec::new(),
            items: 1,
        },
        variant: index,
        lanes: if is_spread { WARP } else { 1 },
        formulas: translator.finish(),
        lengths,
    };
    direct::add_entry(module, kernel, gpu, function, &rows.entry, rows.lanes);
    edit::mark_inline(function);
    Ok(Some(rows))
}

/// A variant with its loops in LLVM's canonical form, and without what it says of one thread's accesses.
fn copy<'c>(module: &Module<'c>, variant: Value<'c>) -> Result<Value<'c>, Error> {
    let function = edit::new_function(module, "rows", variant.contents_type());
    edit::copy_value_attributes(variant, function, variant.parameters().len());
    function.describe_as(variant);
    let builder = Builder::at_end(function.add_block(""));
    let call = builder.call(variant, &function.parameters());
    call.add_flag(On::Function, "alwaysinline");
    builder.ret(Some(call));
    module.run_passes("always-inline", None)?;
    for instruction in function.instructions() {
        match names::is_hint(instruction) {
            true => instruction.erase(),
            false => instruction.retain_metadata(&["dbg", "prof"]),
        }
    }
    module.run_passes_on(function, "adce,loop-simplify,lcssa")?;
    Ok(function)
}

/// Lanes now use each other's pointers, and see each other's stores.
fn share_pointers(function: Value, captured: usize) {
    function.add_flag(On::Function, "convergent");
    for place in (0..captured).map(On::Parameter) {
        function.remove_attribute(place, "captures");
        if !function.has_attribute(place, "readonly") {
            function.remove_attribute(place, "noalias");
            function.remove_attribute(place, "writeonly");
        }
    }
}

/// Builds `then` for when a condition holds, and `otherwise` for when it does not.
fn choose<'c>(
    builder: &Builder<'c>,
    condition: Value<'c>,
    then: impl FnOnce(),
    otherwise: impl FnOnce(),
) {
    let function = builder.block().function();
    let [yes, no, after] = ["then", "else", "after"].map(|name| function.add_block(name));
    builder.branch_if(condition, yes, no);
    builder.move_to(yes);
    then();
    builder.branch(after);
    builder.move_to(no);
    otherwise();
    builder.branch(after);
    builder.move_to(after);
}

/// The value that `then` builds if a condition holds, and otherwise 0.
fn or_zero<'c>(
    builder: &Builder<'c>,
    condition: Value<'c>,
    then: impl FnOnce() -> Value<'c>,
) -> Value<'c> {
    let (before, mut built) = (builder.block(), None);
    choose(
        builder,
        condition,
        || built = Some((then(), builder.block())),
        || {},
    );
    let (value, from) = built.expect("both sides are built");
    let phi = builder.phi(value.ty());
    phi.add_incoming(value, from);
    phi.add_incoming(value.ty().zero(), before.successors()[1]);
    phi
}

/// A loop from `start` up to `end`, which LLVM is to unroll so many times.
fn repeat<'c>(
    builder: &Builder<'c>,
    [start, end]: [Value<'c>; 2],
    step: u64,
    unrolled: u64,
    body: impl Fn(Value<'c>),
) {
    let (step, mut latch) = (start.ty().constant(step), builder.block());
    edit::nest(builder, &[edit::Steps { start, end, step }], &mut |index| {
        body(index[0]);
        latch = builder.block();
    });
    latch.terminator().unroll(unrolled as u32);
}

/// Arithmetic with a constant, on a number that stays below 2^31.
fn small<'c>(builder: &Builder<'c>, opcode: Opcode, number: Value<'c>, by: u64) -> Value<'c> {
    let result = builder.binary(opcode, number, number.ty().constant(by));
    result.without_unsigned_wrap().without_signed_wrap()
}

fn least<'c>(module: &Module<'c>, builder: &Builder<'c>, a: Value<'c>, b: Value<'c>) -> Value<'c> {
    builder.call(module.intrinsic("llvm.umin", &[a.ty()]), &[a, b])
}

/// The greatest power of two that is not above a number, or 1.
fn power_below(number: u64) -> u64 {
    1 << number.max(1).ilog2()
}
