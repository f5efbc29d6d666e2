//! What every entry point does: it finds a context, and keeps the thread's last error.

use std::cell::Cell;
use std::ffi::{CString, c_char};
use std::io::Write;
use std::sync::OnceLock;

use crate::errors::{INVALID_VALUE, NOT_READY};

/// A handle, a pointer or an integer that is only passed on. C gives each a whole register, or a slot of the stack.
pub type Word = usize;

/// The error is a `cudaError_t`.
pub type Result<T = ()> = std::result::Result<T, i32>;

thread_local! {
    pub static IS_PER_THREAD: Cell<bool> = const { Cell::new(false) };
    pub static LAST_ERROR: Cell<i32> = const { Cell::new(0) };
    static FUNCTION: Cell<&'static str> = const { Cell::new("") };
}

unsafe extern "C" {
    fn outrigger_sim_caller(name: *const u8);
    fn outrigger_sim_refuse(text: *const c_char);
}

pub fn outcome(code: i32) -> Result {
    if code == 0 { Ok(()) } else { Err(code) }
}

/// Runs an entry point's body. `name` ends with a NUL.
pub fn answer(name: &'static str, per_thread: bool, body: impl FnOnce() -> Result) -> i32 {
    IS_PER_THREAD.set(per_thread);
    FUNCTION.set(name);
    // SAFETY: the name is a constant C string.
    unsafe { outrigger_sim_caller(name.as_ptr()) };
    let code = enter().and_then(|()| body()).err().unwrap_or(0);
    // SAFETY: null ends the naming.
    unsafe { outrigger_sim_caller(std::ptr::null()) };
    if !matches!(code, 0 | NOT_READY) {
        LAST_ERROR.set(code);
    }
    code
}

/// Keeps the driver from saying why calls fail, for an attempt that may be given up.
pub fn quietly<T>(attempt: impl FnOnce() -> T) -> T {
    // SAFETY: it is a constant C string.
    unsafe { outrigger_sim_caller(c"".as_ptr().cast()) };
    let result = attempt();
    let name = Some(FUNCTION.get()).filter(|name| !name.is_empty());
    // SAFETY: so is this, or it is null.
    unsafe { outrigger_sim_caller(name.map_or(std::ptr::null(), str::as_ptr)) };
    result
}

/// The device's primary context, which the runtime never lets go of.
pub fn primary() -> Result<Word> {
    static PRIMARY: OnceLock<Result<Word>> = OnceLock::new();
    *PRIMARY.get_or_init(|| {
        let mut context: Word = 0;
        cu!(cuDevicePrimaryCtxRetain(&raw mut context, 0i32)).map(|()| context)
    })
}

/// A thread that has made no context current with the driver API gets the primary one.
fn enter() -> Result {
    let mut current: Word = 0;
    cu!(cuInit(0u32))?;
    cu!(cuCtxGetCurrent(&raw mut current))?;
    if current == 0 {
        cu!(cuCtxSetCurrent(primary()?))
    } else {
        Ok(())
    }
}

/// Says why the call in progress fails.
pub fn fail<T>(code: i32, why: &str) -> Result<T> {
    let function = FUNCTION.get().trim_end_matches('\0');
    let _ = std::io::stderr().write_all(format!("outrigger sim: {function}: {why}\n").as_bytes());
    Err(code)
}

/// Makes the run fail, since something that should have been checked was not.
pub fn refuse(why: &str) {
    let why = CString::new(why).unwrap_or_default();
    // SAFETY: it is a C string.
    unsafe { outrigger_sim_refuse(why.as_ptr()) };
}

/// A pointer that only the API's caller can make, whose contract makes it safe to use.
#[repr(transparent)]
pub struct Pointer<T>(*mut T);

impl<T> Clone for Pointer<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Pointer<T> {}

impl<T> Pointer<T> {
    fn checked(self) -> Result<*mut T> {
        if self.0.is_null() {
            fail(INVALID_VALUE, "a pointer is null")
        } else {
            Ok(self.0)
        }
    }

    pub fn get(self) -> Result<T> {
        // SAFETY: the API's caller passes a readable pointer.
        Ok(unsafe { self.checked()?.read_unaligned() })
    }

    pub fn put(self, value: T) -> Result {
        // SAFETY: the API's caller passes a writable pointer for each result.
        unsafe { self.checked()?.write_unaligned(value) };
        Ok(())
    }

    /// The array must have an item at `index`.
    pub unsafe fn at(self, index: usize) -> Result<T> {
        Self(self.checked()?.wrapping_add(index)).get()
    }

    /// It must also point to a `U`.
    pub unsafe fn cast<U>(self) -> Pointer<U> {
        Pointer(self.0.cast())
    }
}
