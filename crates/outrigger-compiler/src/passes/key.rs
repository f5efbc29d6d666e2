//! Works out a loop's key, by folding the function that gives it at run time.

use outrigger_llvm::{Module, Opcode};

use crate::{Error, edit, names};

/// Gives the key, and removes its function.
pub fn take(module: &Module) -> Result<u64, Error> {
    let constant = |module: &Module| {
        let last = *module.global(names::KEY)?.instructions().last()?;
        (last.is(Opcode::Return) && last.block().predecessors().is_empty())
            .then(|| last.operand(0).as_unsigned())?
    };
    let key = match constant(module) {
        Some(key) => key,
        None => {
            let alone = module.clone();
            super::item(&alone).erase();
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
