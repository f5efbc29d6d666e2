//! Fits a loop to the devices that have no heap, no way to print, no stack and no calls through pointers.

use std::collections::HashSet;
use std::path::Path;

use outrigger_abi::fault::Faults;
use outrigger_llvm::{Builder, Module, Value, memory};

use super::dispatch;
use super::obstacles::Obstacles;
use crate::analysis::calls::{cycles, has_unbounded_stack, inlined_size};
use crate::analysis::faults::reachable;
use crate::ir::edit;
use crate::ir::names::{self, Known};
use crate::report::{Error, Refusal, Remark};

/// How many calls of recursive functions may be open at once.
pub const DEEPEST: u64 = 32;
/// In a kernel of more instructions, a function that could allocate is not entered. It is mostly formatting, over which a driver's
/// compiler would take minutes.
const MOST_BESIDE_HEAP: usize = 10_000;
/// The way out of most of these.
pub const ELSEWHERE: &str = "run it on `cpu` or `cuda`";

/// Whether there is anything to do.
pub fn is_needed(module: &Module) -> bool {
    let calls = |known: Known| !known.calls(module).is_empty();
    calls(Known::Heap) || calls(Known::Write) || has_unbounded_stack(module)
}

/// Comes before `unwind`.
pub fn confine<'c>(
    module: &Module<'c>,
    variants: usize,
    faults: &mut Faults,
    workspace: &Path,
) -> Result<(), Error> {
    let mut obstacles = Obstacles::default();
    let calls = [Known::Heap, Known::Write]
        .map(|known| known.calls(module))
        .concat();
    if dispatch::make_direct(module) {
        edit::let_all_unwind(module);
    }
    let roots =
        || Vec::from_iter((0..variants).filter_map(|index| module.global(&names::variant(index))));
    if inlined_size(module, roots()[0]) > MOST_BESIDE_HEAP {
        for call in leading_to(calls.iter().copied().filter(|&call| edit::is_value(call))) {
            obstacles.mark_quietly(module, &Builder::before(call), needs_heap());
        }
    }
    for call in calls {
        // Only what an output has brought along can be freed, and the host does that when it is gone.
        if !edit::is_value(call) {
            call.erase();
            continue;
        }
        let refusal = match call.ty().is_pointer() {
            true => needs_heap(),
            false => Refusal::new("prints", ELSEWHERE),
        };
        obstacles.mark_quietly(module, &Builder::before(call), refusal);
    }
    obstacles.lower(module, &roots(), faults, workspace)?;

    let signature = module.context().integer(1).function(&[]);
    for function in cycles(module).concat() {
        let pinned = [("memory", memory::INACCESSIBLE), ("willreturn", 0)];
        let too_deep = edit::declare(module, names::TOO_DEEP, signature, &pinned);
        let refusal = Refusal::new(
            format!(
                "recurses more than {DEEPEST} calls deep in `{}`",
                names::path(&function.name())
            ),
            format!("use a loop and a local array, or {ELSEWHERE}"),
        );
        let mark = |builder: &Builder<'c>| obstacles.mark_quietly(module, builder, refusal);
        edit::end_if(
            edit::first_step(function),
            |builder| builder.call(too_deep, &[]),
            mark,
        );
    }
    obstacles
        .lower(module, &roots(), faults, workspace)
        .map(drop)
}

/// The obstacles of a confined module that are not among the first `shared` messages.
pub fn added(module: &Module, faults: &Faults, shared: usize, workspace: &Path) -> Vec<Remark> {
    let checked = module.global(&names::variant(0));
    let found = checked
        .into_iter()
        .flat_map(|root| reachable(root, faults, workspace));
    found
        .filter_map(|fault| {
            let index = fault.message.filter(|&index| index >= shared)?;
            Some(Remark::of_obstacle(
                fault.place,
                faults.messages.get(index)?,
            ))
        })
        .collect()
}

fn needs_heap() -> Refusal {
    Refusal::new(
        "allocates or prints, which needs a heap",
        format!("use a local array, or {ELSEWHERE}"),
    )
}

/// The calls of functions that can come to some instructions. A choice among functions is looked into.
fn leading_to<'c>(ends: impl Iterator<Item = Value<'c>>) -> Vec<Value<'c>> {
    let (mut pending, mut seen, mut found) = (Vec::from_iter(ends), HashSet::new(), Vec::new());
    while let Some(instruction) = pending.pop() {
        let function = instruction.block().function();
        if seen.insert(function) {
            pending.extend(function.calls());
            found.extend(
                function
                    .calls()
                    .into_iter()
                    .filter(|_| !dispatch::is_choice(function)),
            );
        }
    }
    found
}
