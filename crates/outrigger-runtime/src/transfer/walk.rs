//! Follows a capture plan through host memory.

use std::ops::Range;

use outrigger_abi::captures::{
    Extent, List, Part, PartKind, Place, Plan, Relative, Shape, ShapeId, Tree,
};

use super::atomics::Cells;
use super::seen::Seen;
use crate::device::memory;
use crate::device::store::Store;
use crate::{Device, Error, ErrorKind};

const WORD: usize = size_of::<usize>();

/// Host memory that a kernel can reach through one pointer.
#[derive(Clone)]
pub struct Span {
    pub start: usize,
    pub bytes: usize,
    pub align: usize,
    pub role: Role,
    /// Where the device has it already, if it does.
    pub kept: Option<u64>,
    /// Whether the pointer does not own it.
    pub is_shared: bool,
    /// Whether others may own bytes between its items.
    pub has_holes: bool,
}

impl Span {
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.bytes
    }
}

/// Which ways a [`Span`] is copied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// To the device.
    Input,
    /// Both ways.
    Output,
    /// From the device.
    Result,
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
}

/// Values that are still to be looked into: their address, their shape and their number.
type Run = (usize, ShapeId, usize);

/// A walk in progress. It keeps its own stack, since a linked list may be of any length.
pub struct Walk<'a> {
    plan: &'a Plan,
    route: &'a [bool],
    device: &'a Device,
    store: Option<&'a Store>,
    pending: Vec<Run>,
    seen: Seen,
    pub reach: Reach,
}

impl<'a> Walk<'a> {
    /// `route` says which shapes to look inside. The walk goes no further where it meets what the store has.
    ///
    /// # Safety
    ///
    /// Every address that the walk is given must hold a live value of the shape or part that is given with it.
    pub unsafe fn new(
        plan: &'a Plan,
        route: &'a [bool],
        device: &'a Device,
        store: Option<&'a Store>,
    ) -> Self {
        Walk {
            plan,
            route,
            device,
            store,
            pending: Vec::new(),
            seen: Seen::default(),
            reach: Reach::default(),
        }
    }

    /// Looks into all that has been reached.
    pub fn finish(mut self) -> Result<Reach, Error> {
        while let Some((start, shape, count)) = self.pending.pop() {
            let shape = &self.plan[shape];
            match shape.parts[..] {
                // A large table of atomics is one entry.
                [
                    Part {
                        size,
                        kind: PartKind::Atomics { width },
                        ..
                    },
                ] if size == shape.size => {
                    self.reach.atomics.push(Cells {
                        start,
                        bytes: count * size as usize,
                        width,
                    });
                }
                _ => {
                    for index in 0..count {
                        let value = start + index * shape.size as usize;
                        shape
                            .parts
                            .iter()
                            .try_for_each(|part| self.part(value + part.offset as usize, part))?;
                    }
                }
            }
        }
        Ok(self.reach)
    }

    fn part(&mut self, at: usize, part: &Part) -> Result<(), Error> {
        match part.kind {
            PartKind::Atomics { width } => self.reach.atomics.push(Cells {
                start: at,
                bytes: part.size as usize,
                width,
            }),
            PartKind::Counts => {}
            PartKind::Unknown { ref what } => self.unknown(what)?,
            PartKind::Array { item } => {
                self.look_within(at, item, (part.size / self.plan[item].size) as usize)
            }
            PartKind::Variants {
                tag,
                tag_width,
                ref cases,
                otherwise,
            } => {
                let tag = self.number(beside(at, tag), tag_width);
                if let Some(shape) = cases
                    .iter()
                    .find(|case| case.0 == tag)
                    .map(|case| case.1)
                    .or(otherwise)
                {
                    self.look_within(at, shape, 1);
                }
            }
            PartKind::Spill {
                length,
                capacity,
                item,
                items,
                spilled,
            } => match self.word(beside(at, length)) {
                length if length as u64 <= capacity => {
                    self.look_within(beside(at, items), item, length)
                }
                _ => self.look_within(at, spilled, 1),
            },
            PartKind::Pointer { is_shared, .. } => match self.pointer(at, &part.kind)? {
                Some(span) => {
                    self.reach.spans[span].is_shared = is_shared;
                    self.reach.slots.push((at, span));
                }
                None => self.reach.buffers.push((at, self.word(at) as u64)),
            },
        }
        Ok(())
    }

    /// Lets a value be used in place, unless it could hold a buffer that the host cannot read.
    fn unknown(&self, what: &str) -> Result<(), Error> {
        if self.device.memory()?.is_none() && !memory::is_any_on_a_device() {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Unsupported,
            format!("it reaches {what}"),
        ))
    }

    /// Follows the pointer at `slot`. Gives the span that it points into, or `None` if it needs no translation.
    pub fn pointer(&mut self, slot: usize, kind: &PartKind) -> Result<Option<usize>, Error> {
        let &PartKind::Pointer {
            item, ref extent, ..
        } = kind
        else {
            unreachable!("only pointers are followed")
        };
        let (address, size, align) = (
            self.word(slot),
            self.plan[item].size as usize,
            self.plan[item].align as usize,
        );
        let field = |field: Relative| self.word(beside(slot, field));
        Ok(match *extent {
            Extent::One => Some(self.items(address, item, 1)),
            Extent::Slice {
                length,
                header: None,
            } => Some(self.items(address, item, field(length))),
            Extent::Slice {
                length,
                header: Some(header),
            } => {
                let (length, header) = (field(length), &self.plan[header]);
                let skipped = (header.size as usize).next_multiple_of(align);
                let align = align.max(header.align as usize);
                let span = self.span(address, skipped + length * size, align);
                self.look_into(span, (address + skipped, item, length));
                Some(span)
            }
            Extent::Between { start, end } => {
                Some(self.items(field(start), item, (field(end) - field(start)) / size))
            }
            Extent::Ring {
                capacity,
                head,
                length,
            } => {
                let (capacity, head, length) = (field(capacity), field(head), field(length));
                let unwrapped = length.min(capacity - head);
                let span = self.span(address, capacity * size, align);
                self.look_into(span, (address + head * size, item, unwrapped));
                self.look_into(span, (address, item, length - unwrapped));
                Some(span)
            }
            Extent::Table { bucket_mask } => Some(self.table(address, item, field(bucket_mask))),
            Extent::Tree(ref tree) => Some(self.node(address, field(tree.height), item, tree)),
            Extent::Strided {
                ref dimensions,
                ref strides,
            } => {
                let axes = self
                    .list(slot, dimensions)
                    .into_iter()
                    .zip(self.list(slot, strides));
                self.strided(
                    address,
                    item,
                    &axes
                        .map(|(length, stride)| (length, stride as isize))
                        .collect::<Vec<_>>(),
                )
            }
            Extent::View | Extent::Output | Extent::Fresh => {
                let length = field(std::mem::offset_of!(Place, length) as Relative);
                let owner = field(std::mem::offset_of!(Place, device) as Relative);
                self.device.check_owner(owner)?;
                for part in &self.plan[item].parts {
                    if let PartKind::Unknown { what } = &part.kind {
                        self.unknown(what)?;
                    }
                }
                let span = (owner == Place::BORROWED).then(|| self.items(address, item, length));
                span.inspect(|&span| {
                    self.reach.spans[span].role = match extent {
                        Extent::Output => Role::Output,
                        Extent::Fresh => Role::Result,
                        _ => Role::Input,
                    }
                })
            }
        })
    }

    /// Reaches `count` values in a row, and gives their span.
    pub fn items(&mut self, start: usize, shape: ShapeId, count: usize) -> usize {
        let Shape { size, align, .. } = self.plan[shape];
        let span = self.span(start, count * size as usize, align as usize);
        self.look_into(span, (start, shape, count));
        span
    }

    fn table(&mut self, control: usize, item: ShapeId, bucket_mask: usize) -> usize {
        /// The control bytes that one probe reads. That many are repeated after the last bucket's.
        const GROUP: usize = if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
            16
        } else {
            8
        };
        const FREE: u128 = 0x80;
        // A table that has never held anything shares one static group, and has no buckets.
        let buckets = if bucket_mask == 0 { 0 } else { bucket_mask + 1 };
        let (size, align) = (
            self.plan[item].size as usize,
            self.plan[item].align as usize,
        );
        let bytes = buckets * size + buckets + GROUP;
        let span = self.span(control - buckets * size, bytes, align.max(GROUP));
        if self.must_look(span, item) {
            for bucket in 0..buckets {
                if self.number(control + bucket, 1) & FREE == 0 {
                    self.look_into(span, (control - (bucket + 1) * size, item, 1));
                }
            }
        }
        span
    }

    fn node(&mut self, node: usize, height: usize, key: ShapeId, tree: &Tree) -> usize {
        let size = if height == 0 {
            tree.leaf_size
        } else {
            tree.branch_size
        };
        let span = self.span(node, size as usize, tree.align as usize);
        let at = |offset: u64| node + offset as usize;
        let length = self.number(at(tree.length), 2) as usize;
        self.look_into(span, (at(tree.keys), key, length));
        self.look_into(span, (at(tree.values), tree.value, length));
        if height != 0 && self.reach.spans[span].kept.is_none() {
            for edge in (0..=length).map(|index| at(tree.edges) + index * WORD) {
                let child = self.word(edge);
                let child_span = self.node(child, height - 1, key, tree);
                let parent = child + tree.parent as usize;
                self.reach
                    .slots
                    .extend([(edge, child_span), (parent, span)]);
            }
        }
        span
    }

    fn strided(&mut self, origin: usize, item: ShapeId, axes: &[(usize, isize)]) -> Option<usize> {
        let Shape { size, align, .. } = self.plan[item];
        if axes.iter().any(|axis| axis.0 == 0) {
            return None;
        }
        let reaches = axes.iter().map(|axis| (axis.0 as isize - 1) * axis.1);
        let below: isize = reaches.map(|reach| reach.min(0)).sum();
        let start = origin.wrapping_add_signed(below * size as isize);

        // The axes along which the items follow each other, or repeat, make up one run.
        let mut axes = Vec::from_iter(axes.iter().map(|axis| (axis.1.unsigned_abs(), axis.0)));
        axes.sort_unstable();
        let (mut run, mut outer) = (1, Vec::new());
        for (stride, length) in axes.into_iter().filter(|axis| axis.1 != 1) {
            match stride <= run {
                true => run += (length - 1) * stride,
                false => outer.push((stride * size as usize, length)),
            }
        }
        let gaps: usize = outer.iter().map(|axis| (axis.1 - 1) * axis.0).sum();
        let span = self.span(start, gaps + run * size as usize, align as usize);
        self.reach.spans[span].has_holes = !outer.is_empty();
        if self.must_look(span, item) {
            let starts = outer.iter().fold(vec![start], |starts, &(stride, length)| {
                let along = |start| (0..length).map(move |index| start + index * stride);
                starts.into_iter().flat_map(along).collect()
            });
            for start in starts {
                self.look_into(span, (start, item, run));
            }
        }
        Some(span)
    }

    fn list(&self, slot: usize, list: &List) -> Vec<usize> {
        let (words, count) = match *list {
            List::Fixed { words, count } => (beside(slot, words), count as usize),
            List::Dynamic {
                tag,
                inline_tag,
                inline_count,
                inline_words,
                boxed,
            } => {
                if self.number(beside(slot, tag), 4) == inline_tag.into() {
                    (
                        beside(slot, inline_words),
                        self.number(beside(slot, inline_count), 4) as usize,
                    )
                } else {
                    (
                        self.word(beside(slot, boxed)),
                        self.word(beside(slot, boxed) + WORD),
                    )
                }
            }
        };
        (0..count)
            .map(|index| self.word(words + index * WORD))
            .collect()
    }

    fn span(&mut self, start: usize, bytes: usize, align: usize) -> usize {
        let range = start..start + bytes;
        self.reach.spans.push(Span {
            start,
            bytes,
            align,
            role: Role::Input,
            kept: self.store.and_then(|store| store.address(&range, align)),
            is_shared: false,
            has_holes: false,
        });
        self.reach.spans.len() - 1
    }

    fn must_look(&self, span: usize, shape: ShapeId) -> bool {
        self.route[shape.index()] && self.reach.spans[span].kept.is_none()
    }

    /// Looks into those of a span's values that no other pointer has led to.
    fn look_into(&mut self, span: usize, (start, shape, count): Run) {
        if count != 0 && self.must_look(span, shape) {
            let size = self.plan[shape].size as usize;
            let look = |start, count| self.pending.push((start, shape, count));
            self.seen
                .add(shape, size, start..start + count * size, look);
        }
    }

    /// Looks into values that lie in the one at hand.
    fn look_within(&mut self, start: usize, shape: ShapeId, count: usize) {
        if count != 0 && self.route[shape.index()] {
            self.pending.push((start, shape, count));
        }
    }

    pub fn word(&self, address: usize) -> usize {
        self.number(address, WORD as u8) as usize
    }

    /// The little-endian number of `size` bytes at an address.
    pub fn number(&self, address: usize, size: u8) -> u128 {
        let mut bytes = [0; 16];
        // SAFETY: by the contract of `new` the bytes are readable. A kernel may load a word that is partly padding,
        // so they are copied as bytes, and `black_box` keeps the optimiser from reasoning about their values.
        unsafe {
            bytes[..size.into()]
                .as_mut_ptr()
                .copy_from(std::ptr::with_exposed_provenance(address), size.into())
        };
        u128::from_le_bytes(std::hint::black_box(bytes))
    }
}

fn beside(address: usize, distance: Relative) -> usize {
    address.wrapping_add_signed(distance as isize)
}
