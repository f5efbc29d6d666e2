//! One thread's local memory.

use crate::check::Checks;
use crate::memory::Cursor;
use crate::program::Function;

/// The lowest local address in use.
pub const BOTTOM: u32 = 256;
/// The stack pointer of a thread that uses no stack.
const FIRST_POINTER: u64 = 0xff_fc00;
/// The distance between frames.
const GAP: u32 = 64;

/// A local variable, a frame's parameters or an `alloca`.
#[derive(Clone, Copy)]
struct Region {
    start: u32,
    end: u32,
    /// The stack that a card would be using, up to and with this region.
    used: u64,
}

#[derive(Default)]
pub struct Stack {
    data: Vec<u64>,
    /// Empty when checks are off.
    record: Vec<u64>,
    regions: Vec<Region>,
}

impl Stack {
    pub fn top(&self) -> u32 {
        self.regions
            .last()
            .map_or(BOTTOM, |region| region.end + GAP)
    }

    pub fn contents(&self) -> &[u64] {
        &self.data[..self.data.len().min(self.top() as usize / 8)]
    }

    pub fn used(&self) -> u64 {
        self.regions.last().map_or(0, |region| region.used)
    }

    /// What `stacksave` gives. As on a card, it falls by all that a call takes.
    pub fn pointer(&self) -> u64 {
        FIRST_POINTER - self.used()
    }

    /// Goes back to an earlier [`pointer`](Self::pointer), unless that would take away anything up to `frame_end`.
    pub fn restore(&mut self, pointer: u64, frame_end: u32) -> bool {
        let kept = self
            .regions
            .partition_point(|region| region.used + pointer <= FIRST_POINTER);
        let is_valid = match self.regions.get(kept) {
            Some(region) => region.start > frame_end,
            None => pointer == self.pointer(),
        };
        if is_valid {
            self.regions.truncate(kept);
        }
        is_valid
    }

    /// Adds an uninitialised region, which starts at or above the top.
    pub fn push(&mut self, start: u32, size: u32, cost: u32, checks: Checks) {
        let end = start + size;
        self.regions.push(Region {
            start,
            end,
            used: self.used() + u64::from(cost),
        });
        let words = start as usize / 8..end.div_ceil(8) as usize;
        if self.data.len() < words.end {
            self.data.resize(words.end, 0);
            self.record
                .resize(if checks.are_on() { words.end } else { 0 }, 0);
        }
        if checks.are_on() {
            self.record[words].fill(0);
        }
    }

    pub fn push_frame(&mut self, base: u32, function: &Function, checks: Checks) {
        for local in &function.locals {
            self.push(base + local.offset, local.size, 0, checks);
        }
        if let Some(area) = function.parameter_area {
            self.push(base + area.offset, area.size, function.stack_cost(), checks);
        }
    }

    pub fn pop_from(&mut self, address: u32) {
        while self
            .regions
            .pop_if(|region| region.start >= address)
            .is_some()
        {}
    }

    /// Where some bytes are, if one region holds them all. The place is valid until the next push.
    #[inline]
    pub fn place(&mut self, address: u64, size: u64) -> Option<Cursor> {
        let region = self.regions[..self
            .regions
            .partition_point(|region| u64::from(region.start) <= address)]
            .last()?;
        let record = if self.record.is_empty() {
            std::ptr::null_mut()
        } else {
            self.record.as_mut_ptr().cast()
        };
        (address.saturating_add(size) <= region.end.into()).then(|| {
            Cursor {
                data: self.data.as_mut_ptr().cast(),
                record,
            }
            .at(address)
        })
    }

    /// Says where an address that fits no region lies.
    pub fn diagnose(&self, address: u64) -> String {
        let distance = |region: &Region| {
            address
                .abs_diff(region.start.into())
                .min(address.abs_diff(region.end.into()))
        };
        match self
            .regions
            .iter()
            .filter(|region| region.start < region.end)
            .min_by_key(|region| distance(region))
        {
            Some(region) if address < u64::from(self.top()) + 256 || self.regions.len() <= 2 => {
                super::locate::relative(
                    address as i32 as i64 - i64::from(region.start),
                    region.end - region.start,
                    "a local variable",
                )
            }
            _ => "is in no local variable; the function that owned it may have returned".into(),
        }
    }

    /// Copies bytes between two regions, as initialised as they are.
    pub fn copy(&mut self, from: u32, to: u32, size: u32) {
        for words in [&mut self.data, &mut self.record]
            .into_iter()
            .filter(|words| !words.is_empty())
        {
            // SAFETY: any words can be seen as eight times as many bytes.
            let bytes = unsafe {
                std::slice::from_raw_parts_mut(words.as_mut_ptr().cast::<u8>(), words.len() * 8)
            };
            bytes.copy_within(from as usize..(from + size) as usize, to as usize);
        }
    }
}
