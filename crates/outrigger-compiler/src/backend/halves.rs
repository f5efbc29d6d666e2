//! Gives the [conversions of 16-bit floats](crate::passes::halves) a target's instructions, or else inlines them.
//!
//! NVIDIA's instructions make one NaN of all, and LLVM may drop a pair of conversions. So a NaN is made by hand wherever its
//! bits could be told from those that arithmetic gives. LLVM then finds the arithmetic that can stay in 16 bits.

use outrigger_llvm::{Builder, Module, Opcode, Predicate, Value};

use crate::analysis::nans::{any_nan_will_do, is_arithmetic};
use crate::ir::edit;
use crate::ir::names::{NARROW_HALF, WIDEN_HALF};
use crate::report::Error;

/// How many more bits the fraction of an `f32` has.
const MORE_BITS: u64 = 13;

pub fn use_instructions(module: &Module) {
    for (name, convert) in [(NARROW_HALF, narrow as Conversion), (WIDEN_HALF, widen)] {
        if let Some(function) = module.global(name) {
            for call in function.calls() {
                call.replace(convert(module, &Builder::before(call), call));
            }
            function.erase();
        }
    }
}

pub fn use_software(module: &Module) -> Result<(), Error> {
    let [Some(widen), Some(narrow)] = [WIDEN_HALF, NARROW_HALF].map(|name| module.global(name))
    else {
        return Ok(());
    };
    [widen, narrow].into_iter().for_each(edit::mark_inline);
    edit::inline_marked(module)
}

type Conversion = for<'c> fn(&Module<'c>, &Builder<'c>, Value<'c>) -> Value<'c>;

fn widen<'c>(module: &Module<'c>, builder: &Builder<'c>, call: Value<'c>) -> Value<'c> {
    let (types, bits) = (module.context(), call.operand(0));
    let half = builder.cast(Opcode::BitCast, bits, types.f16());
    let float = builder.cast(Opcode::FpExt, half, call.ty());
    if any_nan_will_do(call) {
        return float;
    }
    let with = |opcode, value: Value<'c>, number| {
        builder.binary(opcode, value, value.ty().constant(number))
    };
    let signed = builder.resize_signed(bits, types.integer(32));
    let nan = with(
        Opcode::Or,
        with(Opcode::Shl, signed, MORE_BITS),
        0x7fc0_0000,
    );
    let size = with(Opcode::And, signed, 0x7fff);
    builder.select(
        builder.compare(Predicate::Ugt, size, size.ty().constant(0x7c00)),
        builder.cast(Opcode::BitCast, nan, call.ty()),
        float,
    )
}

fn narrow<'c>(module: &Module<'c>, builder: &Builder<'c>, call: Value<'c>) -> Value<'c> {
    let (types, float) = (module.context(), call.operand(0));
    let half = builder.cast(Opcode::FpTrunc, float, types.f16());
    let rounded = builder.cast(Opcode::BitCast, half, call.ty());
    if is_arithmetic(float) {
        return rounded;
    }
    let bits = builder.cast(Opcode::BitCast, float, types.integer(32));
    let with = |opcode, value, number| builder.binary(opcode, value, bits.ty().constant(number));
    let sign = with(Opcode::And, with(Opcode::LShr, bits, 16), 0x8000);
    let payload = with(Opcode::And, with(Opcode::LShr, bits, MORE_BITS), 0x1ff);
    let nan = builder.binary(Opcode::Or, sign, with(Opcode::Or, payload, 0x7e00));
    builder.select(
        builder.compare(Predicate::Unordered, float, float),
        builder.resize(nan, call.ty()),
        rounded,
    )
}
