//! Works out a loop's key, by folding the function that gives it at run time.

use outrigger_llvm::{Module, Opcode};

use crate::ir::{edit, names};
use crate::report::Error;

/// Gives the key, and removes its function.
pub fn take(module: &Module) -> Result<u64, Error> {
    // Optimised code with debug assertions has `std`'s checks of pointers on the way to its one return.
    let constant = |module: &Module| {
        let mut returns = module.global(names::KEY)?.instructions();
        returns.retain(|instruction| instruction.is(Opcode::Return));
        match returns[..] {
            [only] => only.operand(0).as_unsigned(),
            _ => None,
        }
    };
    let key = match constant(module) {
        Some(key) => key,
        None => {
            let alone = module.clone();
            super::item(&alone).erase();
            // It would keep every function that a captured pointer can be.
            if let Some(callees) = alone.global(names::CALLEES) {
                callees.erase();
            }
            super::intrinsics::resolve(&alone);
            alone.run_passes("globaldce", None)?;
            edit::simplify(&alone)?;
            constant(&alone).ok_or_else(|| Error::internal("the loop's key is no constant"))?
        }
    };
    module
        .global(names::KEY)
        .into_iter()
        .for_each(|function| function.erase());
    Ok(key)
}
