//! One allocation: its bytes, and which of them are initialised.

use std::fmt;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use super::PAGE;
use super::bytes::{Bytes, Cursor, SPOILED};
use super::mirror::Mirror;
use crate::check::Checks;
use crate::lock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Managed,
    Pinned,
    Registered,
    /// From `malloc` in a kernel.
    Heap,
    Variable,
    Constant,
    /// What a graph's conditional node goes by.
    Condition,
}

impl Kind {
    pub fn host_can_reach(self) -> bool {
        matches!(self, Self::Managed | Self::Pinned | Self::Registered)
    }
}

pub struct Allocation {
    pub kind: Kind,
    pub base: u64,
    pub size: u64,
    pub freed: AtomicBool,
    name: Option<String>,
    data: NonNull<u8>,
    _owner: Option<Bytes>,
    /// With the checks on, it holds memory that the host reaches.
    pub mirror: Option<Mirror>,
    /// The host's own stores cannot be seen, so memory that it reaches has no record.
    record: Option<Bytes>,
    suspects: Mutex<Vec<Suspect>>,
}

/// A store of spoiled values, and the report to give if the host ever reads them.
#[derive(Clone)]
struct Suspect {
    store: (u64, u32),
    bytes: Range<u64>,
    report: String,
}

const MAX_SUSPECTS: usize = 64;

// SAFETY: the memory behind `data` lives as long as the allocation, and is only reached through raw pointers.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// Without a `base`, the address is the host's.
    pub(super) fn new(
        kind: Kind,
        base: Option<u64>,
        size: u64,
        name: Option<&str>,
        checks: Checks,
    ) -> Option<Self> {
        if base.is_none()
            && checks.are_on()
            && let Some(mirror) = Mirror::new(size)
        {
            // SAFETY: the allocation keeps `mirror`.
            let borrowed = unsafe { Self::borrowed(NonNull::new(mirror.as_ptr())?, size) };
            return Some(Self {
                kind,
                base: mirror.base,
                name: name.map(Into::into),
                mirror: Some(mirror),
                ..borrowed
            });
        }
        // The page that follows keeps an overrun out of the next allocation.
        let owner = Bytes::zeroed(size + if base.is_some() { 0 } else { 2 * PAGE })?;
        let skipped = if base.is_some() {
            0
        } else {
            (owner.as_ptr() as u64).wrapping_neg() % PAGE
        };
        let data = NonNull::new(owner.as_ptr().wrapping_add(skipped as usize))?;
        let record = if checks.are_on() && matches!(kind, Kind::Device | Kind::Heap) {
            Some(Bytes::zeroed(size)?)
        } else {
            None
        };
        // SAFETY: the allocation keeps `owner`.
        let borrowed = unsafe { Self::borrowed(data, size) };
        Some(Self {
            kind,
            base: base.unwrap_or(borrowed.base),
            name: name.map(Into::into),
            _owner: Some(owner),
            record,
            ..borrowed
        })
    }

    /// The memory must outlive every use of the allocation.
    pub(super) unsafe fn borrowed(data: NonNull<u8>, size: u64) -> Self {
        Self {
            kind: Kind::Registered,
            base: data.as_ptr() as u64,
            size,
            freed: AtomicBool::new(false),
            name: None,
            data,
            _owner: None,
            mirror: None,
            record: None,
            suspects: Mutex::default(),
        }
    }

    pub(super) fn device_bytes(&self) -> u64 {
        if matches!(self.kind, Kind::Pinned | Kind::Registered) {
            0
        } else {
            self.size
        }
    }

    pub fn forget_values(&self) {
        if let Some(record) = &self.record {
            // SAFETY: the record is as long as the data.
            unsafe { record.as_ptr().write_bytes(0, self.size as usize) };
        }
    }

    pub fn place(&self) -> Cursor {
        Cursor {
            data: self.data.as_ptr(),
            record: self.record.as_ref().map_or(ptr::null_mut(), Bytes::as_ptr),
        }
    }

    fn span(&self, offset: u64, length: usize) -> Cursor {
        assert!(
            offset <= self.size && length as u64 <= self.size - offset,
            "a copy was not checked against its allocation"
        );
        self.place().at(offset)
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) {
        // SAFETY: a slice is readable.
        unsafe { self.copy_from(offset, bytes.as_ptr(), bytes.len()) }
    }

    /// `source` must be readable for `length` bytes.
    pub unsafe fn copy_from(&self, offset: u64, source: *const u8, length: usize) {
        let to = self.span(offset, length);
        // SAFETY: `span` checked the range, in which the record is as long as the data.
        unsafe {
            ptr::copy(source, to.data, length);
            if !to.record.is_null() {
                to.record.write_bytes(0xff, length);
            }
        }
    }

    /// `target` must be writable for `length` bytes.
    pub unsafe fn copy_to(&self, offset: u64, target: *mut u8, length: usize) {
        // SAFETY: `span` checks the range.
        unsafe { ptr::copy(self.span(offset, length).data, target, length) }
    }

    /// Copies bytes from another allocation, as initialised as they are there.
    pub fn copy_within_device(
        &self,
        offset: u64,
        source: &Self,
        source_offset: u64,
        length: usize,
    ) {
        let (from, to) = (
            source.span(source_offset, length),
            self.span(offset, length),
        );
        if from.record.is_null() || to.record.is_null() {
            // SAFETY: `span` checked the range.
            return unsafe { self.copy_from(offset, from.data, length) };
        }
        // SAFETY: `span` checked both ranges, and both have records.
        unsafe {
            ptr::copy(from.data, to.data, length);
            ptr::copy(from.record, to.record, length);
        }
        let suspects = lock(&source.suspects).clone();
        for suspect in suspects {
            self.suspect(suspect.store, offset..offset + length as u64, || {
                suspect.report
            });
        }
    }

    /// Notes that a store, known by its launch and its op, left spoiled bytes.
    pub fn suspect(&self, store: (u64, u32), bytes: Range<u64>, report: impl FnOnce() -> String) {
        let mut suspects = lock(&self.suspects);
        if let Some(known) = suspects.iter_mut().find(|known| known.store == store) {
            known.bytes = known.bytes.start.min(bytes.start)..known.bytes.end.max(bytes.end);
            return;
        }
        if suspects.len() == MAX_SUSPECTS {
            suspects.remove(0);
        }
        suspects.push(Suspect {
            store,
            bytes,
            report: report(),
        });
    }

    /// The report for the first spoiled byte in a range, if there is one.
    pub fn spoiled(&self, offset: u64, length: usize) -> Option<String> {
        let suspects = lock(&self.suspects);
        let latest = suspects.last()?;
        let record = NonNull::new(self.span(offset, length).record)?;
        // SAFETY: `span` checked the range.
        let first = offset
            + (0..length).find(|&index| unsafe { record.add(index).read() } == SPOILED)? as u64;
        let suspect = suspects
            .iter()
            .rfind(|suspect| suspect.bytes.contains(&first))
            .unwrap_or(latest);
        Some(format!(
            "{}\n  the host then read it, at byte {first} of {self}",
            suspect.report
        ))
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, base) = (self.size, self.base);
        let kind = match (self.kind, &self.name) {
            (_, Some(name)) => return write!(f, "the {size}-byte variable `{name}`"),
            (Kind::Managed, _) => "managed",
            (Kind::Pinned | Kind::Registered, _) => "pinned",
            (Kind::Heap, _) => "heap",
            _ => "device",
        };
        write!(f, "the {size}-byte {kind} allocation at {base:#x}")
    }
}
