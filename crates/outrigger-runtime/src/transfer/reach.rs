//! What a walk has found.

use std::ops::Range;

use outrigger_abi::captures::{Hold, Omission, ReasonId, ShapeId};

use super::atomics::Cells;

/// Memory that a kernel can reach through one pointer.
#[derive(Clone)]
pub struct Span {
    pub start: usize,
    pub bytes: usize,
    pub align: usize,
    pub role: Role,
    /// Where the other side has it already, if it does.
    pub kept: Option<u64>,
    pub hold: Hold,
    /// Whether others may own bytes between its items.
    pub has_holes: bool,
}

impl Span {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.bytes
    }
}

/// Which ways a [`Span`] is copied. Of two with the same bytes, the first counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// To the device.
    Input,
    /// An allocation that an output owns: both ways, unless the loop frees it.
    Owned,
    /// Both ways.
    Output,
    /// What an output has borrowed mutably: both ways.
    Lent,
    /// From the device.
    Result,
}

/// Values in a row: their address, their shape and their number.
pub type Run = (usize, ShapeId, usize);

/// A word or less that the copy has in place of the original's.
#[derive(Clone, Copy)]
pub struct Patch {
    pub address: usize,
    pub value: u64,
    pub width: u8,
}

/// A part that is left out.
pub struct Omitted {
    /// The bytes, or for a pointer the one that it points at.
    pub range: Range<usize>,
    pub how: Omission,
    pub why: ReasonId,
}

/// All that a kernel can reach.
#[derive(Default)]
pub struct Reach {
    pub spans: Vec<Span>,
    /// The addresses of pointers inside those spans, each with the span that it points into.
    pub slots: Vec<(usize, usize)>,
    /// The addresses of the pointers inside those spans that lead to a device's own memory, each with its value.
    pub buffers: Vec<(usize, u64)>,
    pub atomics: Vec<Cells>,
    pub patches: Vec<Patch>,
    pub omitted: Vec<Omitted>,
    /// The addresses of the lazy values that have not been made yet.
    pub unmade: Vec<usize>,
    /// The values that the loop writes and cannot free, if they have parts, each with its span.
    pub roots: Vec<(usize, Run)>,
    /// The `Arc`s that outputs share with others, each with how often they hold it.
    pub counted: Vec<(usize, usize)>,
    /// The pointers to code, and the raw pointers that were too odd to poison.
    pub opaque: Vec<u64>,
    pub writes_buffer: bool,
}
