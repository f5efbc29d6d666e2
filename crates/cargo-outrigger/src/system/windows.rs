//! Windows.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::OnceLock;
use std::time::Duration;
use std::{env, io};

use windows_sys::Win32::Foundation::FILETIME;
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Diagnostics::Debug::{
    EXCEPTION_POINTERS, SetUnhandledExceptionFilter,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessTimes, TerminateProcess};

/// The bytes of arguments that a program takes at the least, with room for their quotes.
pub const ARGUMENT_BYTES: usize = 24 << 10;

/// A process cannot become another here, so this one waits, and leaves Ctrl-C to the other.
pub fn replace_process(command: &mut Command) -> io::Result<ExitCode> {
    unsafe extern "system" fn ignore(_event: u32) -> i32 {
        1
    }
    // SAFETY: the handler does nothing.
    unsafe { SetConsoleCtrlHandler(Some(ignore), 1) };
    // An `ExitCode` could not hold all 32 bits.
    std::process::exit(command.status()?.code().unwrap_or(1))
}

/// The status, or 1 if that is more than a byte.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    let code = status.code().and_then(|code| u8::try_from(code).ok());
    code.map_or(ExitCode::FAILURE, ExitCode::from)
}

/// Gives this executable another name. A symbolic link would need a privilege, and a hard one that is in use would
/// keep the tool from being updated.
pub fn alias(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    let copy = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?.into_temp_path();
    fs::copy(env::current_exe()?, &copy)?;
    Ok(copy.persist_noclobber(path)?)
}

/// Opens a file for reading, if possible without changing when it was last read.
pub fn open_unnoticed(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// That of all of this process's threads so far.
pub fn processor_time() -> Duration {
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the call only writes those four.
    unsafe {
        GetProcessTimes(
            GetCurrentProcess(),
            &mut start,
            &mut end,
            &mut kernel,
            &mut user,
        )
    };
    let ticks =
        |time: FILETIME| u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
    Duration::from_nanos(100 * (ticks(kernel) + ticks(user)))
}

/// Has a crash described to `report`, on the thread that has crashed.
pub fn on_crash(report: fn(&str) -> !) {
    static REPORT: OnceLock<fn(&str) -> !> = OnceLock::new();
    unsafe extern "system" fn on_exception(exception: *const EXCEPTION_POINTERS) -> i32 {
        // SAFETY: Windows passes the record of the exception.
        let code = unsafe { (*(*exception).ExceptionRecord).ExceptionCode };
        REPORT.wait()(&format!("exception {code:#x}"))
    }
    REPORT.get_or_init(|| report);
    // SAFETY: the filter has the signature that it takes.
    unsafe { SetUnhandledExceptionFilter(Some(on_exception)) };
}

/// Unlike `exit`, it runs no library's destructors under the other threads.
pub fn end_at_once(status: i32) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { TerminateProcess(GetCurrentProcess(), status as u32) };
    std::process::abort()
}
