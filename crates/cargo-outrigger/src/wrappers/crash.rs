//! Reports a crash inside LLVM as a fault of ours, with the kernel that the thread was compiling.

use std::ffi::c_int;
use std::path::Path;

use outrigger_compiler::Error;

use super::diagnostic::{self, Diagnostic};

pub fn report_as_internal_error() {
    outrigger_llvm::on_fatal_error(report);
    for signal in [
        libc::SIGSEGV,
        libc::SIGBUS,
        libc::SIGILL,
        libc::SIGFPE,
        libc::SIGABRT,
    ] {
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that it takes.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as *const () as usize;
            action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

extern "C" fn on_signal(signal: c_int) {
    const SECONDS: u32 = 10;
    // The report allocates, which can block if the crash was in the allocator. The alarm then ends the process.
    // SAFETY: `alarm` has no preconditions.
    unsafe { libc::alarm(SECONDS) };
    report(&format!("LLVM crashed with signal {signal}"))
}

fn report(reason: &str) -> ! {
    diagnostic::send(
        &[Diagnostic::plain(Error::internal(reason).to_string())],
        Path::new(""),
    );
    // SAFETY: it has no preconditions. Unlike `exit`, it runs no destructor of LLVM's under the other threads.
    unsafe { libc::_exit(1) }
}
