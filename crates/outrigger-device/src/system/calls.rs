//! The Linux system calls that a whole program has the loader make, and what their arguments are.
//!
//! The device and the loader read the same table. The device copies what a pointer reaches through the staging area,
//! and sends its offset there, or 0 for null. The loader checks each offset, length and descriptor.

use std::ffi::CStr;
use std::ptr::with_exposed_provenance_mut;

use crate::rpc::{self, Slot, opcode};
use crate::{bytes, gpu};

/// The variable in which the loader stores the [`Region`](crate::Region) of host memory that arguments pass through.
pub const STAGING: &str = "__outrigger_staging";
/// The longest path, with its NUL.
pub const PATH_MAX: usize = 4096;

/// The calls that have a name here, and the loader's own. They travel by the numbers of x86-64 Linux.
#[allow(missing_docs)]
pub mod number {
    pub const READ: usize = 0;
    pub const WRITE: usize = 1;
    pub const OPEN: usize = 2;
    pub const CLOSE: usize = 3;
    pub const IOCTL: usize = 16;
    pub const GETCWD: usize = 79;
    pub const READLINK: usize = 89;
    pub const FUTEX: usize = 202;
    pub const GETDENTS: usize = 217;
    pub const CLOCK_NANOSLEEP: usize = 230;
    pub const UTIMENSAT: usize = 280;
    pub const GETRANDOM: usize = 318;

    /// `(error, text, room)`: the message for an `errno`, with a NUL. Gives its length.
    pub const DESCRIBE_ERROR: usize = 1 << 16;
    /// `(path, resolved, room)`, likewise.
    pub const RESOLVE_PATH: usize = DESCRIBE_ERROR + 1;
    /// `(ignored)`: whether a write to a closed pipe fails, or ends the process.
    pub const IGNORE_SIGPIPE: usize = DESCRIBE_ERROR + 2;
    /// `(text, length)`: ends the program, which has done what a GPU cannot.
    pub const GIVE_UP: usize = DESCRIBE_ERROR + 3;
}

/// The `errno`s in use.
#[allow(missing_docs)]
pub mod errno {
    pub const EAGAIN: isize = 11;
    pub const ENOMEM: isize = 12;
    pub const EINVAL: isize = 22;
    pub const ENAMETOOLONG: isize = 36;
    pub const ENOSYS: isize = 38;
    pub const ETIMEDOUT: isize = 110;
}

/// What an argument is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Argument {
    /// A number.
    Value,
    /// A file descriptor.
    File,
    /// A file descriptor, or `AT_FDCWD`.
    Folder,
    /// A C string.
    Path,
    /// A structure of this size that the call reads.
    In(u16),
    /// A structure of this size that the call fills.
    Out(u16),
    /// Bytes that the call reads. The next argument is their number.
    Source,
    /// Room whose size is the next argument. The result says how much of it was filled.
    Sink,
    /// An array of `struct pollfd`, whose length is the next argument.
    Polls,
}

/// What a call takes and gives.
#[derive(Clone, Copy)]
pub struct Signature {
    /// Its arguments.
    pub arguments: &'static [Argument],
    /// Whether its result is a new file descriptor.
    pub opens: bool,
}

/// The signature of a call that the loader makes. That of `ioctl` and `fcntl` depends on their second argument.
#[inline(never)]
pub fn signature(number: usize, second: usize) -> Option<Signature> {
    use Argument::*;
    use number::*;
    const STAT: Argument = Out(if super::IS_AARCH64 { 128 } else { 144 });
    let arguments: &[Argument] = match (number, second as u32) {
        (READ | GETDENTS, _) => &[File, Sink, Value],
        (WRITE, _) => &[File, Source, Value],
        (OPEN, _) => &[Path, Value, Value],
        // dup, fsync, fdatasync, fchdir
        (CLOSE | 32 | 74 | 75 | 81, _) => &[File],
        // stat, lstat
        (4 | 6, _) => &[Path, STAT],
        // fstat
        (5, _) => &[File, STAT],
        // poll
        (7, _) => &[Polls, Value, Value],
        // lseek, fchown; fcntl to duplicate a descriptor, or for its flags
        (8 | 93, _) | (72, 0..=4 | 1030) => &[File, Value, Value],
        // TCGETS, TIOCGWINSZ
        (IOCTL, 0x5401) => &[File, Value, Out(36)],
        (IOCTL, 0x5413) => &[File, Value, Out(8)],
        // pread64, pwrite64
        (17, _) => &[File, Sink, Value, Value],
        (18, _) => &[File, Source, Value, Value],
        // access, truncate, mkdir, chmod
        (21 | 76 | 83 | 90, _) => &[Path, Value],
        // dup2
        (33, _) => &[File, File],
        // nanosleep
        (35, _) => &[In(16), Out(16)],
        // sched_yield, getpid, getuid, getgid, geteuid, getegid, getppid, gettid
        (24 | 39 | 102 | 104 | 107 | 108 | 110 | 186, _) => &[],
        // uname
        (63, _) => &[Out(390)],
        // flock, ftruncate, fchmod
        (73 | 77 | 91, _) => &[File, Value],
        (GETCWD, _) => &[Sink, Value],
        // chdir, rmdir, unlink
        (80 | 84 | 87, _) => &[Path],
        // rename, link, symlink
        (82 | 86 | 88, _) => &[Path, Path],
        (READLINK | RESOLVE_PATH, _) => &[Path, Sink, Value],
        // chown, lchown
        (92 | 94, _) => &[Path, Value, Value],
        // umask
        (95 | IGNORE_SIGPIPE, _) => &[Value],
        // gettimeofday
        (96, _) => &[Out(16), Out(8)],
        // clock_gettime, clock_getres
        (228 | 229, _) => &[Value, Out(16)],
        (CLOCK_NANOSLEEP, _) => &[Value, Value, In(16), Out(16)],
        // openat
        (257, _) => &[Folder, Path, Value, Value],
        // mkdirat, unlinkat, fchmodat, faccessat
        (258 | 263 | 268 | 269, _) => &[Folder, Path, Value],
        // newfstatat
        (262, _) => &[Folder, Path, STAT, Value],
        // renameat, linkat, renameat2
        (264 | 265 | 316, _) => &[Folder, Path, Folder, Path, Value],
        // symlinkat
        (266, _) => &[Path, Folder, Path],
        // readlinkat
        (267, _) => &[Folder, Path, Sink, Value],
        (UTIMENSAT, _) => &[Folder, Path, In(32), Value],
        (GETRANDOM, _) => &[Sink, Value, Value],
        // statx
        (332, _) => &[Folder, Path, Value, Value, Out(256)],
        (DESCRIBE_ERROR, _) => &[Value, Sink, Value],
        (GIVE_UP, _) => &[Source, Value],
        _ => return None,
    };
    let opens = matches!(
        (number, second as u32),
        (OPEN | 32 | 257, _) | (72, 0 | 1030)
    );
    Some(Signature { arguments, opens })
}

/// Makes a system call, and gives its result or its negated `errno`. A long read or write is cut short.
///
/// # Safety
///
/// The arguments must be what the call needs.
#[inline(never)]
pub(super) unsafe fn forward(number: usize, given: [usize; 6]) -> isize {
    let Some(Signature { arguments, .. }) = signature(number, given[1]) else {
        return -errno::ENOSYS;
    };
    let (staging, at) = (gpu::staging(), with_exposed_provenance_mut::<u8>);
    let (mut sent, mut sizes, mut used) = (given, [0; 6], 16);
    let pointers = || {
        (0..5)
            .zip(arguments.iter().copied())
            .filter(|&(index, _)| given[index] != 0)
    };
    for (index, argument) in pointers() {
        // With the same alignment on both sides, the bytes move in wide words.
        let offset = used + given[index] % 16;
        let room = staging.size as usize - offset;
        let size = match argument {
            Argument::Value | Argument::File | Argument::Folder => continue,
            Argument::Path => {
                // SAFETY: the caller vouches for the string.
                match unsafe { CStr::from_ptr(at(given[index]).cast()) }.count_bytes() {
                    length @ ..PATH_MAX => length + 1,
                    _ => return -errno::ENAMETOOLONG,
                }
            }
            Argument::In(size) | Argument::Out(size) => size.into(),
            Argument::Source | Argument::Sink => {
                sent[index + 1] = given[index + 1].min(room);
                sent[index + 1]
            }
            Argument::Polls if given[index + 1] > room / 8 => return -errno::EINVAL,
            Argument::Polls => 8 * given[index + 1],
        };
        if !matches!(argument, Argument::Out(_) | Argument::Sink) {
            // SAFETY: the caller vouches for the bytes. The area holds any call's paths and structures.
            unsafe { bytes::copy(at(staging.start as usize + offset), at(given[index]), size) };
        }
        (sent[index], sizes[index], used) = (offset, size, (offset + size).next_multiple_of(16));
    }

    let mut result = 0;
    rpc::exchange(opcode::SYSTEM_CALL, |port| {
        let [a, b, c, d, e, f] = sent;
        let packet: Slot = [number, a, b, c, d, e, f, 0].map(|word| word as u64);
        // SAFETY: the client owns the slot after each wait.
        unsafe {
            port.wait().write(packet);
            port.hand_over();
            result = (*port.wait())[0] as isize;
        }
    });

    for (index, argument) in pointers().filter(|_| result >= 0) {
        let size = match argument {
            Argument::Out(_) | Argument::Polls => sizes[index],
            Argument::Sink => sizes[index].min(result as usize),
            _ => continue,
        };
        // SAFETY: the caller vouches for the room, and the loader has filled that much of the area.
        unsafe {
            bytes::copy(
                at(given[index]),
                at(staging.start as usize + sent[index]),
                size,
            )
        };
    }
    result
}
