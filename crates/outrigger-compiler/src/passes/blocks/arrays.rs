//! Works out what a block needs: the extents of its thread loops, and the sizes and lives of its arrays. Each array
//! becomes a parameter.

use std::collections::HashSet;
use std::path::Path;

use outrigger_abi::blocks::{ARRAY_ALIGN, Array, Blocks, Threads};
use outrigger_abi::fault::Faults;
use outrigger_abi::kernel::Parameter;
use outrigger_llvm::{Builder, Module, Opcode, Predicate, Value};

use crate::analysis::calls::first_refusal;
use crate::analysis::derived;
use crate::analysis::flow::is_in_cycle;
use crate::ir::markers::Marker;
use crate::passes::parameters;
use crate::passes::specialise::{Translator, Trust};
use crate::passes::{item, panics};
use crate::report::{Refusal, Stop};

const TOO_LARGE: &str = "a shared array is larger than its loop's first value and limit let us expect; \
                         limit its size with `.min(..)`";

/// Gives `None` for a loop that has no threads.
pub fn plan<'c>(
    module: &Module<'c>,
    parameters: &mut Vec<Parameter>,
    faults: &mut Faults,
    workspace: &Path,
) -> Result<Option<Blocks>, Stop> {
    let item = item(module);
    let (loops, sites) = (
        Marker::NextThread.calls_in(item),
        Marker::Array.calls_in(item),
    );
    if loops.is_empty() && sites.is_empty() {
        // LLVM has found that its thread loops are never reached.
        Marker::Lend
            .calls(module)
            .into_iter()
            .for_each(Value::erase);
        return Ok(None);
    }
    if !sites
        .iter()
        .all(|site| site.arguments().into_iter().all(Value::is_constant))
    {
        // A loop's variable is only understood if there is one way into the loop, and one way round.
        module.run_passes_on(item, "loop-simplify")?;
    }
    let mut translator = Translator::new(item, parameters.len());
    let lives: Vec<_> = sites.iter().map(|&site| alive_at(site, &sites)).collect();
    let mut size = |site: Value<'c>| [0, 1, 2].map(|axis| translator.size(site.operand(axis)));
    let sizes: Vec<_> = sites.iter().map(|&site| size(site)).collect();
    first_refusal(item, workspace, |instruction| {
        let index = sites.iter().position(|&site| site == instruction)?;
        if lives[index].contains(&instruction) && is_in_cycle(instruction.block()) {
            return Some(Refusal::new(
                "makes a shared array in a loop, and may use the array of one round in the next",
                "make the arrays before the loop, and swap them",
            ));
        }
        let is_known = sizes[index].iter().all(|size| size.0.bounded);
        (!is_known).then(|| {
            Refusal::new(
                "makes a shared array whose size cannot be known before the launch",
                "use a constant or a captured value, or limit the size with `.min(..)`",
            )
        })
    })?;

    let extents = |call| [0, 1, 2].map(|axis| translator.translate(Value::operand(call, axis)).id);
    let number = |site: Value, index| {
        site.operand(index)
            .as_unsigned()
            .expect("a type's layout is a constant")
    };
    let describe = |(index, &site): (usize, _)| Array {
        extents: sizes[index].map(|size| size.0.id),
        item_size: number(site, 3),
        align: number(site, 4).max(ARRAY_ALIGN),
        conflicts: (0..index)
            .filter(|&other| lives[other].contains(&site) || lives[index].contains(&sites[other]))
            .collect(),
    };
    let arrays: Vec<_> = sites.iter().enumerate().map(describe).collect();
    let threads = Threads::Cover(loops.into_iter().map(extents).collect());
    for (&site, sizes) in sites.iter().zip(sizes) {
        for (axis, (size, trust)) in sizes.into_iter().enumerate() {
            if trust == Trust::Guess {
                let room = parameters::add(
                    module,
                    parameters,
                    Parameter::Room(size.id),
                    module.context().integer(64),
                );
                let fits =
                    Builder::before(site).compare(Predicate::Ule, site.operand(axis), room.1);
                panics::require(module, fits, site, TOO_LARGE, faults);
            }
        }
    }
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

fn make_parameters<'c>(
    module: &Module<'c>,
    parameters: &mut Vec<Parameter>,
    sites: &[Value<'c>],
    arrays: &[Array],
) {
    let context = module.context();
    for (index, (site, array)) in sites.iter().zip(arrays).enumerate() {
        let (place, address) = parameters::add(
            module,
            parameters,
            Parameter::Array(index),
            context.pointer(),
        );
        item(module).add_flag(place, "nonnull");
        item(module).add_attribute(place, context.attribute("align", array.align));
        site.replace(address);
    }
}
