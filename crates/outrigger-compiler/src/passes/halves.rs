//! Makes the host's conversions between 16-bit and 32-bit floats into calls of two functions, which every device can run.
//!
//! They stay apart, so that LLVM makes no arithmetic on `half` of them and loses no NaN's bits. A back end that has such
//! instructions [puts those in their place](crate::backend::halves).

use outrigger_llvm::{Builder, Module, Opcode, TypeKind, Value};

use crate::ir::names::{self, NARROW_HALF, WIDEN_HALF};
use crate::report::Error;

pub fn replace_conversions(module: &Module) -> Result<(), Error> {
    let converts = |&one: &Value| widens(one) || narrows(one);
    let mut holders = module.functions();
    holders.retain(|function| function.instructions().iter().any(converts));
    if holders.is_empty() {
        return Ok(());
    }
    let types = module.context();
    module.link(types.read_text(include_str!("halves.ll"))?)?;
    let [widen, narrow] =
        [WIDEN_HALF, NARROW_HALF].map(|name| module.global(name).expect("it is linked"));
    for &holder in &holders {
        // Unoptimised code hides a shuffle behind a local.
        module.run_passes_on(holder, "sroa")?;
    }
    let instructions = holders.into_iter().flat_map(Value::instructions);
    for conversion in Vec::from_iter(instructions.filter(converts)) {
        let builder = Builder::before(conversion);
        let start = conversion.block().function().start_location();
        builder.set_location(conversion.location().or(start));
        let source = match widens(conversion) {
            true => as_integers(module, &builder, conversion.operand(0)),
            false => conversion.operand(0),
        };
        let convert = |value| match conversion.is(Opcode::FpExt) {
            true => {
                let float = builder.call(widen, &[value]);
                builder.cast(Opcode::FpExt, float, conversion.ty().item())
            }
            false => builder.cast(
                Opcode::BitCast,
                builder.call(narrow, &[value]),
                conversion.ty().item(),
            ),
        };
        conversion.replace(match source.ty().kind() {
            TypeKind::Vector(lanes) => (0..lanes).fold(conversion.ty().zero(), |all, lane| {
                let lane = types.integer(32).constant(lane.into());
                builder.with_lane(all, lane, convert(builder.lane(source, lane)))
            }),
            _ => convert(source),
        });
    }
    Ok(())
}

/// LLVM then loads them as integers too, which the portable devices need.
fn as_integers<'c>(module: &Module<'c>, builder: &Builder<'c>, halves: Value<'c>) -> Value<'c> {
    if halves.is(Opcode::ShuffleVector) {
        let [first, second] = [0, 1].map(|side| as_integers(module, builder, halves.operand(side)));
        let lanes = halves
            .shuffle_mask()
            .into_iter()
            .map(|lane| lane.unwrap_or(0));
        return builder.shuffle(first, second, &Vec::from_iter(lanes));
    }
    let bits = module.context().integer(16);
    let ty = match halves.ty().kind() {
        TypeKind::Vector(lanes) => bits.vector(lanes),
        _ => bits,
    };
    builder.cast(Opcode::BitCast, halves, ty)
}

/// LLVM has no intrinsic for `vcvtph2ps`.
fn widens(instruction: Value) -> bool {
    instruction.is(Opcode::FpExt)
        && instruction.operand(0).ty().item().kind() == TypeKind::Float(16)
}

/// Whether it rounds an `f32` to the nearest. A `vcvtps2ph` may do so by its own mode or by that of the processor.
fn narrows(instruction: Value) -> bool {
    if instruction.is(Opcode::FpTrunc) {
        let widths = [instruction.operand(0), instruction].map(|one| one.ty().item().kind());
        return widths == [TypeKind::Float(32), TypeKind::Float(16)];
    }
    let is_it = |name: String| ["x86.vcvtps2ph.128", "x86.vcvtps2ph.256"].contains(&name.as_str());
    let is_nearest = |mode: u64| mode & 3 == 0 || mode & 4 != 0;
    names::intrinsic(instruction).is_some_and(is_it)
        && instruction.operand(1).as_unsigned().is_some_and(is_nearest)
}
