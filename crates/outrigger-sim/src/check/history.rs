//! Who last wrote and read each piece of memory in this launch.
//!
//! A page's history exists only once the page is touched, and has one entry for each piece as large as its smallest
//! access. Each piece remembers one writer and two readers.

use std::ops::Range;
use std::sync::{Mutex, OnceLock};

use super::lag::Lags;
use crate::lock;
use crate::program::op::Pc;

pub const PAGE: u64 = 1024;
const PAGES_PER_CHUNK: u64 = 256;

/// One access. A clock of 0 means none.
#[derive(Clone, Copy, Default)]
pub struct Record {
    pub block: u32,
    pub clock: u32,
    site: u32,
}

impl Record {
    pub fn new(block: u32, clock: u32, pc: Pc, thread: u32) -> Self {
        Self {
            block,
            clock,
            site: pc << 10 | thread,
        }
    }

    pub fn of_lane(self, lane: usize) -> Self {
        Self {
            site: self.site + lane as u32,
            ..self
        }
    }

    pub fn pc(self) -> Pc {
        self.site >> 10
    }

    pub fn thread(self) -> u32 {
        self.site % 1024
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Read,
    Write,
    /// A store of the value that was already there. Threads often do that together, harmlessly.
    Rewrite,
}

#[derive(Default)]
pub struct Page {
    /// The base-2 logarithm of a piece's size.
    shift: u32,
    writes: Vec<Record>,
    reads: Vec<Record>,
    /// Empty until some piece has two readers.
    other_reads: Vec<Record>,
    /// Only in global memory.
    pub lags: Lags,
}

impl Page {
    pub fn clear(&mut self) {
        self.writes.clear();
        self.reads.clear();
        self.other_reads.clear();
    }

    pub fn was_read(&self, byte: u64) -> bool {
        let read = self.reads.get((byte >> self.shift) as usize);
        read.is_some_and(|read| read.clock != 0)
    }

    /// Notes an access to some bytes of the page, or gives an earlier one that it races with.
    #[inline(always)]
    pub fn note(
        &mut self,
        bytes: Range<u64>,
        effect: Effect,
        now: Record,
        precedes: impl Fn(Record) -> bool,
        may_overlap: impl Fn(Record) -> bool,
    ) -> Option<Record> {
        let shift = (bytes.start | bytes.end).trailing_zeros();
        let is_missing = if effect == Effect::Write {
            self.writes.is_empty()
        } else {
            self.reads.is_empty()
        };
        if is_missing || shift < self.shift {
            self.prepare(shift.min((bytes.end - bytes.start).ilog2()), effect);
        }
        let races =
            |earlier: Record| earlier.clock != 0 && !precedes(earlier) && !may_overlap(earlier);
        for piece in (bytes.start >> self.shift) as usize..(bytes.end >> self.shift) as usize {
            if let Some(write) = self.writes.get_mut(piece).filter(|write| races(**write)) {
                if effect != Effect::Rewrite {
                    return Some(*write);
                }
                // Each of the writers may read the value back.
                *write = Record::default();
            }
            if effect == Effect::Write {
                for reads in [&self.reads, &self.other_reads] {
                    if let Some(&read) = reads.get(piece).filter(|read| races(**read)) {
                        return Some(read);
                    }
                }
                self.writes[piece] = now;
            } else if self.reads[piece].clock == 0 || precedes(self.reads[piece]) {
                self.reads[piece] = now;
            } else {
                if self.other_reads.is_empty() {
                    self.other_reads = vec![Record::default(); self.reads.len()];
                }
                self.other_reads[piece] = now;
            }
        }
        None
    }

    #[cold]
    fn prepare(&mut self, shift: u32, effect: Effect) {
        if self.writes.is_empty() && self.reads.is_empty() {
            self.shift = shift;
        } else if shift < self.shift {
            for pieces in [&mut self.writes, &mut self.reads, &mut self.other_reads] {
                let parts = |&piece| std::iter::repeat_n(piece, 1 << (self.shift - shift));
                *pieces = pieces.iter().flat_map(parts).collect();
            }
            self.shift = shift;
        }
        let pieces = PAGE as usize >> self.shift;
        match effect {
            Effect::Write => self.writes.resize(pieces, Record::default()),
            _ => self.reads.resize(pieces, Default::default()),
        }
    }
}

/// The pages of one allocation, which all cores share.
pub struct History {
    pages: u64,
    chunks: Box<[OnceLock<Chunk>]>,
}

type Chunk = Box<[Mutex<Page>]>;

impl History {
    /// Pages start at aligned addresses, which the allocation may not.
    pub fn new(size: u64) -> Self {
        let pages = size / PAGE + 2;
        Self {
            pages,
            chunks: (0..pages.div_ceil(PAGES_PER_CHUNK))
                .map(|_| OnceLock::new())
                .collect(),
        }
    }

    /// Visits each run of bytes that one op was the last to write, or among the last to read. Offsets count from the
    /// start of the first page.
    pub fn visit(&self, mut visit: impl FnMut(Range<u64>, Effect, Pc)) {
        let chunks = (0..).step_by(PAGES_PER_CHUNK as usize).zip(&self.chunks);
        let chunks = chunks.filter_map(|(first, chunk)| Some((first..).zip(chunk.get()?)));
        for (number, page) in chunks.flatten() {
            let page = lock(page);
            for (records, effect) in [
                (&page.writes, Effect::Write),
                (&page.reads, Effect::Read),
                (&page.other_reads, Effect::Read),
            ] {
                let op = |record: &Record| (record.clock != 0).then(|| record.pc());
                let mut start = number * PAGE;
                for run in records.chunk_by(|a, b| op(a) == op(b)) {
                    let end = start + ((run.len() as u64) << page.shift);
                    if let Some(pc) = op(&run[0]) {
                        visit(start..end, effect, pc);
                    }
                    start = end;
                }
            }
        }
    }

    pub fn page(&self, index: u64) -> &Mutex<Page> {
        let chunk = self.chunks[(index / PAGES_PER_CHUNK) as usize].get_or_init(|| {
            (0..self.pages.min(PAGES_PER_CHUNK))
                .map(|_| Mutex::default())
                .collect()
        });
        &chunk[(index % PAGES_PER_CHUNK) as usize]
    }
}
