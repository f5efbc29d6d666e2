//! Finds work a stack that has room for it.

use std::{io, panic, thread};

/// For signal handlers, and for the host's functions that a kernel calls.
const MARGIN: usize = 16 << 10;
/// What a thread has besides, if it is started here: as much as `std` gives any.
const SPARE: usize = 2 << 20;

/// Whether this thread has so many bytes of stack left.
pub fn has_room(bytes: usize) -> bool {
    thread_local! {
        static BOUNDS: Option<std::ops::Range<usize>> = bounds();
    }
    // Ordinary code takes as much unasked.
    bytes <= MARGIN || {
        let here = std::ptr::from_ref(std::hint::black_box(&bytes)).addr();
        // A coroutine runs on a stack that is not its thread's.
        BOUNDS.with(|own| {
            own.as_ref().is_some_and(|own| {
                own.contains(&here) && here - own.start >= bytes.saturating_add(MARGIN)
            })
        })
    }
}

/// Runs work that needs so many bytes of stack: here, or else on a new thread.
pub fn with_room<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> io::Result<T> {
    if has_room(bytes) {
        return Ok(work());
    }
    let thread = thread::Builder::new().stack_size(bytes.saturating_add(SPARE));
    thread::scope(|scope| {
        let result = thread.spawn_scoped(scope, work)?.join();
        Ok(result.unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

#[cfg(target_os = "linux")]
fn bounds() -> Option<std::ops::Range<usize>> {
    let (mut start, mut size) = (std::ptr::null_mut(), 0);
    let mut attributes = std::mem::MaybeUninit::uninit();
    // SAFETY: the attributes are read and destroyed only once the first call has filled them in.
    let status = unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        status
    };
    (status == 0).then(|| start.addr()..start.addr() + size)
}

#[cfg(target_os = "macos")]
fn bounds() -> Option<std::ops::Range<usize>> {
    // SAFETY: this thread is alive.
    let (end, size) = unsafe {
        let thread = libc::pthread_self();
        (
            libc::pthread_get_stackaddr_np(thread).addr(),
            libc::pthread_get_stacksize_np(thread),
        )
    };
    Some(end.checked_sub(size)?..end)
}

#[cfg(windows)]
fn bounds() -> Option<std::ops::Range<usize>> {
    /// Windows keeps the last pages for the report of an overflow, and `std` asks it for 20 KiB more.
    const RESERVED: usize = 48 << 10;
    let (mut start, mut end) = (0, 0);
    // SAFETY: the call only writes those two.
    unsafe {
        windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits(&mut start, &mut end)
    };
    Some(start + RESERVED..end)
}

#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
fn bounds() -> Option<std::ops::Range<usize>> {
    None
}
