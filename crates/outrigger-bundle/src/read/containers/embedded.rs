//! LLVM IR that no container has labelled: either device code, or host code with containers in its constants.

use crate::error::Result;
use crate::read::format::Format;
use crate::read::images::llvm::Module;
use crate::read::walk::{Label, Role, Span, Walker};

pub(in crate::read) fn visit_llvm(walker: &mut Walker, span: &Span, format: Format, label: &Label) {
    let module: Result<Module> = match format {
        Format::Bitcode => Module::parse(span.data),
        _ => Module::parse_text(span.data),
    };
    match module {
        Ok(module) if !module.is_for_device() => {
            walker.host(
                span,
                crate::read::images::kind(format),
                module.machine().map(str::to_owned),
            );
            for (offset, bytes) in module.containers {
                walker.open(
                    span.from(offset).piece.decoded(bytes),
                    &Label::of(Role::Device),
                );
            }
        }
        Ok(module) => walker.image(span, format, Ok(module.contents(format)), label),
        // Its target is not known, so it is neither the host nor an image.
        Err(error) => walker.report(span, error),
    }
}
