//! The `cpu` back end: a loop over a tile, which LLVM vectorises, as one object for each level of x86-64.
//!
//! The objects are linked into the executable, so the heap and `write` are the host's own functions.

use std::mem::offset_of;

use outrigger_abi::kernel::Tile;
use outrigger_abi::manifest::Kernel;
use outrigger_llvm::{Builder, Machine, Module, Output, Place, Value};

use super::{Code, Portable};
use crate::dump::Trace;
use crate::edit::{self, Steps};
use crate::pipeline::Stop;

/// Each level, with the suffix of its symbols.
const LEVELS: [(&str, &str); 3] = [
    ("x86-64", "sse2"),
    ("x86-64-v3", "avx2"),
    ("x86-64-v4", "avx512"),
];

pub fn generate(portable: &Portable, trace: &mut Trace) -> Result<Vec<Code>, Stop> {
    let (kernel, mut images) = (portable.kernel, Vec::new());
    for (level, (arch, suffix)) in LEVELS.into_iter().enumerate() {
        let module = portable.module.clone();
        // The slower variants run edges and faults, and are not worth compiling for every level.
        let first = level.min(kernel.variants.len() - 1);
        let symbols: Vec<_> = (0..kernel.variants.len())
            .map(|index| (index >= first).then(|| format!("{}_{index}_{suffix}", kernel.name)))
            .collect();
        for (index, symbol) in symbols.iter().enumerate() {
            let variant = super::variant(&module, index);
            match symbol {
                Some(symbol) => wrap(&module, kernel, variant, symbol),
                None => variant.erase(),
            }
        }
        super::blocks::nest_thread_loops(&module);
        super::inline_math(&module);
        describe_functions(&module);

        let (triple, machine) = (module.triple(), Machine::new(&module.triple(), arch, "")?);
        module.run_passes("default<O3>", Some(&machine))?;
        trace.after(arch, &module)?;
        images.push(Code {
            triple,
            arch: arch.into(),
            bytes: machine.emit(module, Output::Object)?,
            symbols,
            gangs: Vec::new(),
        });
    }
    Ok(images)
}

/// Defines a [`CpuKernel`](outrigger_abi::kernel::CpuKernel).
fn wrap<'c>(module: &Module<'c>, kernel: &Kernel, variant: Value<'c>, symbol: &str) {
    let (types, captured) = (module.context(), kernel.parameters.len());
    let word = types.integer(64);

    // The loop gets a function of its own, so that `noalias` speaks of all its items and not of each.
    let parameters = [
        &variant.contents_type().parameters()[..=captured],
        &[types.pointer()],
    ]
    .concat();
    let looped = edit::new_function(module, "tile", types.void().function(&parameters));
    (0..captured)
        .map(Place::Parameter)
        .for_each(|place| edit::copy_attributes((variant, place), (looped, place)));
    looped.describe_as(variant);
    edit::mark_inline(looped);
    let (builder, mut arguments) = (Builder::at_end(looped.add_block("")), looped.parameters());
    let tile = arguments.pop().expect("the tile comes last");
    let bound = |field: usize, axis: usize| {
        builder.load(word, builder.offset(tile, (field + 8 * axis) as u64))
    };
    let steps = |axis| Steps {
        start: bound(offset_of!(Tile, start), axis),
        end: bound(offset_of!(Tile, end), axis),
        step: word.constant(1),
    };
    super::run_items(
        &builder,
        variant,
        &arguments,
        &(0..kernel.axes).map(steps).collect::<Vec<_>>(),
    );

    let entry = edit::new_function(module, symbol, types.void().function(&[types.pointer(); 3]));
    entry.hide();
    entry.describe_as(variant);
    let (builder, own) = (Builder::at_end(entry.add_block("")), entry.parameters());
    let unpacked = (0..)
        .zip(&parameters[..captured])
        .map(|(index, &ty)| builder.load(ty, builder.offset(own[0], 8 * index)));
    builder.call(
        looped,
        &unpacked.chain(own[1..].iter().copied()).collect::<Vec<_>>(),
    );
    builder.ret(None);
}

fn describe_functions(module: &Module) {
    const ASYNCHRONOUS: u64 = 2;
    let context = module.context();
    for function in module
        .functions()
        .into_iter()
        .filter(|function| !function.is_declaration())
    {
        // As in rustc's code: profilers can walk the stack, and a large frame cannot step over the guard page.
        function.add_attribute(Place::Function, context.attribute("uwtable", ASYNCHRONOUS));
        function.add_attribute(
            Place::Function,
            context.text_attribute("probe-stack", "inline-asm"),
        );
        function.add_attribute(
            Place::Function,
            context.text_attribute("prefer-vector-width", "512"),
        );
    }
}
