//! The known miscompilations of the LLVM that we load, and how each is kept from kernels.
//!
//! Each has a file test, named after it, that shows the right code.

use std::sync::Once;

use outrigger_llvm::{Builder, FastMath, Module, Opcode, Predicate};

use crate::analysis::constant::float_constant;
use crate::names;

/// Each switches one faulty transformation off.
const OPTIONS: &[&str] = &[
    // It takes `sext(x + 1)` for `sext(x) + 1`, in the code generators for NVIDIA and AMD (llvm-project 204278).
    "-opt-disable=slsr",
];

/// Sets LLVM's options for this process. It must come before any thread runs a pass.
pub fn switch_off() {
    static DONE: Once = Once::new();
    DONE.call_once(|| outrigger_llvm::set_options(OPTIONS));
}

/// Must come between any pass that makes masked loads and the next InstCombine.
///
/// That moves such a load to the `select` that is its only user, past any store (llvm-project 215453). No option stops
/// it, but a `freeze` between the two does.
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

/// Must come right before a GPU's code generator.
///
/// That turns `if x < 0.0 { x } else { 0.0 }` into the GPU's `min`, which gives -0 for -0. It leaves a choice
/// between integers alone.
pub fn pin_signed_zeros(module: &Module) {
    let is_zero = |value| float_constant(module, value) == Some(0.0);
    for select in module.instructions() {
        if select.is(Opcode::Select)
            && let [test, then, otherwise] = select.operands()[..]
            && test.is(Opcode::FCmp)
            && [then, otherwise].into_iter().any(is_zero)
            && [then, otherwise]
                .iter()
                .any(|arm| !is_zero(*arm) && test.operands().contains(arm))
            && !select
                .fast_math()
                .is_some_and(|flags| flags.allows(FastMath::NO_SIGNED_ZEROS))
        {
            // A GPU's `max` puts -0 below 0, and so is right for this common form.
            let is_ramp = test.predicate() == Some(Predicate::Ogt)
                && test.operand(0) == then
                && otherwise == select.ty().zero();
            if !is_ramp {
                let (builder, ty) = (Builder::before(select), select.ty());
                let bits = module.context().integer(8 * module.size_of(ty) as u32);
                let [then, otherwise] =
                    [then, otherwise].map(|arm| builder.cast(Opcode::BitCast, arm, bits));
                select.replace(builder.cast(
                    Opcode::BitCast,
                    builder.select(test, then, otherwise),
                    ty,
                ));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use outrigger_llvm::{Context, Machine, Output};

    use crate::backend::cuda;

    #[test]
    fn an_index_that_wraps_is_extended_anew() {
        crate::testing::load_llvm();
        let context = Context::new();
        let module = context.read_text(
            "define void @f(ptr %p, i32 %x) {
               %i = sext i32 %x to i64
               %a = getelementptr float, ptr %p, i64 %i
               store float 1.0, ptr %a
               %y = add i32 %x, 1
               %j = sext i32 %y to i64
               %b = getelementptr float, ptr %p, i64 %j
               store float 2.0, ptr %b
               ret void
             }",
        );
        let module = module.unwrap();
        let machine = Machine::new(cuda::TRIPLE, cuda::ARCH, cuda::PTX_VERSION).unwrap();
        machine.adopt(&module);
        let ptx = String::from_utf8(machine.emit(module, Output::Assembly).unwrap()).unwrap();
        assert!(ptx.contains("add.s32"), "{ptx}");
    }
}
