//! Makes every test for a processor feature answer "absent", so that crates take their portable paths. The one exception is
//! the test of `half` for instructions that [every device has](super::halves).
//!
//! Crates keep the answer in a static, which must not come from the host. A static is such a cache if the kernel only
//! loads and stores it, and what it stores varies until detection is folded, and is one constant afterwards.

use outrigger_llvm::{Linkage, Module, Opcode, Value};

use super::inline;
use crate::analysis::derived;
use crate::ir::names::{self, Known};
use crate::report::Error;

pub fn answer_absent(module: &Module) -> Result<(), Error> {
    let mut candidates: Vec<String> = writable_statics(module)
        .filter(|&global| {
            stored_values(global).is_some_and(|values| only_constant(&values).is_none())
        })
        .map(Value::name)
        .collect();
    grant_conversions(module);
    let mut changed = fold_detection(module);
    while changed {
        inline::flatten(module)?;
        let before = candidates.len();
        candidates.retain(|name| !module.global(name).is_some_and(fold_cache));
        changed = candidates.len() != before;
    }
    // The other statics get their contents from the host, at launch.
    writable_statics(module).for_each(|global| global.set_initialiser(None));
    Ok(module.run_passes("globaldce", None)?)
}

/// Has `half` find every feature in `std`'s cache.
fn grant_conversions(module: &Module) {
    let is_asked_by_half = |load: &Value| {
        let frames = load.location().map(|location| location.frames());
        let mut frames = frames.iter().flatten();
        frames.any(|frame| names::asks_for_halves(&frame.symbol))
    };
    let caches = writable_statics(module).filter(|&global| names::is_feature_cache(global));
    for load in caches.flat_map(derived::from).flat_map(Value::users) {
        if load.is(Opcode::Load) && is_asked_by_half(&load) {
            load.replace_uses(load.ty().constant(u64::MAX));
        }
    }
}

fn writable_statics<'c>(module: &Module<'c>) -> impl Iterator<Item = Value<'c>> {
    module
        .variables()
        .into_iter()
        .filter(|global| !global.is_read_only() && global.linkage() == Linkage::External)
}

/// Says whether there was any.
pub fn fold_detection(module: &Module) -> bool {
    let mut questions = Known::DetectFeatures.calls(module);
    questions.extend(
        module
            .instructions()
            .into_iter()
            .filter(|&call| asks_processor(call)),
    );
    for &call in &questions {
        call.replace(call.ty().zero());
    }
    // While `std`'s cache is empty, each test asks again.
    for cache in writable_statics(module).filter(|&global| names::is_feature_cache(global)) {
        cache.set_read_only();
        cache.set_linkage(Linkage::Internal);
    }
    !questions.is_empty()
}

fn asks_processor(call: Value) -> bool {
    let assembly = call.callee().and_then(Value::assembly);
    assembly.is_some_and(|(text, _)| text.lines().any(|line| line.trim() == "cpuid"))
        || names::intrinsic(call).is_some_and(|name| name == "x86.xgetbv")
}

/// What is stored to a static, if it is stored to and loaded from, and not used otherwise.
fn stored_values(global: Value) -> Option<Vec<Value>> {
    let (stores, others): (Vec<_>, Vec<_>) = global
        .users()
        .into_iter()
        .partition(|user| user.is(Opcode::Store) && user.operand(1) == global);
    let is_cache_like =
        !stores.is_empty() && !others.is_empty() && others.iter().all(|user| user.is(Opcode::Load));
    is_cache_like.then(|| stores.iter().map(|store| store.operand(0)).collect())
}

fn only_constant<'c>(values: &[Value<'c>]) -> Option<Value<'c>> {
    values
        .first()
        .copied()
        .filter(|&first| first.is_constant() && values.iter().all(|&value| value == first))
}

/// Says whether it was one.
fn fold_cache(global: Value) -> bool {
    let answer = stored_values(global).and_then(|values| only_constant(&values));
    let fits = |answer: &Value| {
        global
            .users()
            .iter()
            .all(|user| user.is(Opcode::Store) || user.ty() == answer.ty())
    };
    let Some(answer) = answer.filter(fits) else {
        return false;
    };
    for user in global.users() {
        if user.is(Opcode::Load) {
            user.replace(answer)
        } else {
            user.erase()
        }
    }
    global.erase();
    true
}
