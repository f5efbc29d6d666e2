//! The statics that a GPU's image cannot hold as they are.

use std::collections::HashSet;

use outrigger_llvm::{Builder, Kind, Module, Value};

use super::named;
use crate::analysis::flow::postorder;
use crate::ir::names;
use crate::report::Refusal;

/// Refuses those that Rust does not define.
pub fn check(module: &Module) -> Result<(), Refusal> {
    let missing = module
        .variables()
        .into_iter()
        .find(|variable| variable.is_declaration());
    missing.map_or(Ok(()), |variable| {
        let cause = format!(
            "uses the variable `{}`, which C or the linker defines",
            names::path(&variable.name())
        );
        Err(Refusal::new(
            cause,
            "only Rust code can be compiled for a GPU: use a Rust crate in its place",
        ))
    })
}

/// PTX cannot name a variable ahead of its definition, so one of each cycle gets its contents when the program starts.
pub fn break_cycles<'c>(module: &Module<'c>) {
    let next = |from: Option<Value<'c>>| -> Vec<_> {
        from.map_or_else(|| module.variables(), variables_in)
            .into_iter()
            .map(Some)
            .collect()
    };
    let (builder, mut defined) = (
        Builder::at_start(named(module, names::PROGRAM)),
        HashSet::new(),
    );
    for variable in postorder(None, next).into_iter().flatten() {
        if let Some(contents) = variable.initialiser()
            && !variables_in(variable)
                .iter()
                .all(|inner| defined.contains(inner))
        {
            variable.set_initialiser(Some(contents.ty().zero()));
            variable.set_writable();
            builder
                .store(contents, variable)
                .with_alignment(variable.alignment());
        }
        defined.insert(variable);
    }
}

/// The variables whose addresses are among a variable's first contents.
fn variables_in(variable: Value) -> Vec<Value> {
    let parts = variable
        .initialiser()
        .into_iter()
        .flat_map(|contents| postorder(contents, Value::operands));
    parts.filter(|part| part.kind() == Kind::Variable).collect()
}
