//! Has long copies and fills call the device crate's, which move 16 bytes at a time where LLVM's loops move one.

use outrigger_llvm::{Builder, Module};

use super::{COPY, FILL, definitions, named};
use crate::ir::{bind, names};

/// Up to this many bytes, LLVM writes out the loads and stores.
const SHORT: u64 = 64;

pub fn widen(module: &Module) {
    let (copy, fill) = (named(module, COPY), named(module, FILL));
    let others = definitions(module).filter(|&function| function != copy && function != fill);
    for call in others.flat_map(|function| function.instructions()) {
        let helper = match names::intrinsic(call)
            .as_deref()
            .and_then(|name| name.split('.').next())
        {
            Some("memcpy" | "memmove") => copy,
            Some("memset") => fill,
            _ => continue,
        };
        if call
            .operand(2)
            .as_unsigned()
            .is_none_or(|length| length > SHORT)
        {
            bind::call(&Builder::before(call), helper, &call.arguments(), call.ty());
            call.erase();
        }
    }
}
