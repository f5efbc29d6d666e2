//! Memory that is mapped twice, so that the program's view can be guarded while the simulator uses its own.
//!
//! The program's first use of a guarded page faults. The handler notes the byte, opens the page and lets it go on.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Mutex;

use super::{Guard, HostUse, PAGE};
use crate::lock;

/// A process has some 65,000 mappings. Further allocations go unguarded.
const MAX_MIRRORS: usize = 4096;
/// A fault may come just after its guard has gone. One that comes this often has another cause.
const MAX_STRAY_FAULTS: u32 = 1000;

const SIGSEGV: c_int = 11;
const SA_SIGINFO: c_int = 4;
const SA_ONSTACK: c_int = 0x0800_0000;
const SHARED_ANONYMOUS_UNRESERVED: c_int = 0x1 | 0x20 | 0x4000;
const MREMAP_MAYMOVE: c_int = 1;
const MAP_FAILED: usize = usize::MAX;
const PROT_NONE: c_int = 0;
const PROT_READ: c_int = 1;
const PROT_BOTH: c_int = 3;
/// Where `ucontext_t` has the processor's error code, in words, and that code's bit for a write.
const ERROR_CODE: usize = 5 + 19;
const WAS_WRITE: u64 = 2;

/// `struct sigaction`
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Action {
    handler: usize,
    mask: [u64; 16],
    flags: c_int,
    restorer: usize,
}

/// The start of `siginfo_t`.
#[repr(C)]
struct Cause {
    signal: c_int,
    error: c_int,
    /// Positive for a real fault.
    code: c_int,
    address: u64,
}

unsafe extern "C" {
    fn mmap(
        at: usize,
        size: u64,
        protection: c_int,
        flags: c_int,
        file: c_int,
        offset: i64,
    ) -> usize;
    fn mremap(at: usize, old_size: u64, size: u64, flags: c_int, ...) -> usize;
    fn munmap(at: usize, size: u64) -> c_int;
    fn mprotect(at: u64, size: u64, protection: c_int) -> c_int;
    fn sigaction(signal: c_int, new: *const Action, old: *mut Action) -> c_int;
    safe fn raise(signal: c_int) -> c_int;
}

#[derive(Default)]
struct View {
    size: u64,
    is_guarded: bool,
    stray_faults: u32,
    uses: Vec<HostUse>,
}

/// No code touches a program's view while it holds this, so the handler may take it.
struct Views {
    by_address: BTreeMap<u64, View>,
    /// The handlers that ours has replaced, and the last address that was passed on to them.
    replaced: Vec<Action>,
    passed_on: Option<u64>,
}

static VIEWS: Mutex<Views> = Mutex::new(Views {
    by_address: BTreeMap::new(),
    replaced: Vec::new(),
    passed_on: None,
});

pub struct Mirror {
    /// The program's view.
    pub base: u64,
    own: usize,
    size: u64,
}

impl Mirror {
    /// Zeroed memory with a spare page after it, which keeps an overrun out of the next allocation.
    pub fn new(size: u64) -> Option<Self> {
        let (size, mut views) = (size.next_multiple_of(PAGE) + PAGE, lock(&VIEWS));
        if views.by_address.len() == MAX_MIRRORS {
            return None;
        }
        // SAFETY: both calls make a new mapping, and the first is undone if the second fails.
        let (own, base) = unsafe {
            let own = mmap(0, size, PROT_BOTH, SHARED_ANONYMOUS_UNRESERVED, -1, 0);
            if own == MAP_FAILED {
                return None;
            }
            match mremap(own, 0, size, MREMAP_MAYMOVE) {
                MAP_FAILED => {
                    munmap(own, size);
                    return None;
                }
                base => (own, base as u64),
            }
        };
        views.by_address.insert(
            base,
            View {
                size,
                ..View::default()
            },
        );
        Some(Self { base, own, size })
    }

    /// The simulator's view.
    pub fn as_ptr(&self) -> *mut u8 {
        self.own as *mut u8
    }

    /// Guards these whole pages, and no others. A later range wins over an earlier one.
    pub fn guard(&self, ranges: &[(Guard, Range<u64>)]) {
        let mut views = lock(&VIEWS);
        if !ranges.is_empty() {
            views.install();
        }
        let Some(view) = views.by_address.get_mut(&self.base) else {
            return;
        };
        (view.is_guarded, view.stray_faults) = (!ranges.is_empty(), 0);
        let protect = |bytes: Range<u64>, protection| {
            assert!(bytes.start <= bytes.end && bytes.end <= self.size);
            // SAFETY: the pages are in the program's view, which the handler opens on demand. A failure leaves them open.
            unsafe { mprotect(self.base + bytes.start, bytes.end - bytes.start, protection) };
        };
        protect(0..self.size, PROT_BOTH);
        for (guard, bytes) in ranges {
            protect(
                bytes.clone(),
                if *guard == Guard::Writes {
                    PROT_READ
                } else {
                    PROT_NONE
                },
            );
        }
    }

    /// What the host has done to guarded pages since the last call.
    pub fn take_uses(&self) -> Vec<HostUse> {
        let mut views = lock(&VIEWS);
        let view = views.by_address.get_mut(&self.base);
        view.map_or(Vec::new(), |view| std::mem::take(&mut view.uses))
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        lock(&VIEWS).by_address.remove(&self.base);
        // SAFETY: `new` made both mappings, and the allocation that lent them has ended.
        unsafe {
            munmap(self.own, self.size);
            munmap(self.base as usize, self.size);
        }
    }
}

impl Views {
    /// A program may have put in a handler of its own since the last time.
    fn install(&mut self) {
        let ours = Action {
            handler: on_fault as *const () as usize,
            flags: SA_SIGINFO | SA_ONSTACK,
            ..Action::default()
        };
        let mut old = Action::default();
        // SAFETY: the handler has the signature that its flags call for.
        unsafe { sigaction(SIGSEGV, &ours, &mut old) };
        if old.handler != ours.handler {
            self.replaced.retain(|known| known.handler != old.handler);
            self.replaced.push(old);
        }
    }

    /// Tells whether the fault was a guard's.
    fn serve(&mut self, address: u64, is_write: bool) -> bool {
        let found = self.by_address.range_mut(..=address).next_back();
        let Some((&base, view)) = found.filter(|(base, view)| address - **base < view.size) else {
            return false;
        };
        if !view.is_guarded {
            view.stray_faults += 1;
            return view.stray_faults < MAX_STRAY_FAULTS;
        }
        view.uses.push(HostUse { address, is_write });
        let protection = if is_write { PROT_BOTH } else { PROT_READ };
        // SAFETY: both ranges are in the program's view. Opening all of it takes no new mapping.
        unsafe {
            mprotect(address / PAGE * PAGE, PAGE, protection) == 0
                || mprotect(base, view.size, PROT_BOTH) == 0
        }
    }

    /// A handler that came after ours hands a fault back to ours, which must then pass it further down.
    fn next_handler(&mut self, address: u64) -> Action {
        if self.passed_on.replace(address) == Some(address) && self.replaced.len() > 1 {
            self.replaced.pop();
        }
        self.replaced.last().copied().unwrap_or_default()
    }
}

unsafe extern "C" fn on_fault(signal: c_int, cause: &Cause, context: *mut c_void) {
    // SAFETY: the kernel passes a `ucontext_t`.
    let is_write = unsafe { context.cast::<u64>().add(ERROR_CODE).read() } & WAS_WRITE != 0;
    let next = {
        let mut views = lock(&VIEWS);
        if cause.code > 0 && views.serve(cause.address, is_write) {
            return;
        }
        let address = if cause.code > 0 {
            Some(cause.address)
        } else {
            views.passed_on
        };
        views.next_handler(address.unwrap_or(0))
    };
    type Handler = unsafe extern "C" fn(c_int, &Cause, *mut c_void);
    // SAFETY: 0 and 1 are the default and "ignore". Any other is a function, which may ignore the last two arguments.
    unsafe {
        if next.handler > 1 {
            return std::mem::transmute::<usize, Handler>(next.handler)(signal, cause, context);
        }
        sigaction(SIGSEGV, &next, null_mut());
    }
    // A real fault comes again by itself.
    if cause.code <= 0 {
        raise(SIGSEGV);
    }
}
