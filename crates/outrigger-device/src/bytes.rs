//! `memmove` and `memset` in wide words. LLVM's GPU targets move a run of unknown length byte by byte.

use std::mem::MaybeUninit;

#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Wide([MaybeUninit<u64>; 2]);

/// `memmove`.
///
/// # Safety
///
/// As for [`std::ptr::copy`].
#[inline(never)]
pub unsafe fn copy(to: *mut u8, from: *const u8, length: usize) {
    let difference = to.addr().wrapping_sub(from.addr());
    // SAFETY: the caller vouches for the range, and the two pointers are aligned alike for the chosen word.
    unsafe {
        match difference.trailing_zeros() {
            4.. => copy_in::<Wide>(to, from, length),
            3 => copy_in::<u64>(to, from, length),
            2 => copy_in::<u32>(to, from, length),
            _ => copy_items::<u8>(to, from, 0..length, difference < length),
        }
    }
}

#[inline(always)]
unsafe fn copy_in<Word>(to: *mut u8, from: *const u8, length: usize) {
    let backwards = to.addr().wrapping_sub(from.addr()) < length;
    let (head, tail) = aligned_part::<Word>(to, length);
    let (first, last) = if backwards {
        (tail..length, 0..head)
    } else {
        (0..head, tail..length)
    };
    // SAFETY: the three parts make up the caller's range, and go in the order that an overlap needs.
    unsafe {
        copy_items::<u8>(to, from, first, backwards);
        copy_items::<Word>(to, from, head..tail, backwards);
        copy_items::<u8>(to, from, last, backwards);
    }
}

#[inline(always)]
unsafe fn copy_items<Item>(
    to: *mut u8,
    from: *const u8,
    bytes: std::ops::Range<usize>,
    backwards: bool,
) {
    let size = size_of::<Item>();
    let (mut at, step) = match backwards {
        true => (bytes.end.wrapping_sub(size), size.wrapping_neg()),
        false => (bytes.start, size),
    };
    for _ in 0..bytes.len() / size {
        // SAFETY: the caller gives a range of aligned items.
        unsafe {
            to.add(at)
                .cast::<MaybeUninit<Item>>()
                .write(from.add(at).cast::<MaybeUninit<Item>>().read())
        };
        at = at.wrapping_add(step);
    }
}

/// `memset`.
///
/// # Safety
///
/// As for [`std::ptr::write_bytes`].
#[inline(never)]
pub unsafe fn fill(to: *mut u8, byte: u8, length: usize) {
    let word = Wide([MaybeUninit::new(u64::from_ne_bytes([byte; 8])); 2]);
    let (head, tail) = aligned_part::<Wide>(to, length);
    // SAFETY: the three parts make up the caller's range, and the middle one is aligned.
    unsafe {
        to.write_bytes(byte, head);
        for index in 0..(tail - head) / size_of::<Wide>() {
            to.add(head).cast::<Wide>().add(index).write(word);
        }
        to.add(tail).write_bytes(byte, length - tail);
    }
}

/// Where a range's whole words start and end.
#[inline(always)]
fn aligned_part<Word>(start: *const u8, length: usize) -> (usize, usize) {
    let head = (start.addr().wrapping_neg() % size_of::<Word>()).min(length);
    (head, length - (length - head) % size_of::<Word>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_overlap_and_alignment_matches_the_hosts() {
        let fresh = || std::array::from_fn::<u8, 128, _>(|index| index as u8);
        for (to, from, length) in (0..40 * 40 * 70).map(|n| (n % 40, n / 40 % 40, n / 1600)) {
            let (mut ours, mut expected) = (fresh(), fresh());
            let start = ours.as_mut_ptr();
            // SAFETY: all ranges lie in the array.
            unsafe {
                copy(start.add(to), start.add(from), length);
                fill(start.add(to + length), 0xfe, from / 2);
            }
            expected.copy_within(from..from + length, to);
            expected[to + length..][..from / 2].fill(0xfe);
            assert_eq!(ours, expected, "{length} bytes from {from} to {to}");
        }
    }
}
