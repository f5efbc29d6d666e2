//! The `cpu` back end: loops over a tile that run items in SIMD lanes, as one object for each instruction set.
//!
//! The objects are linked into the executable, so the heap and `write` are the host's own functions.

mod frame;
mod isa;
mod lockstep;
mod masks;
mod optimise;
mod stack;
mod stream;
mod sweep;
mod tally;
mod threads;
mod vectorise;

use std::mem::offset_of;
use std::path::Path;

use outrigger_abi::Form;
use outrigger_abi::kernel::{Parameter, Tile};
use outrigger_abi::manifest::{CpuCode, Gang, Kernel, Target};
use outrigger_llvm::{
    Builder, FastMath, Machine, Module, On, Opcode, Predicate, Value, unwind_table,
};

use self::sweep::{Effort, Sweeper, Sweeps};
use self::tally::Tally;
use super::{Code, Portable, halves};
use crate::analysis::places::Places;
use crate::ir::edit;
use crate::llvm_faults;
use crate::passes::verify;
use crate::platform::{Processor, System};
use crate::report::{Error, Remark, Stop, Topic, Trace};

/// The names of the instruction sets that a kind of processor can get code for.
pub fn levels(processor: Processor) -> impl Iterator<Item = &'static str> {
    let sets = isa::of(processor);
    sets.iter()
        .filter(|isa| isa.only_for.is_none())
        .map(|isa| isa.arch)
}

pub fn generate(portable: &Portable, trace: &mut Trace) -> Result<Vec<Code>, Stop> {
    let (kernel, triple, mut images) = (portable.kernel, portable.module.triple(), Vec::new());
    let variants = kernel.variants.len();
    let mut sets = Vec::from_iter(Processor::of(&triple).map_or(&[][..], isa::of));
    if let Some(levels) = &portable.options.cpu_levels {
        sets.retain(|isa| {
            levels
                .iter()
                .any(|level| isa.arch.split('+').next() == Some(level))
        });
    }
    let uses = |start: &str| {
        let mut functions = portable.module.functions().into_iter();
        functions.any(|function| function.name().starts_with(start) && !function.users().is_empty())
    };
    sets.retain(|isa| isa.only_for.is_none_or(uses));
    if sets.is_empty() {
        return Err(Error::internal(format!("the `cpu` device has no code for {triple}")).into());
    }
    let common = portable.module.clone();
    super::inline_math(&common);
    edit::inline_marked(&common)?;
    let is_write_only = |&index: &usize| {
        matches!(
            kernel.parameters[index],
            Parameter::Pointer {
                overwritten: true,
                ..
            }
        )
    };
    let write_only: Vec<_> = (0..kernel.parameters.len()).filter(is_write_only).collect();
    let takes_liberties = |one: Value| one.fast_math().is_some_and(FastMath::changes_values);
    let is_exact = !common.instructions().into_iter().any(takes_liberties);

    let shared = trace.latest;
    for (level, isa) in sets.iter().enumerate() {
        trace.latest = shared;
        let (module, mut symbols, mut gangs) = (common.clone(), Vec::new(), Vec::new());
        match isa.converts_halves {
            true => halves::use_instructions(&module),
            false => halves::use_software(&module)?,
        }
        for index in 0..variants {
            let item = super::variant(&module, index);
            // The slower variants run edges and faults, and are not worth compiling for every level.
            if index < level.saturating_sub(1).min(variants - 1) {
                item.erase();
                symbols.push(None);
                gangs.push(Gang::default());
                continue;
            }
            let is_last = index + 1 == variants;
            let effort = if is_last { Effort::Full } else { Effort::Small };
            let is_plain = kernel.blocks_on(Target::Cpu).is_none() && portable.form != Form::Pieces;
            let (tally, item) = match is_plain.then(|| Tally::introduce(&module, item)).flatten() {
                Some((tally, item)) => (Some(tally), item),
                None => (None, item),
            };
            let sweeper = Sweeper {
                module: &module,
                isa,
                item,
                axes: kernel.axes,
                write_only: &write_only,
                may_choose: is_exact,
            };
            let sweeps = match kernel.blocks_on(Target::Cpu) {
                Some(_) => threads::sweep_blocks(&sweeper, effort)?,
                None if portable.form == Form::Pieces => {
                    Sweeps::only(sweeper.define_pieces(), Gang::single())
                }
                None => sweeper.define(effort)?,
            };
            if is_last {
                trace.remark(|| gathers(&sweeps, isa.arch, portable.workspace));
            }
            let symbol = format!("{}_{index}_{}", kernel.name, isa.suffix);
            add_entry(&module, kernel, &sweeps, tally, &symbol);
            symbols.push(Some(symbol));
            gangs.push(sweeps.gang);
        }
        describe_functions(&module, portable.options.platform.system);
        trace.after(&format!("gangs-{}", isa.arch), &module)?;

        let machine = Machine::new(&triple, isa.processor, isa.features)?;
        optimise::optimise(&module, &machine)?;
        stream::lower(&module);
        lockstep::keep(&module, isa);
        if !isa.has_mask_registers {
            masks::widen(&module, isa);
        }
        trace.after(isa.arch, &module)?;
        verify::generated(&module)?;
        for (gang, symbol) in gangs.iter_mut().zip(&symbols) {
            let entry = symbol.as_ref().and_then(|symbol| module.global(symbol));
            gang.stack = entry.map_or(0, |entry| stack::needed(&module, entry));
        }
        super::relocate::by_use(&module, portable.workspace);
        if portable.triple != triple {
            Machine::new(portable.triple, isa.processor, isa.features)?.adopt(&module);
        }
        images.push(Code {
            triple: portable.triple.into(),
            arch: isa.arch.into(),
            bytes: llvm_faults::emit(module, isa.processor, isa.features)?,
            symbols,
            gangs,
            direct: None,
            rows: None,
        });
    }
    Ok(images)
}

fn gathers(sweeps: &Sweeps, arch: &str, workspace: &Path) -> Vec<Remark> {
    let mut places = Places::new(workspace);
    let verb = match sweeps.gang.obstacle {
        Some(_) => "would",
        None => "must",
    };
    let remarks = sweeps.gathers.iter().map(|gather| {
        let text = match gather.is_store {
            true => format!("a gang {verb} scatter: each lane stores to an address of its own"),
            false => format!("a gang {verb} gather: each lane loads from an address of its own"),
        };
        let place = gather.location.and_then(|at| places.innermost(at));
        Remark::new(place, Topic::Gather, text).only_on(arch)
    });
    remarks.collect()
}

/// Defines a [`CpuKernel`](outrigger_abi::kernel::CpuKernel).
fn add_entry<'c>(
    module: &Module<'c>,
    kernel: &Kernel,
    sweeps: &Sweeps<'c>,
    tally: Option<Tally<'c>>,
    symbol: &str,
) {
    let (types, word) = (module.context(), module.context().integer(64));
    let parameters = [
        types.pointer(),
        types.pointer(),
        types.pointer(),
        word,
        word,
    ];
    let entry = edit::new_function(module, symbol, types.void().function(&parameters));
    entry.hide();
    entry.describe_as(sweeps.main);
    let [arguments, record, tile, items, code] =
        [0, 1, 2, 3, 4].map(|index| entry.parameters()[index]);
    let builder = Builder::at_end(entry.add_block(""));
    let captured = (0..)
        .zip(&sweeps.main.parameters()[..kernel.parameters.len()])
        .map(|(index, parameter)| {
            builder.load(parameter.ty(), builder.offset(arguments, 8 * index))
        })
        .collect::<Vec<_>>();
    let [start, end] = [offset_of!(Tile, start), offset_of!(Tile, end)].map(|field| {
        [0, 1, 2].map(|axis| builder.load(word, builder.offset(tile, field as u64 + 8 * axis)))
    });
    let table = tally.as_ref().map(|tally| {
        let sides = (0..3).map(|axis| builder.binary(Opcode::Sub, end[axis], start[axis]));
        let count = sides.fold(word.constant(1), |count, side| {
            builder.binary(Opcode::Mul, count, side)
        });
        tally.open(module, &builder, count)
    });
    let all = [
        &captured[..],
        &[record],
        table.as_slice(),
        &start,
        &end,
        &[items],
    ]
    .concat();
    if let Some(alone) = sweeps.alone {
        let [singly, together, done] = [(); 3].map(|()| entry.add_block(""));
        let is_alone = builder.compare(Predicate::Eq, code, word.constant(CpuCode::Items as u64));
        builder.branch_if(is_alone, singly, together);
        for (block, sweep) in [(singly, alone), (together, sweeps.main)] {
            builder.move_to(block);
            builder.call(sweep, &all);
            builder.branch(done);
        }
        builder.move_to(done);
    } else {
        builder.call(sweeps.main, &all);
    }
    if let Some((tally, table)) = tally.zip(table) {
        tally.close(module, &builder, table);
        tally.inline();
    }
    builder.ret(None);
}

fn describe_functions(module: &Module, system: System) {
    let context = module.context();
    for function in module
        .functions()
        .into_iter()
        .filter(|function| !function.is_declaration())
    {
        // As in rustc's code: profilers can walk the stack, and a large frame cannot step over the guard page.
        function.add_attribute(
            On::Function,
            context.attribute("uwtable", unwind_table::ASYNCHRONOUS),
        );
        // Windows has its own probe, and LLVM would take this for another's name.
        if !system.is_windows() {
            function.add_attribute(
                On::Function,
                context.text_attribute("probe-stack", "inline-asm"),
            );
        }
        for (name, value) in [
            ("prefer-vector-width", "512"),
            // Without one, LLVM cannot align the stack, and spilled vectors may lie across cache lines.
            ("frame-pointer", "all"),
        ] {
            function.add_attribute(On::Function, context.text_attribute(name, value));
        }
    }
}
