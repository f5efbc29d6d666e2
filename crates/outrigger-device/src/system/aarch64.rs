//! The numbers of Linux's system calls on aarch64. Between a program and the loader, calls go by those of x86-64.

/// Each call's number on x86-64, and on aarch64.
#[rustfmt::skip]
const NUMBERS: [(u16, u16); 48] = [
    // read, write, close, fstat, lseek, ioctl, pread64, pwrite64, sched_yield, dup, nanosleep, getpid
    (0, 63), (1, 64), (3, 57), (5, 80), (8, 62), (16, 29), (17, 67), (18, 68), (24, 124), (32, 23), (35, 101), (39, 172),
    // uname, fcntl, flock, fsync, fdatasync, truncate, ftruncate, getcwd, chdir, fchdir, fchmod, fchown
    (63, 160), (72, 25), (73, 32), (74, 82), (75, 83), (76, 45), (77, 46), (79, 17), (80, 49), (81, 50), (91, 52), (93, 55),
    // umask, gettimeofday, getuid, getgid, geteuid, getegid, getppid, gettid, futex, getdents64, clock_gettime, clock_getres
    (95, 166), (96, 169), (102, 174), (104, 176), (107, 175), (108, 177), (110, 173), (186, 178), (202, 98), (217, 61), (228, 113), (229, 114),
    // clock_nanosleep, openat, mkdirat, newfstatat, unlinkat, renameat, linkat, symlinkat, readlinkat, fchmodat, faccessat, utimensat
    (230, 115), (257, 56), (258, 34), (262, 79), (263, 35), (264, 38), (265, 37), (266, 36), (267, 78), (268, 53), (269, 48), (280, 88),
];
/// renameat2, getrandom, statx
const NEWER: [(u16, u16); 3] = [(316, 276), (318, 278), (332, 291)];

/// The number on aarch64 of a call that the loader has been sent.
pub fn native(sent: usize) -> Option<usize> {
    all().find(|pair| pair.0 == sent).map(|pair| pair.1)
}

/// The other way round.
pub fn sent(native: usize) -> Option<usize> {
    all().find(|pair| pair.1 == native).map(|pair| pair.0)
}

fn all() -> impl Iterator<Item = (usize, usize)> {
    let pairs = NUMBERS.iter().chain(&NEWER);
    pairs.map(|&(sent, native)| (sent.into(), native.into()))
}
