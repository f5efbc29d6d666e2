//! Lets LLVM contract, regroup and approximate a loop's floats. It may not assume that they are finite, since a NaN
//! would then be undefined behaviour in safe code.

use outrigger_llvm::{FastMath, Module};

use crate::ir::names;

pub fn allow(module: &Module) {
    for instruction in module
        .instructions()
        .into_iter()
        .filter(|instruction| instruction.fast_math().is_some())
    {
        // Math libraries round by adding a large number and taking it away again, which regrouping would undo.
        let frames = instruction
            .location()
            .map(|location| location.frames())
            .unwrap_or_default();
        let in_library = frames
            .iter()
            .any(|frame| names::is_from(&frame.symbol, &["libm", "outrigger_device"]));
        instruction.allow(if in_library {
            FastMath::CONTRACT
        } else {
            FastMath::SAFE
        });
    }
}
