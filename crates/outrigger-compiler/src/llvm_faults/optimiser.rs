//! Guards against InstCombine, which runs in every pipeline.

use outrigger_llvm::{Builder, Module, Opcode, Value};

use super::constants::has_zero;
use crate::ir::names;
use crate::report::Error;

/// Must come between any pass that makes masked loads and the next InstCombine.
///
/// That moves such a load to the `select` that is its only user, past any store (215453). No option stops it, but a
/// `freeze` between the two does.
pub fn pin_masked_loads(module: &Module) {
    for load in module.instructions() {
        if names::intrinsic(load).is_some_and(|name| name.starts_with("masked.load."))
            && let users = load.users()
            && !users.iter().all(|user| user.is(Opcode::Freeze))
        {
            let pinned = Builder::after(load).freeze(load);
            users
                .into_iter()
                .for_each(|user| user.replace_operand(load, pinned));
        }
    }
}

/// Must come between any pass that compares or subtracts vectors of pointers and the next InstCombine.
///
/// That rewrites the addresses on the way to them as offsets from a common base, and so makes a vector of a scalar one, for
/// all its other users too. It does not look through a `freeze`.
pub fn pin_pointer_vectors(module: &Module) {
    let measures = |one: &Value| one.is(Opcode::ICmp) || one.is(Opcode::PtrToInt);
    for user in module.instructions().into_iter().filter(measures) {
        for (index, pointers) in user.operands().into_iter().enumerate() {
            if pointers.is(Opcode::GetElementPtr) && !pointers.ty().is_pointer() {
                user.set_operand(index, Builder::before(user).freeze(pointers));
            }
        }
    }
}

/// Must surround the first optimisation of rustc's code, which turns its branches into selects.
///
/// InstCombine makes `if x < 0.0 { 0.0 } else { x as f64 }` test `x <= 0.0`, and so loses -0.0 (157254). It is kept from
/// seeing the conversions until the selects are there. Each conversion then moves behind its select, where it is safe.
pub fn keeping_negative_zeros(
    module: &Module,
    optimise: impl FnOnce() -> Result<(), Error>,
) -> Result<(), Error> {
    const FENCE: &str = "llvm.arithmetic.fence";
    for conversion in module.instructions() {
        if inverse(conversion).is_some() {
            let (users, fence) = (
                conversion.users(),
                module.intrinsic(FENCE, &[conversion.ty()]),
            );
            let fenced = Builder::after(conversion).call(fence, &[conversion]);
            users
                .into_iter()
                .for_each(|user| user.replace_operand(conversion, fenced));
        }
    }
    optimise()?;
    for fence in module.functions() {
        if fence.name().starts_with(FENCE) {
            for call in fence.calls() {
                call.replace(call.operand(0));
            }
            fence.erase();
        }
    }
    module.instructions().into_iter().for_each(convert_last);
    Ok(())
}

/// What undoes a conversion between floats.
fn inverse(conversion: Value) -> Option<Opcode> {
    match conversion.opcode()? {
        Opcode::FpExt => Some(Opcode::FpTrunc),
        Opcode::FpTrunc => Some(Opcode::FpExt),
        _ => None,
    }
}

fn convert_last(select: Value) {
    if !select.is(Opcode::Select) || !select.operand(0).is(Opcode::FCmp) {
        return;
    }
    let mut arms = [select.operand(1), select.operand(2)];
    for (converted, other) in [(0, 1), (1, 0)] {
        let (conversion, zero) = (arms[converted], arms[other]);
        let builder = Builder::before(select);
        if let Some(back) = inverse(conversion)
            && let Some(forth) = conversion.opcode()
            && has_zero(zero)
            && let narrow = builder.cast(back, zero, conversion.operand(0).ty())
            // Another lane may hold a number that the other type lacks.
            && builder.cast(forth, narrow, select.ty()) == zero
        {
            arms[converted] = conversion.operand(0);
            arms[other] = narrow;
            let chosen = builder.select(select.operand(0), arms[0], arms[1]);
            return select.replace(builder.cast(forth, chosen, select.ty()));
        }
    }
}

#[cfg(test)]
mod tests {
    use outrigger_llvm::Context;

    use super::*;
    use crate::ir::edit;

    #[test]
    fn an_address_on_the_way_to_a_vector_stays_a_scalar() {
        crate::llvm_faults::testing::load_llvm();
        let context = Context::new();
        let module = context.read_text(
            "define <2 x i1> @ends(ptr %table, i64 %row, i64 %round, i64 %length, ptr %seen) {
               %start = getelementptr i64, ptr %table, i64 %row
               %place = getelementptr i64, ptr %start, i64 %round
               store ptr %place, ptr %seen
               %next = getelementptr i8, ptr %place, i64 8
               %end = getelementptr i64, ptr %start, i64 %length
               %nexts = getelementptr i8, ptr %next, <2 x i64> <i64 0, i64 8>
               %ends = getelementptr i8, ptr %end, <2 x i64> <i64 0, i64 8>
               %done = icmp eq <2 x ptr> %nexts, %ends
               ret <2 x i1> %done
             }",
        );
        let module = module.unwrap();
        pin_pointer_vectors(&module);
        edit::simplify(&module).unwrap();
        let text = module.to_string();
        assert!(text.contains("store ptr"), "{text}");
    }

    #[test]
    fn a_converted_negative_zero_is_not_below_zero() {
        crate::llvm_faults::testing::load_llvm();
        let context = Context::new();
        let module = context.read_text(
            "define internal double @widen(float %x) {
               %wide = fpext float %x to double
               ret double %wide
             }
             define double @floor(float %x) noinline {
             start:
               %below = fcmp olt float %x, 0.0
               br i1 %below, label %end, label %keep
             keep:
               %wide = call double @widen(float %x)
               br label %end
             end:
               %result = phi double [0.0, %start], [%wide, %keep]
               ret double %result
             }
             define double @user() {
               %result = call double @floor(float -0.0)
               ret double %result
             }",
        );
        let module = module.unwrap();
        keeping_negative_zeros(&module, || edit::simplify(&module)).unwrap();
        edit::simplify(&module).unwrap();
        edit::mark_inline(module.global("floor").unwrap());
        edit::inline_marked(&module).unwrap();
        let text = module.to_string();
        assert!(text.contains("ret double -0.0"), "{text}");
    }
}
