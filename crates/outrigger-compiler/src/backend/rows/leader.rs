//! Keeps the effects of an item to one lane of its warp.
//!
//! As long as a loop can still be reached, all lanes compute the same values, and the first alone stores them. After
//! that the others return. So only the first meets a fault, or anything else that is not understood here.

use outrigger_llvm::{Block, Builder, Opcode, Predicate, Value};

use super::Item;
use super::streams::{is_global, is_plain_access, is_pure};
use super::warp::Warp;
use crate::analysis::address;
use crate::analysis::flow::postorder;
use crate::report::Error;

/// Whether all lanes can run what may come before these blocks.
pub fn can_lead<'c>(item: &Item<'_, 'c>, starts: &[Block<'c>]) -> bool {
    let mut instructions = leading_to(starts).into_iter().flat_map(Block::instructions);
    instructions.all(|one| {
        let is_plain = is_plain_access(one) || (one.callee().is_some() && written(one).is_some());
        let is_placed = |address| is_local(address) || is_global(item, address);
        is_pure(one) || one.is(Opcode::Alloca) || (is_plain && written(one).is_none_or(is_placed))
    })
}

/// The item's own stores, but for those to a lane's stack.
pub fn stores<'c>(item: &Item<'_, 'c>) -> Vec<Value<'c>> {
    let mut all = item.function.instructions();
    all.retain(|&one| written(one).is_some_and(|address| !is_local(address)));
    all
}

/// `ends` are the last blocks that need all lanes. Each has one successor, which has no other predecessor.
pub fn lead<'c>(
    item: &Item<'_, 'c>,
    warp: &Warp<'_, 'c>,
    ends: &[Block<'c>],
    stores: &[Value<'c>],
) -> Result<(), Error> {
    item.module
        .run_passes_on(item.function, "break-crit-edges")?;
    let together = leading_to(ends);
    let guarded = Vec::from_iter(
        stores
            .iter()
            .filter(|store| together.contains(&store.block())),
    );
    let mut gates = Vec::from_iter(together.iter().flat_map(|block| block.successors()));
    gates.retain(|block| !together.contains(block));

    let leave = item.function.add_block("leave");
    Builder::at_end(leave).ret(Some(item.module.context().integer(1).zero()));
    // The barrier keeps a store from overtaking another lane's load.
    let skip_to = |target, first: Value<'c>| {
        let rest = first.block();
        let jump = rest.split_before(first).terminator();
        let builder = Builder::before(jump);
        warp.barrier(&builder);
        let is_first = builder.compare(Predicate::Eq, warp.lane, warp.lane.ty().zero());
        builder.branch_if(is_first, rest, target);
        jump.erase();
    };
    for gate in gates {
        skip_to(leave, gate.instructions()[gate.phis().len()]);
    }
    for &store in guarded {
        let (after, next) = (store.block(), store.next().expect("a terminator follows"));
        after.split_before(next);
        skip_to(after, store);
        warp.barrier(&Builder::before(next));
    }
    Ok(())
}

/// Some blocks, and all from which they can be reached.
fn leading_to<'c>(blocks: &[Block<'c>]) -> Vec<Block<'c>> {
    let all = postorder(None, |block: Option<Block>| {
        let before = block.map_or_else(|| blocks.to_vec(), Block::predecessors);
        before.into_iter().map(Some).collect()
    });
    all.into_iter().flatten().collect()
}

fn written(instruction: Value) -> Option<Value> {
    let first = address::accesses(instruction).into_iter().next();
    first
        .filter(|access| access.is_write)
        .map(|access| access.address)
}

fn is_local(address: Value) -> bool {
    address::roots(address)
        .iter()
        .all(|root| root.is(Opcode::Alloca))
}
