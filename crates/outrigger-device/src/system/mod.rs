//! As much of glibc as Rust's `std` needs, for a whole program that runs as one thread of a GPU.
//!
//! The compiler binds each C function that the program declares to the entry of that name. It drops or adds arguments
//! and converts their sizes, so that an entry needs only the parameters that it uses.

pub mod aarch64;
pub mod calls;
mod environment;
mod files;
mod keys;
mod memory;
mod process;

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use self::calls::{errno, number};
use crate::bytes;

/// The version of all that a whole program's image and the loader agree on. That includes Linux's flags and structures,
/// which differ between processors.
pub const VERSION: u32 = if IS_AARCH64 {
    AARCH64_VERSION
} else {
    X86_64_VERSION
};
/// That of an image for x86-64.
pub const X86_64_VERSION: u32 = 1;
/// That of one for aarch64, which has ELF's number for that processor in its upper half.
pub const AARCH64_VERSION: u32 = 183 << 16 | X86_64_VERSION;
const IS_AARCH64: bool = cfg!(target_arch = "aarch64");
/// The variable that marks an image as a whole Rust program, and holds its [`VERSION`].
pub const VERSION_SYMBOL: &str = "__outrigger_version";

macro_rules! sources {
    ($($path:literal)*) => { &[$(($path, include_str!(concat!("../", $path)))),*] };
}

/// The path under `src` and the text of each of this crate's files.
pub const SOURCES: &[(&str, &str)] = sources!(
    "lib.rs" "bytes.rs" "floats/mod.rs" "floats/digits.rs" "gpu.rs" "heap.rs" "integers.rs" "math.rs"
    "precise.rs" "rpc.rs" "substitutes.rs" "trigonometry.rs" "x86.rs" "system/mod.rs" "system/aarch64.rs" "system/calls.rs"
    "system/environment.rs" "system/files.rs" "system/keys.rs" "system/memory.rs" "system/process.rs"
);

crate::substitutes! {
    /// The C library. `environ` is a variable.
    static OUTRIGGER_SYSTEM;
    {
        "outrigger.start" => process::start, "outrigger.give_up" => process::give_up, "outrigger.abort" => process::abort,
        "outrigger.syscall" => system_call, "outrigger.copy" => bytes::copy, "outrigger.fill" => bytes::fill,

        "malloc" => memory::malloc, "calloc" => memory::calloc, "realloc" => memory::realloc, "free" => memory::free,
        "posix_memalign" => memory::posix_memalign, "memcpy" => memory::memmove, "memmove" => memory::memmove,
        "memset" => memory::memset, "memchr" => memory::memchr, "memrchr" => memory::memrchr,
        "strlen" => memory::strlen, "strnlen" => memory::strnlen,

        "environ" => &raw const environment::ENVIRON, "getenv" => environment::getenv,
        "setenv" => environment::setenv, "unsetenv" => environment::unsetenv,

        "exit" => process::exit, "_exit" => process::exit_now, "abort" => process::abort, "atexit" => process::atexit,
        "__cxa_thread_atexit_impl" => process::at_thread_exit, "signal" => process::signal,
        "sysconf" => process::sysconf, "dlsym" => process::dlsym, "__xpg_strerror_r" => process::strerror_r,
        "__errno_location" => errno_location, "syscall" => syscall,

        "pthread_key_create" => keys::create, "pthread_getspecific" => keys::get, "pthread_setspecific" => keys::set,
        "pthread_key_delete" => succeed,

        "opendir" => files::opendir, "fdopendir" => files::fdopendir, "readdir64" => files::readdir,
        "readdir" => files::readdir, "closedir" => files::closedir, "dirfd" => files::dirfd, "readv" => files::readv,
        "writev" => files::writev, "getcwd" => files::getcwd, "realpath" => files::realpath, "isatty" => files::isatty,
        "futimens" => files::futimens,
    }
    {
        "read" => call::<0>, "write" => call::<1>, "open" => call::<2>, "open64" => call::<2>, "close" => call::<3>,
        "stat" => call::<4>, "stat64" => call::<4>, "fstat" => call::<5>, "fstat64" => call::<5>, "lstat" => call::<6>,
        "lstat64" => call::<6>, "poll" => call::<7>, "lseek" => call::<8>, "lseek64" => call::<8>,
        "ioctl" => call::<16>, "pread64" => call::<17>, "pwrite64" => call::<18>, "access" => call::<21>,
        "sched_yield" => call::<24>, "dup" => call::<32>, "dup2" => call::<33>, "nanosleep" => call::<35>,
        "getpid" => call::<39>, "uname" => call::<63>, "fcntl" => call::<72>, "flock" => call::<73>,
        "fsync" => call::<74>, "fdatasync" => call::<75>, "ftruncate64" => call::<77>, "chdir" => call::<80>,
        "rename" => call::<82>, "mkdir" => call::<83>, "rmdir" => call::<84>, "unlink" => call::<87>,
        "symlink" => call::<88>, "readlink" => call::<89>, "chmod" => call::<90>, "fchmod" => call::<91>,
        "chown" => call::<92>, "fchown" => call::<93>, "lchown" => call::<94>, "umask" => call::<95>,
        "gettimeofday" => call::<96>, "getuid" => call::<102>, "getgid" => call::<104>, "geteuid" => call::<107>,
        "getegid" => call::<108>, "getppid" => call::<110>, "gettid" => call::<186>, "clock_gettime" => call::<228>,
        "clock_getres" => call::<229>, "clock_nanosleep" => sleep, "openat" => call::<257>, "openat64" => call::<257>,
        "fstatat64" => call::<262>, "unlinkat" => call::<263>, "linkat" => call::<265>, "utimensat" => call::<280>,
        "getrandom" => call::<318>, "statx" => call::<332>,
    }
    {
        // Each attempt at a thread, a socket or a process fails at one of these, so the calls after it are never made.
        "pthread_create" => refuse, "pthread_getattr_np" => refuse, "posix_spawnp" => refuse, "getpwuid_r" => refuse,
        "socket" => fail, "socketpair" => fail, "fork" => fail, "execvp" => fail, "pipe" => fail, "pipe2" => fail,
        "kill" => fail, "mkfifo" => fail, "chroot" => fail, "gethostname" => fail, "getaddrinfo" => fail_lookup,
        "mmap" => fail, "mmap64" => fail, "sigaction" => fail, "sigaltstack" => fail, "sched_getaffinity" => fail,
        "preadv" => fail, "pwritev" => fail, "sendfile64" => fail, "splice" => fail, "copy_file_range" => fail,

        "pthread_attr_init" => succeed, "pthread_attr_setstacksize" => succeed, "pthread_attr_destroy" => succeed,
        "pthread_self" => succeed, "pthread_setname_np" => succeed, "getauxval" => succeed, "sigemptyset" => succeed,
        "sigaddset" => succeed, "posix_spawnattr_init" => succeed, "posix_spawnattr_destroy" => succeed,
        "posix_spawnattr_setflags" => succeed, "posix_spawnattr_setpgroup" => succeed,
        "posix_spawnattr_setsigdefault" => succeed, "posix_spawn_file_actions_init" => succeed,
        "posix_spawn_file_actions_adddup2" => succeed, "posix_spawn_file_actions_destroy" => succeed,
        "gnu_get_libc_version" => version, "__res_init" => succeed, "dl_iterate_phdr" => succeed,
        "_Unwind_Backtrace" => succeed,
    }
}

static ERRNO: AtomicI32 = AtomicI32::new(0);

fn errno_location() -> *mut i32 {
    ERRNO.as_ptr()
}

/// Turns a system call's result into a C function's.
fn check(result: isize) -> isize {
    if (-4095..0).contains(&result) {
        ERRNO.store(-result as i32, Relaxed);
        return -1;
    }
    result
}

/// The `syscall` instruction.
unsafe fn system_call(
    number: usize,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> isize {
    let Some(number) = (if IS_AARCH64 {
        aarch64::sent(number)
    } else {
        Some(number)
    }) else {
        return -errno::ENOSYS;
    };
    // SAFETY: the program vouches for its arguments, as it does to Linux.
    unsafe {
        match number {
            number::FUTEX => process::futex(a as *const u32, b, c as u32, d),
            _ => calls::forward(number, [a, b, c, d, e, f]),
        }
    }
}

unsafe fn syscall(
    number: usize,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> isize {
    // SAFETY: as for the instruction.
    check(unsafe { system_call(number, a, b, c, d, e, f) })
}

/// A function that is the system call of that number.
unsafe fn call<const NUMBER: usize>(a: usize, b: usize, c: usize, d: usize, e: usize) -> isize {
    // SAFETY: as for the instruction.
    check(unsafe { calls::forward(NUMBER, [a, b, c, d, e, 0]) })
}

/// `clock_nanosleep`, which gives its error.
unsafe fn sleep(clock: usize, flags: usize, time: usize, left: usize) -> isize {
    // SAFETY: as for the instruction.
    -unsafe { calls::forward(number::CLOCK_NANOSLEEP, [clock, flags, time, left, 0, 0]) }
}

/// "Unsupported", from a function that sets `errno`.
fn fail() -> isize {
    check(-errno::ENOSYS)
}

/// "Unsupported", from a function that gives its error.
fn refuse() -> isize {
    errno::ENOSYS
}

fn fail_lookup() -> isize {
    const EAI_SYSTEM: isize = -11;
    fail();
    EAI_SYSTEM
}

/// For what only prepares a call that fails, or looks through a list that is empty here.
fn succeed() -> isize {
    0
}

fn version() -> *const std::ffi::c_char {
    c"2.36".as_ptr()
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    #[test]
    fn the_sources_are_complete() {
        fn count(folder: &Path) -> usize {
            let entries = folder
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().path());
            entries
                .map(|path| if path.is_dir() { count(&path) } else { 1 })
                .sum()
        }
        assert_eq!(
            super::SOURCES.len(),
            count(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"))
        );
    }
}
