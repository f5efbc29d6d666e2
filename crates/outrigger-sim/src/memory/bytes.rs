//! Raw storage, and the record of which of its bits are initialised.
//!
//! The record has a byte for each byte of data, with a 1 for each initialised bit. Zeroed pages therefore mean
//! "uninitialised", and cost nothing until they are touched.

use std::alloc::{self, Layout};
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::ptx::types::low_bits;

/// In the record, a byte that is uninitialised and was no mere copy: see [`Datum::spoiled`].
pub const SPOILED: u8 = 0x5a;

/// Zeroed bytes that many threads may reach through raw pointers.
pub struct Bytes {
    data: NonNull<u8>,
    layout: Layout,
}

// SAFETY: `Bytes` owns its memory and only hands out raw pointers.
unsafe impl Send for Bytes {}
// SAFETY: as above.
unsafe impl Sync for Bytes {}

impl Bytes {
    /// At least `size` bytes, in whole aligned 16-byte units.
    pub fn zeroed(size: u64) -> Option<Self> {
        // A greater alignment would make the allocator write the zeros itself.
        let layout = Layout::from_size_align(usize::try_from(size).ok()?.max(1), 16)
            .ok()?
            .pad_to_align();
        // SAFETY: the size is not zero.
        let data = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        Some(Self { data, layout })
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.data.as_ptr()
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        // SAFETY: `zeroed` allocated the memory with this layout.
        unsafe { alloc::dealloc(self.data.as_ptr(), self.layout) }
    }
}

/// Up to 64 bits, and what is known of their initialisation.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Datum {
    pub value: u64,
    pub undefined: u64,
    /// The uninitialised bits were used as a number. Padding is only ever copied, so it never is.
    pub spoiled: bool,
}

impl Datum {
    #[cold]
    fn recorded(value: u64, record: u64, size: u64) -> Self {
        let bytes = record.to_le_bytes();
        let defined = u64::from_le_bytes(bytes.map(|byte| if byte == SPOILED { 0 } else { byte }));
        Self {
            value,
            undefined: !defined & low_bits(8 * size),
            spoiled: bytes.contains(&SPOILED),
        }
    }

    pub fn defined(value: u64) -> Self {
        Self {
            value,
            ..Self::default()
        }
    }
}

/// An address in some storage, and the matching address in its record, which is null if none is kept.
#[derive(Clone, Copy)]
pub struct Cursor {
    pub data: *mut u8,
    pub record: *mut u8,
}

/// Runs `$body` with `$cell` as the atomic integer of `$size` bytes at `$pointer`.
macro_rules! with_cell {
    ($pointer:expr, $size:expr, |$cell:ident| $body:expr) => {
        match $size {
            1 => with_cell!(AtomicU8, $pointer, $cell, $body),
            2 => with_cell!(AtomicU16, $pointer, $cell, $body),
            4 => with_cell!(AtomicU32, $pointer, $cell, $body),
            _ => with_cell!(AtomicU64, $pointer, $cell, $body),
        }
    };
    ($atomic:ty, $pointer:expr, $cell:ident, $body:expr) => {{
        // SAFETY: the callers of `Cursor`'s methods promise live, aligned memory.
        let $cell = unsafe { <$atomic>::from_ptr($pointer.cast()) };
        $body
    }};
}

/// Each method needs `size` to be 1, 2, 4 or 8, and that many live bytes, aligned to it, in the data and the record.
#[expect(
    clippy::useless_conversion,
    reason = "one body serves integers of every size"
)]
impl Cursor {
    pub const NOWHERE: Self = Self {
        data: std::ptr::null_mut(),
        record: std::ptr::null_mut(),
    };

    #[inline]
    pub fn at(self, offset: u64) -> Self {
        let record = if self.record.is_null() {
            self.record
        } else {
            self.record.wrapping_add(offset as usize)
        };
        Self {
            data: self.data.wrapping_add(offset as usize),
            record,
        }
    }

    #[inline(always)]
    pub unsafe fn read(self, size: u64) -> Datum {
        let value = with_cell!(self.data, size, |cell| u64::from(cell.load(Relaxed)));
        if self.record.is_null() {
            return Datum::defined(value);
        }
        let record = with_cell!(self.record, size, |cell| u64::from(cell.load(Relaxed)));
        if record == low_bits(8 * size) {
            return Datum::defined(value);
        }
        // Most stores meet memory that was never written.
        if record == 0 {
            return Datum {
                value,
                undefined: low_bits(8 * size),
                spoiled: false,
            };
        }
        Datum::recorded(value, record, size)
    }

    #[inline(always)]
    pub unsafe fn write(self, size: u64, datum: Datum) {
        // SAFETY: the caller's promise.
        unsafe { self.write_record(size, datum) };
        with_cell!(self.data, size, |cell| cell
            .store(datum.value as _, Relaxed));
    }

    /// Stores `new` if the value is still `old`, as one step even for the host's threads.
    pub unsafe fn replace(self, size: u64, old: u64, new: Datum) -> bool {
        let replaced = with_cell!(self.data, size, |cell| cell
            .compare_exchange(old as _, new.value as _, SeqCst, SeqCst)
            .is_ok());
        if replaced {
            // SAFETY: the caller's promise.
            unsafe { self.write_record(size, new) };
        }
        replaced
    }

    #[inline(always)]
    unsafe fn write_record(self, size: u64, datum: Datum) {
        if self.record.is_null() {
            return;
        }
        let mut record = !datum.undefined;
        if datum.undefined != 0 {
            record = u64::from_le_bytes(record.to_le_bytes().map(|byte| match byte {
                0 if datum.spoiled => SPOILED,
                // The same pattern of initialised bits must not read as the mark.
                SPOILED => SPOILED | 1,
                _ => byte,
            }));
        }
        with_cell!(self.record, size, |cell| cell.store(record as _, Relaxed));
    }
}
