//! The environment. It starts as the loader's copy, and changes stay on the device.

use std::ffi::{CStr, CString, c_char};
use std::ptr::null;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use super::calls::errno;
use super::check;

/// A list of `NAME=value` that ends with null. As in glibc, the strings are never freed.
pub static ENVIRON: AtomicPtr<*const c_char> = AtomicPtr::new(std::ptr::null_mut());

fn entries() -> impl Iterator<Item = &'static CStr> {
    let list = ENVIRON.load(Relaxed);
    // SAFETY: the list is as `ENVIRON` says, and the walk stops at its end.
    (0..).map_while(move |index| unsafe {
        (*list.add(index))
            .as_ref()
            .map(|entry| CStr::from_ptr(entry))
    })
}

fn value<'a>(entry: &'a CStr, name: &[u8]) -> Option<&'a [u8]> {
    entry.to_bytes().strip_prefix(name)?.strip_prefix(b"=")
}

pub unsafe fn getenv(name: *const c_char) -> *const u8 {
    // SAFETY: C's contract.
    let name = unsafe { CStr::from_ptr(name) }.to_bytes();
    entries()
        .find_map(|entry| value(entry, name))
        .filter(|_| !name.is_empty())
        .map_or(null(), <[u8]>::as_ptr)
}

pub unsafe fn setenv(name: *const c_char, value: *const c_char, overwrite: i32) -> isize {
    // SAFETY: C's contract.
    unsafe {
        if overwrite == 0 && !getenv(name).is_null() {
            return 0;
        }
        replace(CStr::from_ptr(name).to_bytes(), Some(CStr::from_ptr(value)))
    }
}

pub unsafe fn unsetenv(name: *const c_char) -> isize {
    // SAFETY: C's contract.
    replace(unsafe { CStr::from_ptr(name) }.to_bytes(), None)
}

fn replace(name: &[u8], new: Option<&CStr>) -> isize {
    if name.is_empty() || name.contains(&b'=') {
        return check(-errno::EINVAL);
    }
    let entry = new.and_then(|new| CString::new([name, b"=", new.to_bytes()].concat()).ok());
    let mut entry = entry.map(|entry| entry.into_raw().cast_const());
    let kept = entries().filter_map(|old| match value(old, name) {
        Some(_) => entry.take(),
        None => Some(old.as_ptr()),
    });
    let mut list: Vec<_> = kept.collect();
    list.extend(entry.into_iter().chain([null()]));
    ENVIRON.store(list.leak().as_mut_ptr(), Relaxed);
    0
}
