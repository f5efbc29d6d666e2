//! Lets a panic run destructors and be caught, as on the host. With one thread, a static can hold the exception.

use outrigger_llvm::Module;

use super::{add_static, definitions};
use crate::ir::{bind, edit, names};
use crate::passes::landing_pads::{self, InFlight};

/// What `std` calls to start unwinding.
const RAISE: &str = "_Unwind_RaiseException";

/// Whether a declaration is for this pass to remove.
pub fn is_lowered(name: &str) -> bool {
    [RAISE, names::PERSONALITY].contains(&name)
}

pub fn lower(module: &Module) {
    let ty = module.context().pointer();
    let address = add_static(module, "exception", ty.zero());
    if let Some(raise) = module.global(RAISE) {
        bind::define(raise, |builder| {
            builder.store(raise.parameters()[0], address);
            builder.branch(landing_pads::add_exit(raise));
        });
    }
    for function in definitions(module) {
        let exit = landing_pads::add_exit(function);
        landing_pads::lower(function, InFlight { address, ty }, exit, |call| {
            edit::may_unwind(call) && edit::may_unwind(function)
        });
    }
    definitions(module).for_each(landing_pads::finish);
}
