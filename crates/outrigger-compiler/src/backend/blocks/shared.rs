//! Lays out a block's shared memory: its locals first, and then its arrays.

use outrigger_abi::blocks::{Blocks, SHARED_ALIGN};
use outrigger_llvm::{Builder, Module, Opcode, Value};

use super::registers::Registers;
use crate::ir::markers::Marker;
use crate::ir::{edit, names};
use crate::report::Refusal;

/// Gives the bytes that they take.
pub fn move_locals<'c>(
    module: &Module<'c>,
    variant: Value<'c>,
    registers: &Registers<'c>,
) -> Result<u64, Refusal> {
    let mut end = 0u64;
    let all = variant
        .instructions()
        .into_iter()
        .filter(|local| local.is(Opcode::Alloca));
    let (private, locals): (Vec<_>, Vec<_>) = all.partition(|&local| registers.own(local));
    // LLVM makes registers only of the locals in the first block, which may have been split.
    let jump = variant.blocks()[0].terminator();
    let start = Builder::at_start(variant);
    private
        .into_iter()
        .filter(|local| local.block() != jump.block())
        .for_each(|local| start.take(local));
    for local in locals {
        let marks = local.users().into_iter().filter(|&user| {
            names::intrinsic(user).is_some_and(|name| name.starts_with("lifetime"))
        });
        marks.for_each(Value::erase);
        let (builder, start) = (
            Builder::before(local),
            end.next_multiple_of(check(local.alignment().into())?),
        );
        end = start + module.size_of(local.allocated_type());
        local.replace(builder.offset(Marker::Shared.call(module, &builder, &[]), start));
    }
    Ok(end)
}

/// Changes each array's parameter from an address to an offset, which is not even read if it is a constant.
pub fn place_arrays<'c>(
    module: &Module<'c>,
    variant: Value<'c>,
    arrays: &[usize],
    blocks: &Blocks,
) -> Result<Value<'c>, Refusal> {
    let (types, signature) = (module.context(), variant.contents_type());
    blocks
        .arrays
        .iter()
        .try_for_each(|array| check(array.align).map(drop))?;
    let builder = Builder::at_start(variant);
    let stand_ins: Vec<_> = arrays
        .iter()
        .map(|_| builder.freeze(types.pointer().poison()))
        .collect();
    arrays
        .iter()
        .zip(&stand_ins)
        .for_each(|(&index, &stand_in)| variant.parameters()[index].replace_uses(stand_in));

    let mut parameters = signature.parameters();
    arrays
        .iter()
        .for_each(|&index| parameters[index] = types.integer(32));
    let old: Vec<_> = (0..parameters.len())
        .map(|index| (!arrays.contains(&index)).then_some(index))
        .collect();
    let variant = edit::change_signature(
        module,
        variant,
        signature.result().function(&parameters),
        &old,
    );

    let constants = blocks.constant_offsets();
    for (number, (&index, stand_in)) in arrays.iter().zip(stand_ins).enumerate() {
        let (builder, word) = (Builder::before(stand_in), types.integer(64));
        // The mask tells LLVM the alignment.
        let given = || {
            builder.binary(
                Opcode::And,
                builder.resize(variant.parameters()[index], word),
                word.constant(blocks.arrays[number].align.wrapping_neg()),
            )
        };
        let offset = constants
            .as_ref()
            .map_or_else(given, |offsets| word.constant(offsets[number]));
        stand_in.replace(builder.index(
            types.integer(8),
            Marker::Shared.call(module, &builder, &[]),
            offset,
        ));
    }
    Ok(variant)
}

fn check(align: u64) -> Result<u64, Refusal> {
    let refusal = || {
        Refusal::new(
            format!("keeps a value with an alignment of {align} in shared memory"),
            format!("align its type to at most {SHARED_ALIGN}"),
        )
    };
    (align <= SHARED_ALIGN).then_some(align).ok_or_else(refusal)
}
