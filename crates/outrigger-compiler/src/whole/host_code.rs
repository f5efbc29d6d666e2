//! Replaces what only the host's processor has: its assembly, its instructions and its C ABI.

use outrigger_llvm::{Builder, Module, On, Value};

use super::{ABORT, COPY, SYSTEM_CALL, named};
use crate::analysis::portability;
use crate::ir::{bind, edit, names};
use crate::passes::features;

/// How Linux takes a system call.
struct Convention {
    instructions: &'static [&'static str],
    /// For its number, and then for its arguments.
    registers: [&'static str; 7],
    result: &'static str,
}

const CONVENTIONS: [Convention; 2] = [
    Convention {
        instructions: &["syscall"],
        registers: ["{ax}", "{di}", "{si}", "{dx}", "{r10}", "{r8}", "{r9}"],
        result: "{ax}",
    },
    Convention {
        instructions: &["svc 0", "svc #0"],
        registers: ["{x8}", "{x0}", "{x1}", "{x2}", "{x3}", "{x4}", "{x5}"],
        result: "{x0}",
    },
];

pub fn replace(module: &Module, has_cpu_flags: bool) {
    features::fold_detection(module);
    super::definitions(module).for_each(|function| copy_parameters(module, function));
    for call in module.instructions() {
        let assembly = call.callee().and_then(Value::assembly);
        let is_foreign = assembly.is_some()
            || names::intrinsic(call)
                .is_some_and(|name| name.starts_with("x86.") || name.starts_with("aarch64."));
        if let Some((text, constraints)) = assembly
            && let Some(convention) = CONVENTIONS
                .iter()
                .find(|one| one.instructions.contains(&text.trim()))
        {
            system_call(module, call, convention, &constraints);
            continue;
        }
        if let Some(refusal) =
            portability::of_instruction(call, has_cpu_flags).filter(|_| is_foreign)
        {
            let what = format!(
                "{}, which a GPU does not have; {}",
                refusal.cause, refusal.help
            );
            super::give_up(module, &Builder::before(call), &what);
            call.erase();
            continue;
        }
        for index in 0..call.callee().map_or(0, |_| call.arguments().len()) {
            call.remove_attribute(On::Parameter(index), "byval");
        }
        if matches!(
            names::intrinsic(call).as_deref(),
            Some("trap" | "debugtrap")
        ) {
            Builder::before(call).call(named(module, ABORT), &[]);
            call.erase();
        }
    }
}

/// Crates such as `rustix` go round the C library.
fn system_call<'c>(
    module: &Module<'c>,
    call: Value<'c>,
    convention: &Convention,
    constraints: &str,
) {
    let constraints = constraints.split(',').filter(|one| !one.starts_with('~'));
    let (outputs, inputs): (Vec<_>, Vec<_>) = constraints.partition(|one| one.starts_with('='));
    let outputs: Vec<_> = outputs
        .iter()
        .map(|one| one.trim_start_matches(['=', '&']))
        .collect();
    // An input that shares an output's register goes by that output's number.
    let inputs = inputs
        .iter()
        .map(|one| one.parse().map_or(*one, |index: usize| outputs[index]));
    let given: Vec<_> = inputs.zip(call.arguments()).collect();
    let value_in = |register: &str| given.iter().find(|one| one.0 == register).map(|one| one.1);

    let (builder, word) = (Builder::before(call), module.context().integer(64));
    let arguments = convention
        .registers
        .map(|register| value_in(register).unwrap_or(word.zero()));
    let result = builder.call(
        named(module, SYSTEM_CALL),
        &arguments.map(|value| bind::convert(&builder, value, word)),
    );
    let output = |register: &str, ty| {
        let value = if register == convention.result {
            Some(result)
        } else {
            value_in(register)
        };
        bind::convert(&builder, value.unwrap_or(word.zero()), ty)
    };
    if edit::is_value(call) {
        call.replace_uses(match outputs[..] {
            [only] => output(only, call.ty()),
            _ => (0..)
                .zip(outputs.iter().zip(call.ty().fields()))
                .fold(call.ty().zero(), |all, (index, (register, ty))| {
                    builder.with_field(all, index, output(register, ty))
                }),
        });
    }
    call.erase();
}

/// Has a function copy the large values that C's ABI would have its callers put on the stack.
fn copy_parameters<'c>(module: &Module<'c>, function: Value<'c>) {
    for (index, parameter) in function.parameters().into_iter().enumerate() {
        let mut attributes = function.attributes(On::Parameter(index)).into_iter();
        let Some(ty) = attributes
            .find(|one| one.is("byval"))
            .and_then(|one| one.ty())
        else {
            continue;
        };
        function.remove_attribute(On::Parameter(index), "byval");
        let (builder, size) = (Builder::at_start(function), module.size_of(ty));
        // A size is a multiple of its type's alignment.
        let copy = builder
            .alloca(ty)
            .with_alignment(1 << size.trailing_zeros().min(12));
        parameter.replace_uses(copy);
        builder.call(
            named(module, COPY),
            &[copy, parameter, module.context().integer(64).constant(size)],
        );
    }
}
