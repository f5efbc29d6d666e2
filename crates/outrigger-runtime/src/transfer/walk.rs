//! Follows a capture plan through host memory.

use std::collections::HashSet;
use std::sync::Arc;

use outrigger_abi::captures::{Extent, List, Part, PartKind, Place, Plan, Relative, ShapeId, Tree};

use super::atomics::Cells;
use super::kept::{self, Mirror};
use crate::{Device, Error, ErrorKind, memory};

const WORD: usize = size_of::<usize>();

/// Host memory that a kernel can reach through one pointer.
pub struct Span {
    pub start: usize,
    pub bytes: usize,
    pub align: usize,
    pub role: Role,
    /// Where the device has it already, if it does.
    pub kept: Option<u64>,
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
    /// The pointers inside those spans that lead to a device's own memory.
    pub buffers: Vec<u64>,
    pub atomics: Vec<Cells>,
}

/// Values that are still to be looked into: their address, their shape and their number.
type Run = (usize, ShapeId, usize);

/// A walk in progress. It keeps its own stack, since a linked list may be of any length.
pub struct Walk<'a> {
    plan: &'a Plan,
    route: &'a [bool],
    device: &'a Device,
    mirrors: &'a [Arc<Mirror>],
    pending: Vec<Run>,
    /// Shared and cyclic data is looked into once.
    seen: HashSet<Run>,
    pub reach: Reach,
}

impl<'a> Walk<'a> {
    /// `route` says which shapes to look inside.
    ///
    /// # Safety
    ///
    /// Every address that the walk is given must hold a live value of the shape or part that is given with it.
    pub unsafe fn new(
        plan: &'a Plan,
        route: &'a [bool],
        device: &'a Device,
        mirrors: &'a [Arc<Mirror>],
    ) -> Self {
        Walk {
            plan,
            route,
            device,
            mirrors,
            pending: Vec::new(),
            seen: HashSet::new(),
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
        self.reach
            .slots
            .retain(|slot| kept::find(self.mirrors, slot.0, WORD).is_none());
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
            PartKind::Unknown { ref name } => self.unknown(name)?,
            PartKind::Array { item } => {
                self.look_into(at, item, (part.size / self.plan[item].size) as usize)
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
                    self.look_into(at, shape, 1);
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
                    self.look_into(beside(at, items), item, length)
                }
                _ => self.look_into(at, spilled, 1),
            },
            PartKind::Pointer { .. } => {
                let span = self.pointer(at, &part.kind)?;
                match span {
                    Some(span) => self.reach.slots.push((at, span)),
                    None => self.reach.buffers.push(self.word(at) as u64),
                }
            }
        }
        Ok(())
    }

    /// Lets a value be used in place, unless it could hold a buffer that the host cannot read.
    fn unknown(&self, name: &str) -> Result<(), Error> {
        if self.device.memory()?.is_none() && !memory::is_any_on_a_device() {
            return Ok(());
        }
        let message = format!(
            "it reaches a `{name}`, whose fields rustc's debug info leaves out, as it does for a generic type inside \
             another instance of itself; put the inner one in a struct without generic parameters"
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Follows the pointer at `slot`. Gives the span that it points into, or `None` if it needs no translation.
    pub fn pointer(&mut self, slot: usize, kind: &PartKind) -> Result<Option<usize>, Error> {
        let &PartKind::Pointer { item, ref extent } = kind else {
            unreachable!("only pointers are followed")
        };
        let (address, size, align) = (
            self.word(slot),
            self.plan[item].size as usize,
            self.plan[item].align as usize,
        );
        let field = |field: Relative| self.word(beside(slot, field));
        Ok(match *extent {
            Extent::One => self.items(address, item, 1),
            Extent::Slice {
                length,
                header: None,
            } => self.items(address, item, field(length)),
            Extent::Slice {
                length,
                header: Some(header),
            } => {
                let (length, header) = (field(length), &self.plan[header]);
                let skipped = (header.size as usize).next_multiple_of(align);
                self.look_into(address + skipped, item, length);
                self.span(
                    address,
                    skipped + length * size,
                    align.max(header.align as usize),
                )
            }
            Extent::Between { start, end } => {
                self.items(field(start), item, (field(end) - field(start)) / size)
            }
            Extent::Ring {
                capacity,
                head,
                length,
            } => {
                let (capacity, head, length) = (field(capacity), field(head), field(length));
                let unwrapped = length.min(capacity - head);
                self.look_into(address + head * size, item, unwrapped);
                self.look_into(address, item, length - unwrapped);
                self.span(address, capacity * size, align)
            }
            Extent::Table { bucket_mask } => self.table(address, item, field(bucket_mask)),
            Extent::Tree(ref tree) => self.node(address, field(tree.height), item, tree),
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
                    if let PartKind::Unknown { name } = &part.kind {
                        self.unknown(name)?;
                    }
                }
                let span = if owner == Place::BORROWED {
                    self.items(address, item, length)
                } else {
                    None
                };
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
    pub fn items(&mut self, start: usize, shape: ShapeId, count: usize) -> Option<usize> {
        self.look_into(start, shape, count);
        self.span(
            start,
            count * self.plan[shape].size as usize,
            self.plan[shape].align as usize,
        )
    }

    fn table(&mut self, control: usize, item: ShapeId, bucket_mask: usize) -> Option<usize> {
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
        for bucket in (0..buckets).filter(|_| self.route[item.index()]) {
            if self.number(control + bucket, 1) & FREE == 0 {
                self.look_into(control - (bucket + 1) * size, item, 1);
            }
        }
        self.span(
            control - buckets * size,
            buckets * size + buckets + GROUP,
            align.max(GROUP),
        )
    }

    fn node(&mut self, node: usize, height: usize, key: ShapeId, tree: &Tree) -> Option<usize> {
        let at = |offset: u64| node + offset as usize;
        let length = self.number(at(tree.length), 2) as usize;
        self.look_into(at(tree.keys), key, length);
        self.look_into(at(tree.values), tree.value, length);
        let size = if height == 0 {
            tree.leaf_size
        } else {
            tree.branch_size
        };
        let span = self.span(node, size as usize, tree.align as usize)?;
        for edge in (0..=length)
            .filter(|_| height != 0)
            .map(|index| at(tree.edges) + index * WORD)
        {
            let child = self.word(edge);
            let child_span = self.node(child, height - 1, key, tree)?;
            self.reach
                .slots
                .extend([(edge, child_span), (child + tree.parent as usize, span)]);
        }
        Some(span)
    }

    fn strided(&mut self, origin: usize, item: ShapeId, axes: &[(usize, isize)]) -> Option<usize> {
        let (size, align) = (
            self.plan[item].size as isize,
            self.plan[item].align as usize,
        );
        if axes.iter().any(|axis| axis.0 == 0) {
            return None;
        }
        if self.route[item.index()] {
            let along = |(length, stride): (usize, isize)| {
                (0..length as isize).map(move |index| index * stride * size)
            };
            let offsets = axes.iter().fold(vec![0], |offsets: Vec<isize>, &axis| {
                offsets
                    .into_iter()
                    .flat_map(|base| along(axis).map(move |offset| base + offset))
                    .collect()
            });
            offsets
                .into_iter()
                .for_each(|offset| self.look_into(origin.wrapping_add_signed(offset), item, 1));
        }
        let reaches = axes
            .iter()
            .map(|&(length, stride)| (length as isize - 1) * stride * size);
        let (below, above) = reaches.fold((0, 0), |(below, above), reach| {
            (below + reach.min(0), above + reach.max(0))
        });
        self.span(
            origin.wrapping_add_signed(below),
            (above - below + size) as usize,
            align,
        )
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

    fn span(&mut self, start: usize, bytes: usize, align: usize) -> Option<usize> {
        self.reach.spans.push(Span {
            start,
            bytes,
            align,
            role: Role::Input,
            kept: kept::find(self.mirrors, start, bytes).filter(|&copy| {
                copy.abs_diff(start as u64)
                    .is_multiple_of(align.max(1) as u64)
            }),
        });
        Some(self.reach.spans.len() - 1)
    }

    fn look_into(&mut self, start: usize, shape: ShapeId, count: usize) {
        let is_kept =
            || kept::find(self.mirrors, start, count * self.plan[shape].size as usize).is_some();
        if count != 0
            && self.route[shape.index()]
            && !is_kept()
            && self.seen.insert((start, shape, count))
        {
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
