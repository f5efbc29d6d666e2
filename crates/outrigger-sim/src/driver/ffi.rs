//! The C types at the API's edge. Only a caller can make one, and its contract is what makes them safe to use.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Result, host};
use crate::status::{Failure, Status};

#[cfg_attr(target_env = "msvc", link(name = "legacy_stdio_definitions"))]
unsafe extern "C" {
    fn printf(format: *const c_char, ...) -> c_int;
    fn fflush(stream: *mut std::ffi::c_void) -> c_int;
}

thread_local! {
    /// The call in progress came through a name with `_ptsz` or `_ptds`.
    pub static IS_PER_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Runs an entry point's body, and turns its result into a code.
pub fn answer(function: &str, per_thread: bool, body: impl FnOnce() -> Result) -> i32 {
    fn code(function: &str, result: std::thread::Result<Result>) -> i32 {
        let Err(failure) = result.unwrap_or_else(|_| Err(Failure::internal())) else {
            return 0;
        };
        if !failure.text.is_empty() {
            host::call_failed(function, &failure);
        }
        failure.status.0
    }
    IS_PER_THREAD.set(per_thread);
    code(function, catch_unwind(AssertUnwindSafe(body)))
}

pub fn invalid<T>(text: impl Into<String>) -> Result<T> {
    Err(Failure::new(Status::INVALID_VALUE, text))
}

/// Writes through C's `stdout`, which keeps the text in order with a C program's own.
pub fn print(text: &[u8]) {
    for piece in text
        .split(|&byte| byte == 0)
        .filter(|piece| !piece.is_empty())
    {
        // SAFETY: the precision keeps `printf` within the slice, and a null stream means all streams.
        unsafe {
            printf(c"%.*s".as_ptr(), piece.len() as c_int, piece.as_ptr());
            fflush(std::ptr::null_mut());
        }
    }
}

/// A pointer through which a result is returned.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub const NULL: Self = Self(std::ptr::null_mut());

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// For an argument that is also read.
    pub fn get(&self) -> Result<T> {
        In(self.0).get()
    }

    /// The pointer must also be one to a `U`.
    pub unsafe fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }

    pub fn put(&self, value: T) -> Result {
        if self.0.is_null() {
            return invalid("a pointer for a result is null");
        }
        self.offer(value);
        Ok(())
    }

    /// The array must have an item at `index`.
    pub unsafe fn at(&self, index: usize) -> Self {
        Self(if self.0.is_null() {
            self.0
        } else {
            self.0.wrapping_add(index)
        })
    }

    /// For a result that the caller need not want.
    pub fn offer(&self, value: T) {
        if !self.0.is_null() {
            // SAFETY: the API's caller passes a writable pointer.
            unsafe { self.0.write_unaligned(value) }
        }
    }
}

impl Out<u64> {
    /// For a result whose type depends on the question, and turns out to be smaller.
    pub fn narrow(self) -> Out<u32> {
        Out(self.0.cast())
    }
}

impl Out<u8> {
    /// Writes as much of `text` as fits in `capacity` bytes with a NUL, and gives its length.
    pub fn put_text(&self, text: &str, capacity: usize) -> usize {
        if self.0.is_null() || capacity == 0 {
            return 0;
        }
        let length = text.len().min(capacity - 1);
        // SAFETY: the API's caller passes a buffer of that capacity.
        unsafe {
            self.0.copy_from(text.as_ptr(), length);
            self.0.add(length).write(0);
        }
        length
    }
}

/// A pointer to a value or an array that the caller passes in.
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> In<T> {
    pub const NULL: Self = Self(std::ptr::null());

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// The array must have an item at `index`.
    pub unsafe fn at(&self, index: usize) -> Result<T> {
        if self.0.is_null() {
            return invalid("a pointer to arguments is null");
        }
        // SAFETY: the caller's promise.
        Ok(unsafe { self.0.add(index).read_unaligned() })
    }

    /// The array must have `count` items. With none, it may be null.
    pub unsafe fn list(&self, count: usize) -> Result<Vec<T>> {
        // SAFETY: the caller's promise.
        (0..count).map(|index| unsafe { self.at(index) }).collect()
    }

    /// Lends an array to the API's caller.
    pub fn of(items: &[T]) -> Self {
        Self(items.as_ptr())
    }

    pub fn get(&self) -> Result<T> {
        // SAFETY: the API's caller passes a pointer to at least one value.
        unsafe { self.at(0) }
    }
}

#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn get(&self) -> Result<&str> {
        if self.0.is_null() {
            return invalid("a name is null");
        }
        // SAFETY: the API's caller passes a C string.
        unsafe { CStr::from_ptr(self.0) }
            .to_str()
            .or_else(|_| invalid("a name is not UTF-8"))
    }
}
