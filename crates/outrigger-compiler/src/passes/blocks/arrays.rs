//! Works out what a block needs: the extents of its thread loops, and the sizes and lives of its arrays. Each array
//! becomes a parameter.

use std::collections::HashSet;
use std::path::Path;

use outrigger_abi::blocks::{ARRAY_ALIGN, Array, Blocks, Threads};
use outrigger_abi::kernel::Parameter;
use outrigger_llvm::{Module, Opcode, Place, Value};

use crate::analysis::calls::first_refusal;
use crate::analysis::derived;
use crate::analysis::flow::is_in_cycle;
use crate::markers::Marker;
use crate::passes::item;
use crate::passes::specialise::Translator;
use crate::{Refusal, edit};

/// Gives `None` for a loop that has no threads.
pub fn plan(
    module: &Module,
    parameters: &mut Vec<Parameter>,
    workspace: &Path,
) -> Result<Option<Blocks>, Refusal> {
    let item = item(module);
    let (loops, sites) = (
        Marker::NextThread.calls_in(item),
        Marker::Array.calls_in(item),
    );
    if loops.is_empty() && sites.is_empty() {
        return Ok(None);
    }
    let mut translator = Translator::new(item, parameters.len());
    let lives: Vec<_> = sites.iter().map(|&site| alive_at(site, &sites)).collect();
    first_refusal(item, workspace, |instruction| {
        let index = sites.iter().position(|&site| site == instruction)?;
        if lives[index].contains(&instruction) && is_in_cycle(instruction.block()) {
            return Some(Refusal::new(
                "makes a shared array in a loop, and may use the array of one round in the next",
                "make the arrays before the loop, and swap them",
            ));
        }
        let is_known = (0..3).all(|axis| translator.translate(instruction.operand(axis)).bounded);
        (!is_known).then(|| {
            Refusal::new(
                "makes a shared array whose size cannot be known before the launch",
                "use a constant or a captured value, or limit the size with `.min(..)`",
            )
        })
    })?;

    let mut extents =
        |call| [0, 1, 2].map(|axis| translator.translate(Value::operand(call, axis)).id);
    let number = |site: Value, index| {
        site.operand(index)
            .as_unsigned()
            .expect("a type's layout is a constant")
    };
    let describe = |(index, &site)| Array {
        extents: extents(site),
        item_size: number(site, 3),
        align: number(site, 4).max(ARRAY_ALIGN),
        conflicts: (0..index)
            .filter(|&other| lives[other].contains(&site) || lives[index].contains(&sites[other]))
            .collect(),
    };
    let arrays: Vec<_> = sites.iter().enumerate().map(describe).collect();
    let threads = Threads::Cover(loops.into_iter().map(extents).collect());
    make_parameters(module, parameters, &sites, &arrays);
    Ok(Some(Blocks {
        formulas: translator.finish(),
        threads,
        arrays,
        reserved: 0,
    }))
}

/// The sites at which the array that one site has made may still be used later.
fn alive_at<'c>(site: Value<'c>, sites: &[Value<'c>]) -> HashSet<Value<'c>> {
    if derived::escapes(site) {
        return sites.iter().copied().collect();
    }
    let mut crossed = HashSet::new();
    for value in derived::from(site) {
        // Walks back from each use to the definition.
        let mut pending = Vec::new();
        for user in value.users() {
            match user.is(Opcode::Phi) {
                true => pending.extend(
                    user.incoming()
                        .into_iter()
                        .filter(|edge| edge.0 == value)
                        .map(|edge| edge.1.terminator()),
                ),
                false => pending.push(user),
            }
        }
        let mut seen = HashSet::new();
        while let Some(point) = pending.pop() {
            let earlier = match point.previous() {
                Some(previous) => vec![previous],
                None => point
                    .block()
                    .predecessors()
                    .into_iter()
                    .map(|block| block.terminator())
                    .collect(),
            };
            pending.extend(
                earlier
                    .into_iter()
                    .filter(|&one| one != value && seen.insert(one)),
            );
        }
        crossed.extend(sites.iter().filter(|site| seen.contains(site)));
    }
    crossed
}

/// They go before the statics, which stay last.
fn make_parameters<'c>(
    module: &Module<'c>,
    parameters: &mut Vec<Parameter>,
    sites: &[Value<'c>],
    arrays: &[Array],
) {
    let (context, item) = (module.context(), item(module));
    let first =
        parameters.partition_point(|parameter| !matches!(parameter, Parameter::Static { .. }));
    parameters.splice(first..first, (0..sites.len()).map(Parameter::Array));
    let mut types = item.contents_type().parameters();
    let mut old: Vec<_> = (0..types.len()).map(Some).collect();
    types.splice(first..first, sites.iter().map(|_| context.pointer()));
    old.splice(first..first, sites.iter().map(|_| None));
    let item = edit::change_signature(module, item, context.void().function(&types), &old);
    for ((index, site), array) in (first..).zip(sites).zip(arrays) {
        item.add_flag(Place::Parameter(index), "nonnull");
        item.add_attribute(
            Place::Parameter(index),
            context.attribute("align", array.align),
        );
        site.replace(item.parameters()[index]);
    }
}
