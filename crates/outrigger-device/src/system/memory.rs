//! `malloc` and `string.h`. Each function asks of its arguments what C's does.

use std::ptr::null_mut;

use super::calls::errno;
use crate::{bytes, heap};

const ALIGN: usize = 16;

pub fn malloc(size: usize) -> *mut u8 {
    heap::allocate(size, ALIGN)
}

pub fn calloc(count: usize, size: usize) -> *mut u8 {
    heap::allocate_zeroed(count.saturating_mul(size), ALIGN)
}

pub unsafe fn realloc(data: *mut u8, size: usize) -> *mut u8 {
    if data.is_null() {
        return malloc(size);
    }
    // SAFETY: C's contract.
    unsafe { heap::reallocate(data, usize::MAX, ALIGN, size) }
}

pub unsafe fn free(data: *mut u8) {
    if !data.is_null() {
        // SAFETY: C's contract.
        unsafe { heap::free(data) }
    }
}

pub fn posix_memalign(data: &mut *mut u8, align: usize, size: usize) -> isize {
    if !align.is_power_of_two() {
        return errno::EINVAL;
    }
    *data = heap::allocate(size, align);
    if data.is_null() { errno::ENOMEM } else { 0 }
}

pub unsafe fn memmove(to: *mut u8, from: *const u8, length: usize) -> *mut u8 {
    // SAFETY: C's contract.
    unsafe { bytes::copy(to, from, length) };
    to
}

pub unsafe fn memset(to: *mut u8, byte: u8, length: usize) -> *mut u8 {
    // SAFETY: C's contract.
    unsafe { bytes::fill(to, byte, length) };
    to
}

pub unsafe fn memchr(start: *mut u8, byte: u8, length: usize) -> *mut u8 {
    // SAFETY: C's contract.
    unsafe {
        (0..length)
            .map(|index| start.add(index))
            .find(|&at| *at == byte)
    }
    .unwrap_or(null_mut())
}

pub unsafe fn memrchr(start: *mut u8, byte: u8, length: usize) -> *mut u8 {
    // SAFETY: C's contract.
    unsafe {
        (0..length)
            .map(|index| start.add(index))
            .rfind(|&at| *at == byte)
    }
    .unwrap_or(null_mut())
}

pub unsafe fn strlen(text: *const u8) -> usize {
    // SAFETY: C's contract. The bound also keeps LLVM from making this loop a call of `strlen`.
    unsafe { strnlen(text, isize::MAX as usize) }
}

pub unsafe fn strnlen(text: *const u8, most: usize) -> usize {
    // SAFETY: C's contract.
    (0..most)
        .find(|&index| unsafe { *text.add(index) } == 0)
        .unwrap_or(most)
}
