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
