//! Makes an exported function a kernel, with the parameters that `outrigger_abi::signature` describes.

use std::mem::offset_of;
use std::path::Path;

use outrigger_abi::export::Thread;
use outrigger_abi::fault::{Faults, Message, Piece};
use outrigger_abi::signature::Class;
use outrigger_llvm::{Builder, Linkage, Machine, Module, On, Opcode, Value};

use super::Parameter;
use crate::analysis::calls::first_refusal;
use crate::backend::cuda::{ARCH, GPU, KERNEL_CONVENTION, PTX_VERSION, TRIPLE, emit, judge};
use crate::backend::{halves, local_atomics};
use crate::ir::{edit, names};
use crate::program::FoundExport;
use crate::report::{Stop, Trace};

pub fn generate(
    module: Module,
    found: &FoundExport,
    parameters: &[Parameter],
    faults: &Faults,
    workspace: &Path,
    trace: &mut Trace,
) -> Result<String, Stop> {
    let item = module
        .global(names::ITEM)
        .expect("a kernel has its item function");
    first_refusal(item, workspace, judge)?;
    let machine = Machine::new(TRIPLE, ARCH, PTX_VERSION)?;
    machine.adopt(&module);
    halves::use_instructions(&module);
    wrap(&module, item, found, parameters);
    assert_on_fault(&module, &found.name, faults);
    edit::inline_marked(&module)?;
    local_atomics::lower(&module, GPU.is_local)?;
    trace.after("kernel", &module)?;
    module.run_passes("default<O3>", Some(&machine))?;
    trace.after(ARCH, &module)?;
    Ok(emit(module, ARCH, PTX_VERSION, workspace)?)
}

/// Defines the kernel, which gathers its thread's place and its arguments in memory for the item function.
fn wrap<'c>(module: &Module<'c>, item: Value<'c>, found: &FoundExport, parameters: &[Parameter]) {
    let types = module.context();
    let (word, bytes) = (types.integer(64), |count| types.integer(8).array(count));
    let signature =
        parameters.iter().map(
            |parameter| match (parameter.slot.class, parameter.slot.size) {
                (Class::Integer, size) => types.integer(8 * size as u32),
                (Class::Float, 4) => types.f32(),
                (Class::Float, _) => types.f64(),
                (Class::Pointer | Class::Bytes, _) => types.pointer(),
            },
        );
    // The function itself, or one that it calls, may have the kernel's name as its symbol.
    if let Some(namesake) = module.global(&found.name) {
        namesake.set_name(&format!("{}.inner", found.name));
    }
    let entry = edit::new_function(
        module,
        &found.name,
        types.void().function(&signature.collect::<Vec<_>>()),
    );
    entry.set_calling_convention(KERNEL_CONVENTION);
    entry.describe_as(item);
    let builder = Builder::at_end(entry.add_block(""));
    let thread = builder
        .alloca(bytes(size_of::<Thread>() as u64))
        .with_alignment(align_of::<Thread>() as u32);
    let arguments = builder
        .alloca(bytes(found.arguments.size()))
        .with_alignment(found.arguments.align() as u32);

    for (register, field) in [
        ("tid", offset_of!(Thread, index)),
        ("ntid", offset_of!(Thread, block_size)),
        ("ctaid", offset_of!(Thread, block)),
        ("nctaid", offset_of!(Thread, grid_size)),
    ] {
        for (offset, axis) in (field as u64..).step_by(4).zip(["x", "y", "z"]) {
            let read = module.intrinsic(&format!("llvm.nvvm.read.ptx.sreg.{register}.{axis}"), &[]);
            builder.store(builder.call(read, &[]), builder.offset(thread, offset));
        }
    }
    for (index, (Parameter { field, slot }, value)) in
        parameters.iter().zip(entry.parameters()).enumerate()
    {
        let target = builder.offset(arguments, field.offset);
        if slot.class != Class::Bytes {
            builder.store(value, target);
            continue;
        }
        entry.add_attribute(
            On::Parameter(index),
            types.type_attribute("byval", bytes(slot.size)),
        );
        entry.add_attribute(On::Parameter(index), types.attribute("align", slot.align));
        let copy = module.intrinsic("llvm.memcpy", &[types.pointer(), types.pointer(), word]);
        builder.call(
            copy,
            &[
                target,
                value,
                word.constant(field.ty.size()),
                types.integer(1).zero(),
            ],
        );
    }
    builder.call(item, &[thread, arguments]);
    builder.ret(None);
    edit::mark_inline(item);
}

/// Makes each panic a failed assertion, since a caller in another language knows nothing of fault records.
fn assert_on_fault(module: &Module, kernel: &str, faults: &Faults) {
    let Some(fault) = module.global(names::FAULT) else {
        return;
    };
    let types = module.context();
    let (pointer, number, word) = (types.pointer(), types.integer(32), types.integer(64));
    let text = |text: &str| constant(module, types.bytes(&[text.as_bytes(), &[0]].concat()));
    let message = |message: &Message| {
        let shown = message.pieces.iter().map(|piece| {
            if let Piece::Text(text) = piece {
                text.as_str()
            } else {
                "_"
            }
        });
        text(&shown.collect::<String>())
    };
    let place = |location: &String| {
        let (file, line) = location
            .rsplit_once(':')
            .and_then(|(rest, _column)| rest.rsplit_once(':'))
            .unwrap_or_default();
        (text(file), number.constant(line.parse().unwrap_or(0)))
    };
    // In each half of a code, 0 stands for none.
    let messages: Vec<_> = [text("a panic")]
        .into_iter()
        .chain(faults.messages.iter().map(message))
        .collect();
    let (files, lines): (Vec<_>, Vec<_>) = [place(&String::new())]
        .into_iter()
        .chain(faults.locations.iter().map(place))
        .unzip();

    let signature = types
        .void()
        .function(&[pointer, pointer, number, pointer, word]);
    let fail = edit::declare(module, "__assertfail", signature, &[]);
    let (builder, code) = (Builder::at_end(fault.add_block("")), fault.parameters()[0]);
    let halves = [(Opcode::And, 0xffff), (Opcode::LShr, 16)]
        .map(|(opcode, operand)| builder.binary(opcode, code, number.constant(operand)));
    let [message, file, line] = [
        (messages, halves[0]),
        (files, halves[1]),
        (lines, halves[1]),
    ]
    .map(|(items, index)| {
        let ty = items[0].ty();
        let table = constant(module, ty.array(items.len() as u64).aggregate(&items));
        builder.load(ty, builder.index(ty, table, index))
    });
    builder.call(fail, &[message, file, line, text(kernel), word.constant(1)]);
    builder.call(module.intrinsic("llvm.trap", &[]), &[]);
    builder.unreachable();
    edit::mark_inline(fault);
}

fn constant<'c>(module: &Module<'c>, contents: Value<'c>) -> Value<'c> {
    let variable = module.add_variable("assertion", contents.ty(), 0);
    variable.set_initialiser(Some(contents));
    variable.set_read_only();
    variable.set_linkage(Linkage::Internal);
    variable
}
