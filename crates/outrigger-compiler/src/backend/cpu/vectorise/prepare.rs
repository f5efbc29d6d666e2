//! Makes the copy of a function that becomes its gang.

use outrigger_llvm::{Builder, Module, On, Opcode, Type, TypeKind, Value};

use super::{private, walks};
use crate::analysis::address;
use crate::analysis::flow::Dominators;
use crate::ir::{edit, names};
use crate::report::Error;

/// The most pieces that a block copy is taken apart into. A longer one runs lane by lane.
const MOST_PIECES: u64 = 64;

pub fn copy<'c>(module: &Module<'c>, item: Value<'c>) -> Result<Value<'c>, Error> {
    let (types, signature) = (module.context(), item.contents_type());
    let (count, extra) = (
        item.parameters().len(),
        [types.integer(64), types.integer(1), types.pointer()],
    );
    let signature = signature
        .result()
        .function(&[&signature.parameters()[..], &extra].concat());
    let function = edit::new_function(module, "gang", signature);
    edit::copy_value_attributes(item, function, count);
    function.describe_as(item);
    let builder = Builder::at_end(function.add_block(""));
    let call = builder.call(item, &function.parameters()[..count]);
    call.add_flag(On::Function, "alwaysinline");
    builder.ret(Some(call));
    module.run_passes("always-inline", None)?;

    for instruction in function.instructions() {
        if names::is_hint(instruction) {
            instruction.erase();
        } else if instruction.is(Opcode::BitCast) {
            split_cast(module, instruction);
        } else {
            instruction.retain_metadata(&["dbg", "prof"]);
        }
    }
    module.run_passes_on(function, "scalarizer<load-store>,instsimplify,adce")?;
    for instruction in function.instructions() {
        split_access(module, instruction);
    }
    walks::count_rounds(module, function);
    module.run_passes_on(function, "early-cse,adce")?;
    if !Dominators::of(function).is_reducible() {
        // It knows only branches: at a switch, LLVM 23 stops and LLVM 22 may do anything.
        module.run_passes_on(function, "lower-switch,fix-irreducible")?;
    }
    module.run_passes_on(function, "loop-simplify,lcssa")?;
    Ok(function)
}

/// LLVM's scalariser leaves a cast between a vector and a number alone.
fn split_cast<'c>(module: &Module<'c>, cast: Value<'c>) {
    let (builder, from, types) = (Builder::before(cast), cast.operand(0), module.context());
    let lane = |index: u32| types.integer(32).constant(index.into());
    let integer_like = |ty: Type| match ty.kind() {
        TypeKind::Integer(bits) | TypeKind::Float(bits) => Some(types.integer(bits)),
        _ => None,
    };
    let Some((source, target)) = integer_like(from.ty().item()).zip(integer_like(cast.ty().item()))
    else {
        return;
    };
    match (from.ty().kind(), cast.ty().kind()) {
        (TypeKind::Vector(_), TypeKind::Vector(_)) => {}
        (TypeKind::Vector(length), _) => {
            let lanes = (0..length).map(|index| {
                builder.cast(Opcode::BitCast, builder.lane(from, lane(index)), source)
            });
            let whole = join(&builder, &lanes.collect::<Vec<_>>(), target);
            cast.replace(builder.cast(Opcode::BitCast, whole, cast.ty()));
        }
        (_, TypeKind::Vector(length)) => {
            let whole = builder.cast(Opcode::BitCast, from, source);
            cast.replace((0..length).fold(cast.ty().poison(), |vector, index| {
                let bits = piece(&builder, whole, target, index.into());
                builder.with_lane(
                    vector,
                    lane(index),
                    builder.cast(Opcode::BitCast, bits, cast.ty().item()),
                )
            }));
        }
        _ => {}
    }
}

/// The integer that is made of pieces, the lowest first.
fn join<'c>(builder: &Builder<'c>, pieces: &[Value<'c>], ty: Type<'c>) -> Value<'c> {
    (0..).zip(pieces).fold(ty.zero(), |whole, (index, &piece)| {
        let shift = ty.constant(index * u64::from(piece.ty().integer_bits().expect("an integer")));
        builder.binary(
            Opcode::Or,
            builder.binary(Opcode::Shl, builder.resize(piece, ty), shift),
            whole,
        )
    })
}

fn piece<'c>(builder: &Builder<'c>, whole: Value<'c>, ty: Type<'c>, index: u64) -> Value<'c> {
    let shift = whole
        .ty()
        .constant(index * u64::from(ty.integer_bits().expect("an integer")));
    builder.resize(builder.binary(Opcode::LShr, whole, shift), ty)
}

/// Takes apart a short block copy or fill, an integer of a size that no lane has, and one that covers several
/// elements of a local array.
fn split_access<'c>(module: &Module<'c>, access: Value<'c>) {
    let name = names::intrinsic(access).unwrap_or_default();
    let (fills, copies) = (
        name.starts_with("memset"),
        name.starts_with("memcpy") || name.starts_with("memmove"),
    );
    let operand = |index| Some(access.operand(index));
    let integer_bytes = |value: Value| {
        value
            .ty()
            .integer_bits()
            .filter(|bits| bits % 8 == 0)
            .map(|bits| u64::from(bits / 8))
    };
    let (from, to, bytes) = match access.opcode() {
        _ if access.is_volatile() || access.ordering().is_some() => return,
        Some(Opcode::Load) => (operand(0), None, integer_bytes(access)),
        Some(Opcode::Store) => (None, operand(1), integer_bytes(access.operand(0))),
        _ if fills || copies => (
            operand(1).filter(|_| copies),
            operand(0),
            access.operand(2).as_unsigned(),
        ),
        _ => return,
    };
    let Some(bytes) = bytes.filter(|&bytes| bytes != 0) else {
        return;
    };
    let is_lane = !fills && !copies && bytes.is_power_of_two() && bytes <= 8;
    let mut locals = from
        .into_iter()
        .chain(to)
        .map(address::origin)
        .filter(|origin| origin.is(Opcode::Alloca));
    let element = locals.find_map(|local| private::narrowest_access(module, local));
    let size = element
        .unwrap_or(if is_lane { bytes } else { 4 })
        .min(8)
        .min(1 << bytes.trailing_zeros());
    if (is_lane && size == bytes) || bytes / size > MOST_PIECES {
        return;
    }

    let (builder, ty) = (
        Builder::before(access),
        module.context().integer(8 * size as u32),
    );
    let alignment = |pointer: Value<'c>| match address::split(module, pointer) {
        (base, offset) if base.is(Opcode::Alloca) && offset % size as i64 == 0 => {
            base.alignment().min(size as u32)
        }
        _ if fills || copies => 1,
        _ => access.alignment().min(size as u32),
    };
    let read = |index: u64| match from {
        Some(from) => builder
            .load(ty, builder.offset(from, index * size))
            .with_alignment(alignment(from)),
        None if fills => join(&builder, &vec![access.operand(1); size as usize], ty),
        None => piece(&builder, access.operand(0), ty, index),
    };
    // All is read first, since the two ranges may overlap.
    let pieces: Vec<_> = (0..bytes / size).map(read).collect();
    match to {
        Some(to) => (0..).zip(pieces).for_each(|(index, piece)| {
            builder
                .store(piece, builder.offset(to, index * size))
                .with_alignment(alignment(to));
        }),
        None => access.replace_uses(join(&builder, &pieces, access.ty())),
    }
    access.erase();
}
