//! Fits a loop over blocks to one target, before its back end runs.
//!
//! For `cpu` the [thread loops](ThreadLoop) stay, and each array parameter is an address.
//!
//! For a GPU, each variant becomes code that every thread of one workgroup runs for the same item, with the markers
//! `Thread`, `Threads`, `Barrier`, `Shared` and `Shuffle`. All threads reach the same barriers and return the same
//! result. Each array parameter is an `i32` offset in shared memory. A workgroup that goes on to another item needs a
//! barrier first.

mod accesses;
mod barriers;
mod leader;
mod registers;
mod shared;
mod threads;

use outrigger_abi::blocks::{Blocks, MOST_THREADS, Threads, threads_for};
use outrigger_abi::kernel::Parameter;
use outrigger_abi::manifest::{Kernel, Target};
use outrigger_llvm::{Builder, Linkage, Module, On, Value};

use self::accesses::Memory;
use self::registers::Registers;
use crate::ir::edit;
use crate::ir::markers::{Marker, ThreadLoop};
use crate::report::{Error, Stop};

/// Gives what the target's launches need.
pub fn lower(
    module: &Module,
    kernel: &Kernel,
    plan: &Blocks,
    target: Target,
) -> Result<Blocks, Stop> {
    let mut blocks = plan.clone();
    let arrays = array_parameters(kernel);
    let variants: Vec<_> = (0..kernel.variants.len())
        .map(|index| super::variant(module, index))
        .collect();
    let can_shuffle =
        target == Target::Cuda && registers::hold_all_shuffled(&variants, &arrays, plan);
    choose_paths(module, target, if can_shuffle { 32 } else { 0 })?;
    for (array, &parameter) in blocks.arrays.iter_mut().zip(&arrays) {
        if variants
            .iter()
            .all(|variant| variant.parameters()[parameter].users().is_empty())
        {
            array.item_size = 0;
        }
    }
    if target == Target::Cpu {
        place_slots(module);
        return Ok(blocks);
    }

    let in_registers = registers::choose(&variants, &arrays, &blocks);
    let fixed = fix_threads(module, &blocks, &in_registers);
    for &variant in &variants {
        let registers =
            Registers::allocate(module, variant, &arrays, &blocks, &in_registers, fixed);
        let memory = Memory::of(variant, &arrays, plan, &registers);
        let roles = leader::assign(module, variant, &memory);
        barriers::place(module, variant, &roles.steps, &memory);
        leader::guard(module, &roles);
        threads::spread(module, variant, fixed, &registers, &roles.flags);
        blocks.reserved = blocks
            .reserved
            .max(shared::move_locals(module, variant, &registers)?);
    }
    place_slots(module);
    in_registers
        .iter()
        .for_each(|&index| blocks.arrays[index].item_size = 0);
    blocks.threads = fixed.map_or(blocks.threads, Threads::Fixed);
    for variant in variants {
        let variant = shared::place_arrays(module, variant, &arrays, &blocks)?;
        variant.add_flag(On::Function, "convergent");
        // `noalias` would let LLVM move a thread's accesses across the barriers that order them with another's.
        let written = (0..kernel.parameters.len())
            .map(On::Parameter)
            .filter(|&place| !variant.has_attribute(place, "readonly"));
        written.for_each(|place| variant.remove_attribute(place, "noalias"));
    }
    edit::inline_marked(module)?;
    Ok(blocks)
}

/// The number of each array's parameter.
fn array_parameters(kernel: &Kernel) -> Vec<usize> {
    (0..kernel.parameters.len())
        .filter(|&index| matches!(kernel.parameters[index], Parameter::Array(_)))
        .collect()
}

/// Keeps the code that shuffles, or the code that does without. `cuda` keeps both forms of a matrix product, so that its
/// images have one layout of shared memory.
fn choose_paths(module: &Module, target: Target, warp_size: u64) -> Result<(), Error> {
    ThreadLoop::all(module)
        .iter()
        .for_each(|threads| threads.body.set_linkage(Linkage::Internal));
    let mut answers = Vec::from_iter(
        Marker::WarpSize
            .calls(module)
            .into_iter()
            .map(|call| (call, warp_size)),
    );
    if target != Target::Cuda {
        answers.extend(
            Marker::HasTensorCores
                .calls(module)
                .into_iter()
                .map(|call| (call, 0)),
        );
    }
    for &(call, answer) in &answers {
        call.replace(call.ty().constant(answer));
    }
    if !answers.is_empty() {
        module.run_passes("function(instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-unroll-full),sroa,instcombine<no-verify-fixpoint>,simplifycfg,adce)", None)?;
    }
    Ok(module.run_passes("globaldce", None)?)
}

/// The number of threads, if the kernel is to be compiled for one.
fn fix_threads(module: &Module, blocks: &Blocks, in_registers: &[usize]) -> Option<u32> {
    let counts: Vec<u64> = match in_registers {
        [] => {
            let loops = ThreadLoop::all(module);
            let counts = loops
                .iter()
                .map(|threads| Some(threads.small_extents()?.iter().product()));
            // A loop of any length can only ask for as many threads as this one has.
            if counts
                .clone()
                .flatten()
                .any(|count| threads_for(count) == MOST_THREADS)
            {
                return Some(MOST_THREADS);
            }
            counts.collect::<Option<_>>()?
        }
        _ => in_registers
            .iter()
            .filter_map(|&index| {
                Some(
                    blocks
                        .constant(&blocks.arrays[index].extents)?
                        .iter()
                        .product(),
                )
            })
            .collect(),
    };
    Some(threads_for(counts.into_iter().max().unwrap_or(0)))
}

/// Turns the slots of arrays that lie in memory into addresses.
fn place_slots(module: &Module) {
    for slot in Marker::OwnSlot.calls(module) {
        slot.replace(Builder::before(slot).index(
            module.context().integer(8),
            slot.operand(0),
            slot.operand(1),
        ));
    }
}

/// Runs `build` in the place of an instruction, on a builder that may add blocks. The instruction is left after them.
fn before<'c>(instruction: Value<'c>, build: impl FnOnce(&Builder<'c>)) {
    let (rest, builder) = (instruction.block(), Builder::before(instruction));
    let head = rest.split_before(instruction);
    head.terminator().erase();
    builder.move_to(head);
    build(&builder);
    builder.branch(rest);
}
