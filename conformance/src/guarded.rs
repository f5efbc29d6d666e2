//! Slices beside pages that may not be touched.

use std::ops::{Deref, DerefMut};
use std::ptr::null_mut;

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
        let (length, flags) = (room + 2 * PAGE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the mapping is new, and the items go into the part of it that is made writable. Both of that part's
        // ends are aligned for any item.
        unsafe {
            let mapping = libc::mmap(null_mut(), length, libc::PROT_NONE, flags, -1, 0);
            assert!(mapping != libc::MAP_FAILED, "no memory can be mapped");
            let inside = mapping.add(PAGE);
            assert_eq!(
                libc::mprotect(inside, room, libc::PROT_READ | libc::PROT_WRITE),
                0
            );
            let start = match edge {
                Edge::Start => inside.cast::<T>(),
                Edge::End => inside.add(room).cast::<T>().sub(items.len()),
            };
            start.copy_from_nonoverlapping(items.as_ptr(), items.len());
            Guarded {
                mapping: std::ptr::slice_from_raw_parts_mut(mapping.cast(), length),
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
        unsafe { libc::munmap(self.mapping.cast(), self.mapping.len()) };
    }
}
