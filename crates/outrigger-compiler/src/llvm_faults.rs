//! The known miscompilations of the LLVM that we load, and how each is kept from kernels.
//!
//! Each has a file test, named after it, that shows the right code.

use std::sync::Once;

use outrigger_llvm::{Builder, Module, Opcode};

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
