//! The start and the end of the program, and its one thread.

use std::ffi::{CStr, c_char};
use std::ptr::null;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::calls::{self, errno, number};
use super::environment::ENVIRON;
use super::{call, check};
use crate::gpu;
use crate::rpc::{self, opcode};

type Strings = *mut *const c_char;
type Main = unsafe extern "C" fn(i32, Strings, Strings) -> i32;

/// What runs at exit, last first: the destructors of thread-locals, and then the `atexit` list.
static THREAD_EXIT: Mutex<Vec<(unsafe extern "C" fn(*mut u8), usize)>> = Mutex::new(Vec::new());
static EXIT: Mutex<Vec<extern "C" fn()>> = Mutex::new(Vec::new());

/// The kernel `_start`. `main` runs the program's constructors and then its C `main`.
pub unsafe fn start(count: i32, arguments: Strings, environment: Strings, main: Main) -> ! {
    ENVIRON.store(environment, Relaxed);
    // SAFETY: the loader passes what C's `main` expects.
    exit(unsafe { main(count, arguments, environment) })
}

pub fn at_thread_exit(destructor: unsafe extern "C" fn(*mut u8), value: usize) -> isize {
    THREAD_EXIT.lock().map_or(-1, |mut list| {
        list.push((destructor, value));
        0
    })
}

pub fn atexit(function: extern "C" fn()) -> isize {
    EXIT.lock().map_or(-1, |mut list| {
        list.push(function);
        0
    })
}

pub fn exit(status: i32) -> ! {
    fn last<T>(list: &Mutex<Vec<T>>) -> Option<T> {
        list.lock().ok()?.pop()
    }
    while let Some((destructor, value)) = last(&THREAD_EXIT) {
        // SAFETY: the two were registered together.
        unsafe { destructor(value as *mut u8) };
    }
    while let Some(function) = last(&EXIT) {
        function();
    }
    exit_now(status)
}

pub fn exit_now(status: i32) -> ! {
    end(opcode::EXIT, status)
}

pub fn abort() -> ! {
    end(opcode::ABORT, 0)
}

#[inline(never)]
fn end(opcode: u32, status: i32) -> ! {
    rpc::exchange(opcode, |port| {
        port.hand_over();
        // SAFETY: the client owns the slot after a wait.
        unsafe { (*port.wait())[0] = status as u64 };
        port.hand_over();
    });
    gpu::exit()
}

/// Has the loader end the program. The text follows "the program".
#[inline(never)]
pub fn give_up(text: &str) -> ! {
    // SAFETY: the text is that long.
    unsafe {
        calls::forward(
            number::GIVE_UP,
            [text.as_ptr() as usize, text.len(), 0, 0, 0, 0],
        )
    };
    gpu::exit()
}

/// With one thread, nothing can end a wait but its timeout.
pub unsafe fn futex(word: *const u32, operation: usize, expected: u32, timeout: usize) -> isize {
    const REALTIME: usize = 256;
    let is_absolute = match operation & 0x7f {
        0 => false,
        9 => true,
        // Wakes nobody.
        1 | 10 => return 0,
        _ => return -errno::ENOSYS,
    };
    // SAFETY: the program vouches for its arguments, as it does to Linux.
    unsafe {
        if *word != expected {
            return -errno::EAGAIN;
        }
        if timeout == 0 {
            give_up("waits for another thread, and it has none");
        }
        let clock = usize::from(operation & REALTIME == 0);
        match calls::forward(
            number::CLOCK_NANOSLEEP,
            [clock, is_absolute.into(), timeout, 0, 0, 0],
        ) {
            0 => -errno::ETIMEDOUT,
            error => error,
        }
    }
}

/// No handler can run, but `SIGPIPE` can be ignored or not.
pub fn signal(signal: i32, action: usize) -> isize {
    const SIGPIPE: i32 = 13;
    const IGNORE: usize = 1;
    static CURRENT: AtomicUsize = AtomicUsize::new(0);
    if signal != SIGPIPE || action > IGNORE {
        return check(-errno::ENOSYS);
    }
    // SAFETY: it takes only a number.
    unsafe { call::<{ number::IGNORE_SIGPIPE }>(action, 0, 0, 0, 0) };
    CURRENT.swap(action, Relaxed) as isize
}

pub fn sysconf(name: i32) -> isize {
    match name {
        // _SC_PAGESIZE
        30 => 4096,
        // _SC_NPROCESSORS_CONF, _SC_NPROCESSORS_ONLN
        83 | 84 => 1,
        _ => check(-errno::EINVAL),
    }
}

/// Crates look this one function up, and do without the rest.
pub unsafe fn dlsym(_library: usize, name: *const c_char) -> *const () {
    unsafe extern "C" fn getrandom(buffer: *mut u8, length: usize, flags: u32) -> isize {
        // SAFETY: C's contract.
        unsafe { call::<{ number::GETRANDOM }>(buffer as usize, length, flags as usize, 0, 0) }
    }
    // SAFETY: C's contract.
    if unsafe { CStr::from_ptr(name) } == c"getrandom" {
        getrandom as *const ()
    } else {
        null()
    }
}

pub unsafe fn strerror_r(error: usize, buffer: usize, size: usize) -> isize {
    // SAFETY: C's contract.
    -unsafe { calls::forward(number::DESCRIBE_ERROR, [error, buffer, size, 0, 0, 0]) }.min(0)
}
