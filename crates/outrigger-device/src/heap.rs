//! A heap for thousands of threads. No thread ever waits for another, since a warp's lanes may move in lockstep.
//!
//! New blocks are cut from the top of the region. Their sizes come in classes, two to each doubling, and a freed block
//! goes on one of its class's many stacks. When the region is used up, larger free blocks are split. Blocks never
//! merge, so a header stays a header, and a thread that reads a stale one races with nobody's data.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::{Region, bytes, gpu};

/// The variable in which the host stores the heap's [`Region`]. The region starts with zeroed [`Books`].
pub const HEAP: &str = "__outrigger_heap";
/// The largest region whose blocks a stack can name.
pub const MAX_SIZE: u64 = UNIT << 32;

/// The size of a header, and the alignment of every block.
const UNIT: u64 = 16;
const CLASSES: usize = 64;
/// Threads spread over this many stacks for each class.
const STACKS: usize = 512;
/// How often a thread looks again for a block while others are splitting theirs.
const PATIENCE: u32 = 1000;

/// The state of a heap.
#[repr(C, align(16))]
pub struct Books {
    /// The size of a request that was refused, or 0. It comes first, for the host to read.
    refused: AtomicU64,
    /// How many bytes after the books have been cut. A race at the end may leave it too large. The host reads it too.
    top: AtomicU64,
    splits_begun: AtomicU32,
    splits_ended: AtomicU32,
    /// The low half is the first block's offset in units, or 0. The high half counts changes.
    stacks: [[AtomicU64; STACKS]; CLASSES],
}

#[repr(C)]
struct Header {
    next: AtomicU32,
    class: AtomicU32,
    /// Data with a larger alignment starts inside its block. It has a header too, with the distance to the block's.
    shift: AtomicU64,
}

/// `alloc`. Gives null if there is no room.
pub fn allocate(size: usize, align: usize) -> *mut u8 {
    Heap::current().allocate(size as u64, align as u64)
}

/// `alloc_zeroed`.
pub fn allocate_zeroed(size: usize, align: usize) -> *mut u8 {
    let data = allocate(size, align);
    if !data.is_null() {
        // SAFETY: that many bytes have just been allocated.
        unsafe { bytes::fill(data, 0, size) };
    }
    data
}

/// `realloc`. It keeps at most `old_size` bytes.
///
/// # Safety
///
/// `data` must be a live allocation of this heap with that alignment.
pub unsafe fn reallocate(data: *mut u8, old_size: usize, align: usize, size: usize) -> *mut u8 {
    // SAFETY: the caller vouches for it.
    unsafe { Heap::current().reallocate(data, old_size as u64, align as u64, size as u64) }
}

/// `dealloc`.
///
/// # Safety
///
/// `data` must be a live allocation of this heap.
pub unsafe fn free(data: *mut u8) {
    // SAFETY: the caller vouches for it.
    unsafe { Heap::current().free(data) }
}

/// [`reallocate`], also of a copy that the host has sent.
///
/// # Safety
///
/// `data` must be a live allocation of that size and alignment.
pub unsafe fn reallocate_any(data: *mut u8, old_size: usize, align: usize, size: usize) -> *mut u8 {
    if Heap::current().holds(data) {
        // SAFETY: the caller vouches for it.
        return unsafe { reallocate(data, old_size, align, size) };
    }
    let new = allocate(size, align);
    if !new.is_null() {
        // SAFETY: both hold that many bytes.
        unsafe { bytes::copy(new, data, old_size.min(size)) };
    }
    new
}

/// [`free`], also of a copy that the host has sent. The host frees the original when it finds no pointer to the copy.
///
/// # Safety
///
/// `data` must be a live allocation.
pub unsafe fn free_any(data: *mut u8) {
    if Heap::current().holds(data) {
        // SAFETY: the caller vouches for it.
        unsafe { free(data) }
    }
}

/// One thread's view of the heap. Blocks go by their headers' offsets in the region.
#[derive(Clone, Copy)]
struct Heap {
    region: Region,
    stack: usize,
}

const BOOKS: u64 = size_of::<Books>() as u64;

/// 16, 32, 48, 64, 96, 128 and so on.
fn capacity(class: usize) -> u64 {
    match class {
        0 => UNIT,
        _ => ((3 - class as u64 % 2) * UNIT) << ((class - 1) / 2),
    }
}

/// The smallest class that holds a size, which must be at most [`MAX_SIZE`].
fn class_of(size: u64) -> usize {
    if size <= 2 * UNIT {
        return usize::from(size > UNIT);
    }
    let bits = 63 - (size - 1).leading_zeros() as usize;
    2 * (bits - 4) + ((size - 1) >> (bits - 1) & 1) as usize
}

impl Heap {
    fn current() -> Self {
        Heap {
            region: *gpu::heap(),
            stack: gpu::thread() as usize,
        }
    }

    fn holds(self, data: *mut u8) -> bool {
        (data.addr() as u64).wrapping_sub(self.region.start) < self.region.size
    }

    #[inline(never)]
    fn allocate(self, size: u64, align: u64) -> *mut u8 {
        let padded = size.saturating_add(align.saturating_sub(UNIT));
        let block = (padded <= self.region.size)
            .then(|| class_of(padded))
            .and_then(|class| {
                self.pop(class, self.stack)
                    .or_else(|| self.cut(class))
                    .or_else(|| self.scavenge(class))
            });
        let Some(block) = block else {
            self.books().refused.store(size.max(1), Relaxed);
            return null_mut();
        };
        let shift = (self.region.start + block + UNIT).wrapping_neg() & (align - 1);
        self.header(block + shift).shift.store(shift, Relaxed);
        self.at(block + shift + UNIT)
    }

    #[inline(never)]
    unsafe fn reallocate(self, data: *mut u8, old_size: u64, align: u64, size: u64) -> *mut u8 {
        let (block, shift) = self.block_of(data);
        let room = capacity(self.class(block)) - shift;
        // A block that would be mostly empty is better given back.
        let stays = if size <= room {
            size > room / 4 || room <= 256
        } else {
            self.extend(block, size.saturating_add(shift))
        };
        if stays {
            return data;
        }
        let new = self.allocate(size, align);
        if new.is_null() {
            return if size <= room { data } else { new };
        }
        // SAFETY: both blocks hold that many bytes, and the caller gives up the old one.
        unsafe {
            bytes::copy(new, data, old_size.min(room).min(size) as usize);
            self.free(data);
        }
        new
    }

    #[inline(never)]
    unsafe fn free(self, data: *mut u8) {
        let (block, _) = self.block_of(data);
        self.push(block, self.class(block));
    }

    /// Takes a new block from the top.
    fn cut(self, class: usize) -> Option<u64> {
        let (top, size, end) = (&self.books().top, UNIT + capacity(class), self.region.size);
        // A request that cannot fit must not use up what is left.
        if BOOKS + top.load(Relaxed) + size > end {
            return None;
        }
        let block = BOOKS + top.fetch_add(size, Relaxed);
        if block + size > end {
            self.donate(block, end);
            return None;
        }
        self.header(block).class.store(class as u32, Relaxed);
        Some(block)
    }

    /// Lets the top block grow where it is.
    fn extend(self, block: u64, size: u64) -> bool {
        if size > self.region.size {
            return false;
        }
        let class = class_of(size);
        let [old, new] = [self.class(block), class].map(|class| block + UNIT + capacity(class));
        let grown = new <= self.region.size
            && self
                .books()
                .top
                .compare_exchange(old - BOOKS, new - BOOKS, Relaxed, Relaxed)
                .is_ok();
        if grown {
            self.header(block).class.store(class as u32, Relaxed);
        }
        grown
    }

    /// Takes the smallest free block that is large enough, wherever it is, and gives back its end.
    #[cold]
    fn scavenge(self, class: usize) -> Option<u64> {
        let books = self.books();
        for _ in 0..PATIENCE {
            let ended = books.splits_ended.load(Acquire);
            let mut own_splits = 0;
            for index in class * STACKS..CLASSES * STACKS {
                let (larger, stack) = (index / STACKS, self.stack.wrapping_add(index));
                if self.head(larger, stack).load(Relaxed) as u32 == 0 {
                    continue;
                }
                books.splits_begun.fetch_add(1, Acquire);
                let found = self.pop(larger, stack);
                if let Some(block) = found {
                    self.split(block, larger, class);
                }
                books.splits_ended.fetch_add(1, Release);
                if found.is_some() {
                    return found;
                }
                own_splits += 1;
            }
            if books.splits_begun.load(Acquire) == ended.wrapping_add(own_splits) {
                break;
            }
        }
        None
    }

    /// Shrinks a block, and frees its end. Much of that becomes blocks of the same class, since more such requests are
    /// likely, and splitting off one at a time would leave half of the memory in pieces too small for them.
    fn split(self, block: u64, larger: usize, class: usize) {
        const MOST_PIECES: u64 = 64;
        let (size, end) = (UNIT + capacity(class), block + UNIT + capacity(larger));
        self.header(block).class.store(class as u32, Relaxed);
        let mut next = block + size;
        while next + size <= end.min(block + MOST_PIECES * size) {
            self.donate(next, next + size);
            next += size;
        }
        self.donate(next, end);
    }

    /// Makes free blocks of a range that this thread owns.
    #[cold]
    fn donate(self, mut start: u64, end: u64) {
        while start + 2 * UNIT <= end {
            let class = class_of(end - start - UNIT + 1) - 1;
            self.header(start).class.store(class as u32, Relaxed);
            self.push(start, class);
            start += UNIT + capacity(class);
        }
    }

    fn push(self, block: u64, class: usize) {
        // After a clash, another stack is the better bet.
        for stack in self.stack.. {
            let head = self.head(class, stack);
            let old = head.load(Relaxed);
            self.header(block).next.store(old as u32, Relaxed);
            if head
                .compare_exchange(old, changed(old, (block / UNIT) as u32), Release, Relaxed)
                .is_ok()
            {
                return;
            }
        }
    }

    #[inline(never)]
    fn pop(self, class: usize, stack: usize) -> Option<u64> {
        let head = self.head(class, stack);
        while head.load(Relaxed) as u32 != 0 {
            let old = head.load(Acquire);
            let block = u64::from(old as u32) * UNIT;
            if block != 0
                && head
                    .compare_exchange(
                        old,
                        changed(old, self.header(block).next.load(Relaxed)),
                        Relaxed,
                        Relaxed,
                    )
                    .is_ok()
            {
                return Some(block);
            }
        }
        None
    }

    fn block_of(self, data: *mut u8) -> (u64, u64) {
        let header = data.addr() as u64 - self.region.start - UNIT;
        let shift = self.header(header).shift.load(Relaxed);
        (header - shift, shift)
    }

    fn class(self, block: u64) -> usize {
        self.header(block).class.load(Relaxed) as usize
    }

    fn head(&self, class: usize, stack: usize) -> &AtomicU64 {
        &self.books().stacks[class % CLASSES][stack % STACKS]
    }

    fn books(&self) -> &Books {
        // SAFETY: the region starts with the books, which are all atomics.
        unsafe { &*self.at(0).cast() }
    }

    fn header(&self, offset: u64) -> &Header {
        // SAFETY: this module passes only the offsets of headers, which are all atomics.
        unsafe { &*self.at(offset).cast() }
    }

    fn at(self, offset: u64) -> *mut u8 {
        std::ptr::with_exposed_provenance_mut((self.region.start + offset) as usize)
    }
}

fn changed(head: u64, first: u32) -> u64 {
    (head | u64::from(u32::MAX)).wrapping_add(1) | u64::from(first)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heap(size: u64) -> Heap {
        let memory = vec![0u128; ((BOOKS + size) / UNIT) as usize].leak();
        Heap {
            region: Region {
                start: memory.as_mut_ptr().expose_provenance() as u64,
                size: BOOKS + size,
            },
            stack: 0,
        }
    }

    #[test]
    fn each_size_gets_the_smallest_class_that_holds_it() {
        for class in 1..CLASSES {
            assert_eq!(
                [class_of(capacity(class - 1) + 1), class_of(capacity(class))],
                [class; 2]
            );
        }
        assert_eq!((class_of(0), capacity(CLASSES - 1)), (0, MAX_SIZE));
    }

    #[test]
    fn a_refusal_costs_nothing_and_large_blocks_are_split() {
        let heap = heap(1 << 20);
        assert!(
            [1 << 20, u64::MAX]
                .iter()
                .all(|&size| heap.allocate(size, 8).is_null())
        );
        let large = heap.allocate(3 << 18, 8);
        // SAFETY: it has just been allocated.
        unsafe { heap.free(large) };
        let small =
            std::iter::repeat_with(|| heap.allocate(1024, 8)).take_while(|data| !data.is_null());
        assert!(small.count() > 950);
    }

    #[test]
    fn threads_never_share_a_block() {
        let shared = heap(1 << 20);
        let work = |thread: u8| {
            let heap = Heap {
                stack: usize::from(thread % 2),
                ..shared
            };
            let (mut random, mut live) = (u64::from(thread), [(null_mut::<u8>(), 0, 1); 16]);
            for _ in 0..20_000 {
                random = random
                    .wrapping_mul(6_364_136_223_846_793_005)
                    .wrapping_add(1);
                let ((data, size, align), new_size) =
                    (&mut live[(random >> 60) as usize], (random >> 32) % 900 + 1);
                // SAFETY: each entry is null or a live allocation of its size and alignment.
                unsafe {
                    if data.is_null() {
                        *align = 1 << ((random >> 20) % 10);
                        *data = heap.allocate(new_size, *align);
                    } else if random >> 50 & 1 == 0 {
                        assert_eq!(
                            std::slice::from_raw_parts(*data, *size as usize),
                            vec![thread; *size as usize]
                        );
                        heap.free(std::mem::take(data));
                        continue;
                    } else {
                        *data = heap.reallocate(*data, *size, *align, new_size);
                        assert_eq!(*data.add(new_size.min(*size) as usize - 1), thread);
                    }
                    assert!(!data.is_null() && (data.addr() as u64).is_multiple_of(*align));
                    *size = new_size;
                    data.write_bytes(thread, new_size as usize);
                }
            }
        };
        std::thread::scope(|scope| {
            (1..=8).for_each(|thread| drop(scope.spawn(move || work(thread))))
        });
    }
}
