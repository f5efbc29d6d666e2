//! Follows a capture plan through host memory, or through what a launch has left in its outputs.

mod extents;

use std::collections::BTreeMap;
use std::sync::{LazyLock, Once};

use outrigger_abi::captures::{
    ADDRESS_BITS, Hold, Omission, POISON, Part, PartKind, Plan, ReasonId, Relative, ShapeId,
};

use super::atomics::Cells;
use super::image::Image;
use super::reach::{Omitted, Patch, Reach, Role, Run, Span};
use super::seen::Seen;
use crate::device::store::Store;
use crate::program::Loop;
use crate::{Device, Error, ErrorKind};

const WORD: usize = size_of::<usize>();
/// A smaller pointer is null, or dangles at its type's alignment.
pub const LOWEST_ADDRESS: usize = 4096;

/// What a walk goes through.
#[derive(Clone, Copy)]
pub enum Terrain<'a> {
    /// Host memory that a kernel uses in place.
    InPlace,
    /// Host memory that is to be copied. The walk goes no further where it meets what the store has.
    ToCopy(Option<&'a Store>),
    /// The device's memory after a launch. The walk goes no further where it meets what the host has.
    Returned(&'a Image<'a>),
}

/// What a pointer becomes on the other side.
pub enum Followed {
    /// An address in this span.
    Span(usize),
    /// It stays as it is, as a buffer's does.
    Same,
    Word(u64),
}

/// A walk in progress. It keeps its own stack, since a linked list may be of any length.
pub struct Walk<'a> {
    plan: &'a Plan,
    program: &'a Loop,
    route: &'a [bool],
    device: &'a Device,
    terrain: Terrain<'a>,
    /// Each with whether it belongs to an output.
    pending: Vec<(Run, bool)>,
    seen: Seen,
    /// The pointers in outputs to each `Arc` that others may hold too.
    holders: BTreeMap<usize, Vec<(usize, &'a PartKind)>>,
    /// Those of the pointer that is being followed.
    role: Role,
    hold: Hold,
    /// Whether that pointer was reached through a kept value, which is therefore alive with all that it borrows.
    pub is_within_kept: bool,
    pub reach: Reach,
}

impl<'a> Walk<'a> {
    /// `route` says which shapes to look inside.
    ///
    /// # Safety
    ///
    /// Every address that the walk is given must hold a live value of the shape or part that is given with it.
    pub unsafe fn new(
        program: &'a Loop,
        route: &'a [bool],
        device: &'a Device,
        terrain: Terrain<'a>,
    ) -> Self {
        Walk {
            plan: program.plan(),
            program,
            route,
            device,
            terrain,
            pending: Vec::new(),
            seen: Seen::default(),
            holders: BTreeMap::new(),
            role: Role::Input,
            hold: Hold::Owned,
            is_within_kept: false,
            reach: Reach::default(),
        }
    }

    /// Looks into all that has been reached.
    pub fn finish(mut self) -> Result<Reach, Error> {
        self.drain()?;
        for (address, holders) in std::mem::take(&mut self.holders) {
            self.reach.counted.push((address, holders.len()));
            holders
                .into_iter()
                .try_for_each(|(slot, kind)| self.slot(slot, kind, Role::Input))?;
        }
        self.drain()?;
        Ok(self.reach)
    }

    fn drain(&mut self) -> Result<(), Error> {
        while let Some(((start, id, count), is_own)) = self.pending.pop() {
            let shape = &self.plan[id];
            // A large table of atomics is one entry.
            if self.plan.run_of(id).is_some() {
                self.part(
                    start,
                    count * shape.size as usize,
                    &shape.parts[0].kind,
                    is_own,
                )?;
                continue;
            }
            for index in 0..count {
                for Part { offset, size, kind } in &shape.parts {
                    let at = start + index * shape.size as usize + *offset as usize;
                    self.part(at, *size as usize, kind, is_own)?;
                }
            }
        }
        Ok(())
    }

    fn part(
        &mut self,
        at: usize,
        bytes: usize,
        kind: &'a PartKind,
        is_own: bool,
    ) -> Result<(), Error> {
        let within = match *kind {
            PartKind::Atomics { width } if !is_own => {
                self.reach.atomics.push(Cells {
                    start: at,
                    bytes,
                    width,
                });
                None
            }
            PartKind::Atomics { .. } | PartKind::Counts => None,
            PartKind::Code => return self.opaque(at),
            PartKind::LeftOut { how, why } => return self.left_out(at, bytes, how, why),
            PartKind::Array { item } => Some((at, item, bytes / self.plan[item].size as usize)),
            PartKind::Variants {
                tag,
                tag_width,
                ref cases,
                otherwise,
            } => {
                let tag = self.number(beside(at, tag), tag_width);
                let case = cases.iter().find(|case| case.0 == tag);
                case.map(|case| case.1)
                    .or(otherwise)
                    .map(|shape| (at, shape, 1))
            }
            PartKind::Spill {
                length,
                capacity,
                item,
                items,
                spilled,
            } => Some(match self.word(beside(at, length)) {
                length if length as u64 <= capacity => (beside(at, items), item, length),
                _ => (at, spilled, 1),
            }),
            PartKind::Once {
                state,
                width,
                done,
                value,
            } => self
                .is_made(beside(at, state), width, done)
                .then_some((at, value, 1)),
            PartKind::Pointer { hold, .. } => {
                return match hold {
                    _ if !is_own => self.slot(at, kind, Role::Input),
                    Hold::Shared => self.slot(at, kind, Role::Input),
                    Hold::Unique => self.slot(at, kind, Role::Lent),
                    Hold::Counted if matches!(self.terrain, Terrain::ToCopy(_)) => {
                        self.count(at, kind)
                    }
                    Hold::Owned | Hold::Counted => self.slot(at, kind, Role::Owned),
                };
            }
        };
        let within = within.filter(|run| run.2 != 0 && self.route[run.1.index()]);
        self.pending.extend(within.map(|run| (run, is_own)));
        Ok(())
    }

    /// Another thread may make the value before it is copied, so the copy gets the state that was seen here.
    fn is_made(&mut self, address: usize, width: u8, done: Option<u64>) -> bool {
        static COMPLETED: LazyLock<Once> = LazyLock::new(|| {
            let once = Once::new();
            once.call_once(|| {});
            once
        });
        let completed = || read(std::ptr::from_ref(&*COMPLETED).expose_provenance(), width) as u64;
        let value = self.number(address, width) as u64;
        std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
        let is_made = value == done.unwrap_or_else(completed);
        if !is_made {
            self.reach.patches.push(Patch {
                address,
                value,
                width,
            });
            self.reach.unmade.push(address);
        }
        is_made
    }

    fn left_out(
        &mut self,
        at: usize,
        bytes: usize,
        how: Omission,
        why: ReasonId,
    ) -> Result<(), Error> {
        let refuse = || {
            let reason = &self.plan.reasons[why.index()];
            unsupported(format!("it writes {}; {}", reason.what, reason.help))
        };
        let range = match (how, self.terrain) {
            (Omission::Pointer, _) => {
                let (address, pointer) = (at, self.word(at));
                match self.left_behind(pointer) {
                    Some(value) => self.reach.patches.push(Patch {
                        address,
                        value,
                        width: 8,
                    }),
                    None if self.is_made_there(pointer) => return Err(refuse()),
                    None => self.reach.opaque.push(pointer as u64),
                }
                pointer..pointer
            }
            (Omission::Bytes, Terrain::Returned(image)) if !image.was_omitted(at) => {
                return Err(refuse());
            }
            _ => at..at + bytes,
        };
        self.reach.omitted.push(Omitted { range, how, why });
        Ok(())
    }

    /// What a pointer that is not followed becomes, if it changes: it is poisoned on its way out, and not on its way back.
    fn left_behind(&self, pointer: usize) -> Option<u64> {
        let (top, value) = (
            pointer as u64 >> ADDRESS_BITS,
            pointer as u64 ^ POISON << ADDRESS_BITS,
        );
        let changes = match self.terrain {
            Terrain::InPlace => false,
            Terrain::ToCopy(_) => top == 0 && pointer >= LOWEST_ADDRESS,
            Terrain::Returned(_) => top == POISON,
        };
        changes.then_some(value)
    }

    fn is_made_there(&self, pointer: usize) -> bool {
        let is_special = pointer < LOWEST_ADDRESS || pointer == usize::MAX;
        matches!(self.terrain, Terrain::Returned(image) if !is_special && !image.was_sent(pointer as u64))
    }

    fn opaque(&mut self, at: usize) -> Result<(), Error> {
        let pointer = self.word(at);
        if self.is_made_there(pointer) && !self.program.tables().functions.contains(&pointer) {
            return Err(unsupported(
                "it leaves the address of a kernel's function in an output; write an enum or an index".into(),
            ));
        }
        self.reach.opaque.push(pointer as u64);
        Ok(())
    }

    /// An `Arc` belongs to the outputs if they turn out to be all of its holders, and none is weak.
    fn count(&mut self, slot: usize, kind: &'a PartKind) -> Result<(), Error> {
        let address = self.word(slot);
        let counts = [0, WORD].map(|offset| self.word(address + offset));
        let holders = self.holders.entry(address).or_default();
        holders.push((slot, kind));
        if counts != [holders.len(), 1] {
            return Ok(());
        }
        let holders = self.holders.remove(&address).into_iter().flatten();
        Vec::from_iter(holders)
            .into_iter()
            .try_for_each(|(slot, kind)| self.slot(slot, kind, Role::Owned))
    }

    /// Follows a pointer that lies in a span.
    fn slot(&mut self, address: usize, kind: &PartKind, role: Role) -> Result<(), Error> {
        match self.pointer(address, kind, role)? {
            Followed::Span(span) => self.reach.slots.push((address, span)),
            Followed::Same => self
                .reach
                .buffers
                .push((address, self.word(address) as u64)),
            Followed::Word(value) => self.reach.patches.push(Patch {
                address,
                value,
                width: 8,
            }),
        }
        Ok(())
    }

    /// Reaches values that no pointer in the plan leads to, and gives their span.
    pub fn root(&mut self, (start, shape, count): Run, role: Role) -> usize {
        (self.role, self.hold) = (role, Hold::Owned);
        self.items(start, shape, count)
    }

    /// Likewise, for plain bytes.
    pub fn bytes(&mut self, start: usize, bytes: usize, align: usize) -> usize {
        (self.role, self.hold) = (Role::Input, Hold::Shared);
        self.span(start, bytes, align)
    }

    /// Reaches `count` values in a row, and gives their span.
    fn items(&mut self, start: usize, shape: ShapeId, count: usize) -> usize {
        let (size, align) = self.measure(shape);
        let span = self.span(start, count.saturating_mul(size), align);
        self.look_into(span, (start, shape, count));
        span
    }

    fn measure(&self, shape: ShapeId) -> (usize, usize) {
        (
            self.plan[shape].size as usize,
            self.plan[shape].align as usize,
        )
    }

    fn span(&mut self, start: usize, bytes: usize, align: usize) -> usize {
        let range = start..start.saturating_add(bytes);
        let kept = match self.terrain {
            Terrain::ToCopy(Some(store)) if self.role == Role::Input => {
                let piece = store.piece(&range, align);
                let piece = piece.filter(|piece| self.is_within_kept || !piece.is_borrowed);
                piece.map(|piece| piece.translate(start))
            }
            Terrain::Returned(image) => image.input(&range).map(|host| host as u64),
            _ => None,
        };
        self.reach.spans.push(Span {
            start,
            bytes: range.len(),
            align,
            role: self.role,
            kept,
            hold: self.hold,
            has_holes: false,
        });
        self.reach.spans.len() - 1
    }

    /// Whether the walk goes on into a span.
    fn enters(&self, span: usize) -> bool {
        let span = &self.reach.spans[span];
        let is_lost =
            matches!(self.terrain, Terrain::Returned(image) if image.find(&span.range()).is_none());
        span.kept.is_none() && !is_lost
    }

    fn must_look(&self, span: usize, shape: ShapeId) -> bool {
        self.route[shape.index()] && self.enters(span)
    }

    /// Looks into those of a span's values that no other pointer has led to.
    fn look_into(&mut self, span: usize, (start, shape, count): Run) {
        if count == 0 || !self.must_look(span, shape) {
            return;
        }
        let role = self.reach.spans[span].role;
        let is_own = match self.terrain {
            Terrain::InPlace => false,
            Terrain::ToCopy(_) => role != Role::Input,
            Terrain::Returned(_) => true,
        };
        if is_own && role != Role::Owned {
            self.reach.roots.push((span, (start, shape, count)));
        }
        if role != Role::Result {
            let size = self.plan[shape].size as usize;
            let look = |start, count| self.pending.push(((start, shape, count), is_own));
            self.seen
                .add(shape, size, start..start + count * size, look);
        }
    }

    /// Whether a kept value owns the word at an address.
    pub fn is_kept(&self, address: usize) -> bool {
        let bytes = address..address + WORD;
        matches!(self.terrain, Terrain::ToCopy(Some(store)) if store.own_piece(&bytes, 1).is_some())
    }

    pub fn word(&self, address: usize) -> usize {
        self.number(address, WORD as u8) as usize
    }

    /// The little-endian number of `size` bytes at an address.
    pub fn number(&self, address: usize, size: u8) -> u128 {
        match self.terrain {
            Terrain::Returned(image) => image
                .local(&(address..address + usize::from(size)))
                .map_or(0, |own| read(own.expose_provenance(), size)),
            _ => read(address, size),
        }
    }
}

fn read(address: usize, size: u8) -> u128 {
    let mut bytes = [0; 16];
    // SAFETY: by the contract of `Walk::new` the bytes are readable. A kernel may load a word that is partly padding,
    // so they are copied as bytes, and `black_box` keeps the optimiser from reasoning about their values.
    unsafe {
        bytes[..size.into()]
            .as_mut_ptr()
            .copy_from(std::ptr::with_exposed_provenance(address), size.into())
    };
    u128::from_le_bytes(std::hint::black_box(bytes))
}

fn beside(address: usize, distance: Relative) -> usize {
    address.wrapping_add_signed(distance as isize)
}

pub fn unsupported(why: String) -> Error {
    Error::new(ErrorKind::Unsupported, why)
}
