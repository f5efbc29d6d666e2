//! Inlines each thread loop's closure into a loop in the item function.
//!
//! ```text
//! next:   br (next_thread(width, height, depth)), thread, after
//! thread: closure(thread_index(width, 0), ..); thread_done(); br next
//! ```
//!
//! To LLVM, `next_thread` may write all memory that has been lent, and nothing relates one thread's indices to
//! another's. So no thread comes to depend on the one before it.
//!
//! A thread's panic runs that thread's landing pads, and then leaves the item as far as LLVM can see. The block's own
//! pads must run once, however many threads panic, so they hang on the `rethrow` that follows the loop.

use std::path::Path;

use outrigger_llvm::{Builder, Module, Opcode, Predicate, Value};

use crate::analysis::calls::{callees, first_refusal, is_address_taken, is_recursive};
use crate::analysis::flow::postorder;
use crate::ir::edit;
use crate::ir::markers::Marker;
use crate::passes::{inline, item};
use crate::report::{Refusal, Stop};

pub fn open(module: &Module, workspace: &Path) -> Result<(), Stop> {
    if Marker::ClosedLoop.calls(module).is_empty() {
        Marker::Lend
            .calls(module)
            .into_iter()
            .for_each(Value::erase);
        return Ok(());
    }
    gather(module, workspace)?;
    for write in module
        .instructions()
        .into_iter()
        .filter(|access| access.ordering().is_some() && !access.is(Opcode::Load))
    {
        if let Some(address) = write.accessed_address() {
            Marker::Lend.call(module, &Builder::before(write), &[address]);
        }
    }
    Marker::ClosedLoop
        .calls(module)
        .into_iter()
        .for_each(|call| expand(module, call));
    inline::flatten(module)?;
    // A block with nothing to clean up simply ends when one of its threads has faulted.
    let rethrows = Marker::Rethrow.calls(module);
    if !rethrows.iter().any(|call| call.is(Opcode::Invoke)) {
        rethrows.into_iter().for_each(Value::erase);
    }
    Ok(())
}

/// Inlines every function that starts a thread loop or makes an array, so that barriers can be placed among them.
fn gather(module: &Module, workspace: &Path) -> Result<(), Stop> {
    let is_blockwide = |instruction| {
        matches!(
            Marker::of(instruction),
            Some(Marker::ClosedLoop | Marker::Array | Marker::ShuffleDown)
        )
    };
    fn callers(function: Value) -> Vec<Value> {
        function
            .calls()
            .into_iter()
            .map(|call| call.block().function())
            .collect()
    }
    let holders = module
        .instructions()
        .into_iter()
        .filter(|&one| is_blockwide(one))
        .map(|call| call.block().function());
    let holders: Vec<_> = holders
        .flat_map(|holder| postorder(holder, callers))
        .filter(|&holder| holder != item(module))
        .collect();
    if holders.is_empty() {
        return Ok(());
    }
    for &holder in holders
        .iter()
        .filter(|&&holder| !is_recursive(holder, callees) && !is_address_taken(holder))
    {
        edit::mark_inline(holder);
    }
    edit::inline_marked(module)?;
    Ok(first_refusal(item(module), workspace, |instruction| {
        (is_blockwide(instruction) && instruction.block().function() != item(module)).then(|| {
            Refusal::new(
                "starts a thread loop or makes a shared array in a function that is recursive or called through a pointer",
                "call the function directly, and write recursion as a loop",
            )
        })
    })?)
}

fn expand<'c>(module: &Module<'c>, call: Value<'c>) {
    let (types, arguments, after) = (module.context(), call.arguments(), call.block());
    let (closure, body, extents) = (arguments[0], arguments[1], &arguments[2..]);
    let [next, thread] = ["next", "thread"].map(|name| after.function().add_block(name));
    after.split_before(call).redirect(after, next);

    let builder = Builder::before(call);
    builder.move_to(next);
    builder.branch_if(
        Marker::NextThread.call(module, &builder, extents),
        thread,
        after,
    );
    builder.move_to(thread);
    let indices = (0..).zip(extents).map(|(axis, &extent)| {
        let index = Marker::ThreadIndex.call(
            module,
            &builder,
            &[extent, types.integer(32).constant(axis)],
        );
        builder.call(
            module.intrinsic("llvm.assume", &[]),
            &[builder.compare(Predicate::Ult, index, extent)],
        );
        if extent.as_unsigned() == Some(1) {
            extent.ty().zero()
        } else {
            index
        }
    });
    let arguments: Vec<_> = std::iter::once(closure).chain(indices).collect();
    builder.call_as(
        types
            .void()
            .function(&arguments.iter().map(|value| value.ty()).collect::<Vec<_>>()),
        body,
        &arguments,
    );
    Marker::ThreadDone.call(module, &builder, &[]);
    builder.branch(next);
    call.erase();
    if body.is_global() {
        edit::mark_inline(body);
    }
}
