//! Linux and macOS.

use std::ffi::c_int;
use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, io};

/// The bytes of arguments that a program takes at the least.
pub const ARGUMENT_BYTES: usize = 128 << 10;

pub fn replace_process(command: &mut Command) -> io::Result<ExitCode> {
    Err(command.exec())
}

/// What a shell would report.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    code.map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8))
}

/// Gives this executable another name.
pub fn alias(path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(env::current_exe()?, path)
}

/// Opens a file for reading, if possible without changing when it was last read.
pub fn open_unnoticed(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(target_os = "linux")]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOATIME);
    options.read(true).open(path).or_else(|_| File::open(path))
}

/// That of all of this process's threads so far.
pub fn processor_time() -> Duration {
    let mut busy = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: the call only writes `busy`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut busy) };
    Duration::new(busy.tv_sec as u64, busy.tv_nsec as u32)
}

/// Has a crash described to `report`, on the thread that has crashed.
pub fn on_crash(report: fn(&str) -> !) {
    static REPORT: OnceLock<fn(&str) -> !> = OnceLock::new();
    extern "C" fn on_signal(signal: c_int) {
        const SECONDS: u32 = 10;
        // The report allocates, which can block if the crash was in the allocator. The alarm then ends the process.
        // SAFETY: `alarm` has no preconditions.
        unsafe { libc::alarm(SECONDS) };
        REPORT.wait()(&format!("signal {signal}"))
    }
    REPORT.get_or_init(|| report);
    for signal in [
        libc::SIGSEGV,
        libc::SIGBUS,
        libc::SIGILL,
        libc::SIGFPE,
        libc::SIGABRT,
        libc::SIGTRAP,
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

/// Unlike `exit`, it runs no library's destructors under the other threads.
pub fn end_at_once(status: i32) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(status) }
}
