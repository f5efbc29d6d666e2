//! Gives a kernel with matrix products its two images: one without tensor cores, and one with.

use outrigger_llvm::Module;

use crate::ir::edit;
use crate::ir::markers::Marker;
use crate::report::Error;

/// The oldest architecture that multiplies all the factors and copies in the background, and its oldest PTX.
pub const ARCH: &str = "sm_80";
pub const PTX_VERSION: &str = "+ptx70";

pub fn are_wanted(module: &Module) -> bool {
    !Marker::HasTensorCores.calls(module).is_empty()
}

/// Keeps the form of the products that an architecture can run.
pub fn choose_form(module: &Module, arch: &str) -> Result<(), Error> {
    if !are_wanted(module) {
        return Ok(());
    }
    for call in Marker::HasTensorCores.calls(module) {
        call.replace(call.ty().constant((arch == ARCH).into()));
    }
    if arch == ARCH {
        module.link(
            module
                .context()
                .read_text(include_str!("tensor_cores.ll"))?,
        )?;
        let mut defined = module.functions();
        defined.retain(|one| !one.is_declaration() && Marker::named(&one.name()).is_some());
        defined.into_iter().for_each(edit::mark_inline);
    }
    edit::inline_marked(module)
}
