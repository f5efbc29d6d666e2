//! Slices beside pages that may not be touched.

use std::ops::{Deref, DerefMut};

/// At least a page on any system.
const PAGE: usize = 1 << 16;

/// The end of a slice that meets a guard.
#[derive(Clone, Copy)]
pub enum Edge {
    Start,
    End,
}

pub struct Guarded<T> {
    mapping: *mut [u8],
    items: *mut [T],
}

impl<T: Copy> Guarded<T> {
    pub fn new(items: &[T], edge: Edge) -> Self {
        let room = size_of_val(items).next_multiple_of(PAGE);
        let length = room + 2 * PAGE;
        let mapping = pages::map(length);
        // SAFETY: the items go into the part of the mapping that is writable. Both of its ends are aligned for any item.
        unsafe {
            let inside = mapping.add(PAGE);
            let start = match edge {
                Edge::Start => inside.cast::<T>(),
                Edge::End => inside.add(room).cast::<T>().sub(items.len()),
            };
            start.copy_from_nonoverlapping(items.as_ptr(), items.len());
            Guarded {
                mapping: std::ptr::slice_from_raw_parts_mut(mapping, length),
                items: std::ptr::slice_from_raw_parts_mut(start, items.len()),
            }
        }
    }
}

impl<T> Deref for Guarded<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the items are initialised, and live as long as the mapping.
        unsafe { &*self.items }
    }
}

impl<T> DerefMut for Guarded<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`, and nothing else refers to them.
        unsafe { &mut *self.items }
    }
}

impl<T> Drop for Guarded<T> {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own.
        unsafe { pages::unmap(self.mapping) };
    }
}

#[cfg(unix)]
mod pages {
    use super::PAGE;

    /// All but the first and the last page can be written.
    pub fn map(length: usize) -> *mut u8 {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the mapping is new.
        unsafe {
            let mapping = libc::mmap(std::ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0);
            assert!(mapping != libc::MAP_FAILED, "no memory can be mapped");
            let access = libc::PROT_READ | libc::PROT_WRITE;
            assert_eq!(
                libc::mprotect(mapping.add(PAGE), length - 2 * PAGE, access),
                0
            );
            mapping.cast()
        }
    }

    pub unsafe fn unmap(mapping: *mut [u8]) {
        // SAFETY: the caller has no more use for it.
        unsafe { libc::munmap(mapping.cast(), mapping.len()) };
    }
}

#[cfg(windows)]
mod pages {
    use windows_sys::Win32::System::Memory::*;

    use super::PAGE;

    /// All but the first and the last page can be written.
    pub fn map(length: usize) -> *mut u8 {
        // SAFETY: the mapping is new.
        unsafe {
            let mapping = VirtualAlloc(std::ptr::null(), length, MEM_RESERVE, PAGE_NOACCESS);
            assert!(!mapping.is_null(), "no memory can be mapped");
            let room = length - 2 * PAGE;
            assert!(
                room == 0
                    || !VirtualAlloc(mapping.add(PAGE), room, MEM_COMMIT, PAGE_READWRITE).is_null()
            );
            mapping.cast()
        }
    }

    pub unsafe fn unmap(mapping: *mut [u8]) {
        // SAFETY: the caller has no more use for it.
        unsafe { VirtualFree(mapping.cast(), 0, MEM_RELEASE) };
    }
}
