//! Makes a call on aarch64, where Linux has other numbers than those that travel, and lacks the older calls.

use std::ffi::c_long;
use std::ptr::with_exposed_provenance_mut as at;

use outrigger_device::system::aarch64;

/// Gives -1 and sets `errno` if the call fails.
///
/// # Safety
///
/// The arguments must be what the call needs.
pub unsafe fn call(number: usize, [a, b, c, d, e, f]: [usize; 6]) -> c_long {
    const HERE: usize = libc::AT_FDCWD as usize;
    const OWN_LINK: usize = libc::AT_SYMLINK_NOFOLLOW as usize;
    let (native, [a, b, c, d, e, f]) = match number {
        2 => (libc::SYS_openat, [HERE, a, b, c, 0, 0]),
        // stat, lstat
        4 => (libc::SYS_newfstatat, [HERE, a, b, 0, 0, 0]),
        6 => (libc::SYS_newfstatat, [HERE, a, b, OWN_LINK, 0, 0]),
        // SAFETY: the caller vouches for the array.
        7 => return unsafe { libc::poll(at(a), b as _, c as _) }.into(),
        21 => (libc::SYS_faccessat, [HERE, a, b, 0, 0, 0]),
        // SAFETY: it takes only numbers.
        33 => return unsafe { libc::dup2(a as _, b as _) }.into(),
        82 => (libc::SYS_renameat2, [HERE, a, HERE, b, 0, 0]),
        83 => (libc::SYS_mkdirat, [HERE, a, b, 0, 0, 0]),
        // rmdir
        84 => (
            libc::SYS_unlinkat,
            [HERE, a, libc::AT_REMOVEDIR as usize, 0, 0, 0],
        ),
        86 => (libc::SYS_linkat, [HERE, a, HERE, b, 0, 0]),
        87 => (libc::SYS_unlinkat, [HERE, a, 0, 0, 0, 0]),
        88 => (libc::SYS_symlinkat, [a, HERE, b, 0, 0, 0]),
        89 => (libc::SYS_readlinkat, [HERE, a, b, c, 0, 0]),
        90 => (libc::SYS_fchmodat, [HERE, a, b, 0, 0, 0]),
        // chown, lchown
        92 => (libc::SYS_fchownat, [HERE, a, b, c, 0, 0]),
        94 => (libc::SYS_fchownat, [HERE, a, b, c, OWN_LINK, 0]),
        // No call has the number -1.
        _ => (
            aarch64::native(number).map_or(-1, |native| native as c_long),
            [a, b, c, d, e, f],
        ),
    };
    // SAFETY: the caller vouches for the arguments.
    unsafe { libc::syscall(native, a, b, c, d, e, f) }
}
