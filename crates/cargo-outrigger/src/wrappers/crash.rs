//! Reports a crash inside LLVM as a fault of ours, with the kernel that the thread was compiling.

use std::path::Path;

use outrigger_compiler::Error;

use super::diagnostic::{self, Diagnostic};
use crate::system;

pub fn report_as_internal_error() {
    outrigger_llvm::on_fatal_error(report);
    system::on_crash(|how| report(&format!("LLVM crashed with {how}")));
}

fn report(reason: &str) -> ! {
    diagnostic::send(
        &[Diagnostic::plain(Error::internal(reason).to_string())],
        Path::new(""),
    );
    system::end_at_once(1)
}
