//! Gives a device's meaning to the calls and the assembly that have one.

use outrigger_llvm::{Builder, Module, On, Update, Value, memory};

use crate::ir::edit;
use crate::ir::markers::Marker;
use crate::ir::names::Known;

pub fn resolve(module: &Module) {
    let context = module.context();
    for call in Known::OnDevice.calls(module) {
        call.replace(call.ty().constant(1));
    }
    Known::Nothing
        .calls(module)
        .into_iter()
        .for_each(Value::erase);

    for call in Known::AddFloat.calls(module) {
        call.replace(Builder::before(call).update(Update::FAdd, call.operand(0), call.operand(1)));
    }
    // A fresh declaration has nothing that LLVM may have inferred from the host's body.
    for function in module
        .functions()
        .into_iter()
        .filter(|function| function.is_declaration())
    {
        if let Some(Known::Block(marker)) = Known::of(function) {
            for call in function.calls() {
                let new = marker.call(module, &Builder::before(call), &call.arguments());
                match marker {
                    Marker::ClosedLoop => {
                        edit::replace_call(call, Marker::Rethrow.declare(module), &[])
                    }
                    _ => call.replace(new),
                }
            }
        }
    }

    // These stay until later passes, and must not keep LLVM from optimising around them.
    for function in module
        .functions()
        .into_iter()
        .filter(|function| function.is_declaration())
    {
        let effects = match Known::of(function) {
            Some(Known::BeginItem) => memory::INACCESSIBLE,
            Some(Known::OwnElement) => memory::NONE,
            _ => continue,
        };
        function.add_attribute(On::Function, context.attribute("memory", effects));
        ["willreturn", "nosync", "nofree"]
            .into_iter()
            .for_each(|name| function.add_flag(On::Function, name));
    }

    for call in module.instructions() {
        if let Some((text, _)) = call.callee().and_then(Value::assembly) {
            replace_assembly(module, call, &text);
        }
    }
}

fn replace_assembly<'c>(module: &Module<'c>, call: Value<'c>, text: &str) {
    let is_comment = |line: &str| {
        line.is_empty()
            || line.starts_with('#')
            || line.starts_with("//")
            || (line.starts_with("/*") && line.ends_with("*/"))
    };
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !is_comment(line))
        .collect();
    let only_input = match call.arguments()[..] {
        [input] if input.ty() == call.ty() => Some(input),
        _ => None,
    };
    let mnemonics: Vec<&str> = lines
        .iter()
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    match (&mnemonics[..], only_input) {
        // `black_box`, and other fences against the optimiser.
        ([] | ["pause" | "nop"], _) if !edit::is_value(call) && call.next().is_some() => {
            call.erase()
        }
        ([], Some(input)) => call.replace(input),
        (["sqrtss" | "sqrtsd"], Some(input)) if !text.contains(';') => {
            call.replace(
                Builder::before(call).call(module.intrinsic("llvm.sqrt", &[input.ty()]), &[input]),
            );
        }
        _ => {}
    }
}
