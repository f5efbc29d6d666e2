//! Gives a device's meaning to the calls and the assembly that have one.

use outrigger_llvm::{Builder, Module, On, Opcode, Predicate, Update, Value, memory};

use super::{arm_assembly, neon};
use crate::ir::edit;
use crate::ir::markers::Marker;
use crate::ir::names::{self, Known};

pub fn resolve(module: &Module) {
    let context = module.context();
    for call in Known::OnDevice.calls(module) {
        call.replace(call.ty().constant(1));
    }
    let needless = [Known::Nothing, Known::Preparation].map(|known| known.calls(module));
    needless.concat().into_iter().for_each(Value::erase);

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

    mark_feature_questions(module);
    for call in module.instructions() {
        if let Some((text, _)) = call.callee().and_then(Value::assembly) {
            replace_assembly(module, call, &text);
        } else if let Some(name) = names::intrinsic(call) {
            match name.split('.').next() {
                Some("x86") => replace_carry(module, call, &name),
                Some("aarch64") => neon::replace(module, call, &name),
                _ if name.starts_with("experimental.memset.pattern.") => replace_fill(module, call),
                _ => {}
            }
        }
    }
}

/// An Arm processor does not tell a program its features, so crates ask Linux.
fn mark_feature_questions(module: &Module) {
    const AT_HWCAP: u64 = 16;
    const AT_HWCAP2: u64 = 26;
    let function = module
        .global("getauxval")
        .filter(|one| one.is_declaration());
    for call in function.into_iter().flat_map(Value::calls) {
        let key = call.arguments().first().and_then(|key| key.as_unsigned());
        if matches!(key, Some(AT_HWCAP | AT_HWCAP2)) && call.is(Opcode::Call) {
            let marker = edit::declare(module, names::FEATURES, call.ty().function(&[]), &[]);
            call.replace(Builder::before(call).call(marker, &[]));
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
        (["div"], _) if !text.contains(';') => replace_division(module, call),
        ([_, ..], _) => arm_assembly::replace(module, call, &lines),
        _ => {}
    }
}

/// `div` of the two words in `dx` and `ax`, which leaves the remainder and the quotient there.
fn replace_division<'c>(module: &Module<'c>, call: Value<'c>) {
    let constraints = call
        .callee()
        .and_then(Value::assembly)
        .unwrap_or_default()
        .1;
    let constraints = Vec::from_iter(constraints.split(',').filter(|one| !one.starts_with('~')));
    let (outputs, inputs) = constraints.split_at(constraints.len().min(2));
    let output = |register| {
        outputs
            .iter()
            .position(|one| one.trim_start_matches(['=', '&']) == register)
    };
    let input =
        |constraint: &str| Some(call.operand(inputs.iter().position(|one| *one == constraint)?));
    let tied = |index: usize| input(&index.to_string());
    let found = output("{dx}")
        .zip(output("{ax}"))
        .and_then(|(dx, ax)| Some((dx, ax, [tied(dx)?, tied(ax)?, input("r")?])));
    let is_word = |value: &Value| value.ty().integer_bits() == Some(64);
    let Some((dx, ax, operands)) =
        found.filter(|found| inputs.len() == 3 && found.2.iter().all(is_word))
    else {
        return;
    };
    let (builder, wide) = (Builder::before(call), module.context().integer(128));
    let [high, low, divisor] = operands.map(|value| builder.resize(value, wide));
    let dividend = builder.binary(
        Opcode::Or,
        builder.binary(Opcode::Shl, high, wide.constant(64)),
        low,
    );
    let quotient = builder.binary(Opcode::UDiv, dividend, divisor);
    let remainder = builder.binary(
        Opcode::Sub,
        dividend,
        builder.binary(Opcode::Mul, quotient, divisor),
    );
    let results = [(dx, remainder), (ax, quotient)].into_iter();
    call.replace(results.fold(call.ty().zero(), |all, (index, value)| {
        builder.with_field(all, index as u32, builder.resize(value, operands[0].ty()))
    }));
}

/// `{ i8, word } (i8 carry, word, word)`: a step of a long sum or difference.
fn replace_carry<'c>(module: &Module<'c>, call: Value<'c>, name: &str) {
    let step = match name.rsplit_once('.').map(|parts| parts.0) {
        Some("x86.addcarry") => "llvm.uadd.with.overflow",
        Some("x86.subborrow") => "llvm.usub.with.overflow",
        _ => return,
    };
    let (builder, [carry, left, right]) = (
        Builder::before(call),
        [0, 1, 2].map(|index| call.operand(index)),
    );
    let step = module.intrinsic(step, &[left.ty()]);
    let is_set = builder.compare(Predicate::Ne, carry, carry.ty().zero());
    let first = builder.call(step, &[left, right]);
    let second = builder.call(
        step,
        &[builder.field(first, 0), builder.resize(is_set, left.ty())],
    );
    let carries = builder.binary(
        Opcode::Or,
        builder.field(first, 1),
        builder.field(second, 1),
    );
    let result = builder.with_field(call.ty().zero(), 0, builder.resize(carries, carry.ty()));
    call.replace(builder.with_field(result, 1, builder.field(second, 0)));
}

/// `void (ptr to, value, count, i1)`, which LLVM makes of a loop where the C library has `memset_pattern16`.
fn replace_fill<'c>(module: &Module<'c>, call: Value<'c>) {
    let ([to, value, count], rest) = ([0, 1, 2].map(|index| call.operand(index)), call.block());
    let jump = rest.split_before(call).terminator();
    let builder = Builder::at_end(jump.block());
    builder.set_location(call.location());
    jump.erase();
    let align = call
        .attribute_number(On::Parameter(0), "align")
        .unwrap_or(1);
    let align = align.min(1 << module.size_of(value.ty()).trailing_zeros());
    let steps = edit::Steps {
        start: count.ty().zero(),
        end: count,
        step: count.ty().constant(1),
    };
    edit::nest(&builder, &[steps], &mut |indices| {
        let place = builder.index(value.ty(), to, indices[0]);
        builder.store(value, place).with_alignment(align as u32);
    });
    builder.branch(rest);
    call.erase();
}
