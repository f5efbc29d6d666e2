//! Finds the loops that are faster as the host's own code. In a kernel every test for a processor feature answers "absent",
//! so crates such as `sha2` and `memchr` would miss their fast paths.

use outrigger_llvm::{Module, On, TypeKind, Value};

use crate::analysis::flow::is_in_cycle;
use crate::ir::names::{self, Known};
use crate::program::Found;

/// `originals` are the program's functions of which the module has copies.
pub fn prefers_host<'c>(found: &Found<'c>, originals: &[Value<'c>], module: &Module<'c>) -> bool {
    let features = |function: Value<'c>| {
        let mut attributes = function.attributes(On::Function).into_iter();
        attributes.find(|one| one.is("target-features"))
    };
    // One without a loop, such as `half`'s conversion of one number, costs the host a call where a gang has none.
    let is_fast_path = |&function: &Value<'c>| {
        features(function).is_some_and(|own| Some(own) != features(found.entry))
            && function.blocks().into_iter().any(is_in_cycle)
    };
    !found.fast_math && originals.iter().any(is_fast_path) && !could_differ(module)
}

/// Whether the loop could tell that it is not in a kernel.
fn could_differ(module: &Module) -> bool {
    let is_block = |function: Value| matches!(Known::of(function), Some(Known::Block(_)));
    module.functions().into_iter().any(is_block) || has_own_math(module) || asks_for_device(module)
}

pub fn has_own_math(module: &Module) -> bool {
    module.functions().into_iter().any(|function| {
        let name = function.name();
        name.starts_with(names::SUBSTITUTE)
            && !name.contains("llvm.x86.")
            && matches!(function.contents_type().result().kind(), TypeKind::Float(_))
    })
}

/// Whether the user's code calls `on_device`.
pub fn asks_for_device(module: &Module) -> bool {
    Known::OnDevice.calls(module).into_iter().any(is_users)
}

fn is_users(call: Value) -> bool {
    let frames = call.location().map(|location| location.frames());
    let mut callers = frames.iter().flatten();
    match callers.find(|frame| !names::path(&frame.symbol).ends_with("::on_device")) {
        Some(caller) => !names::is_plumbing(&caller.symbol),
        // An unoptimised build has not inlined it.
        None => frames.is_none() || call.block().function().calls().into_iter().any(is_users),
    }
}
