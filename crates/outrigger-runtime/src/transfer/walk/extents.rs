//! How far each kind of pointer reaches.

use outrigger_abi::captures::{
    Extent, Hold, List, Number, PartKind, Place, Relative, Shape, ShapeId, Tree, VtableId,
};

use super::{Followed, Terrain, WORD, Walk, beside, unsupported};
use crate::Error;
use crate::transfer::reach::Role;

/// The control bytes of a hash table that one probe reads. That many are repeated after the last bucket's.
const GROUP: usize = if cfg!(any(target_arch = "x86", target_arch = "x86_64")) {
    16
} else {
    8
};

impl Walk<'_> {
    /// Follows the pointer at `slot`. An output has its own role, whichever is given.
    pub fn pointer(&mut self, slot: usize, kind: &PartKind, role: Role) -> Result<Followed, Error> {
        let &PartKind::Pointer {
            item,
            ref extent,
            hold,
        } = kind
        else {
            unreachable!("only pointers are followed")
        };
        (self.role, self.hold) = (role, hold);
        let (address, (size, align)) = (self.word(slot), self.measure(item));
        let field = |field: Relative| self.word(beside(slot, field));
        Ok(Followed::Span(match *extent {
            Extent::One => self.items(address, item, 1),
            Extent::Slice {
                length,
                capacity,
                header,
            } => {
                let room = capacity.filter(|_| role == Role::Owned).unwrap_or(length);
                self.after(header, address, item, [length, room].map(field))
            }
            Extent::Object {
                vtable,
                header,
                ref types,
            } => {
                let id = self.vtable(field(vtable));
                match types.iter().find(|one| Some(one.0) == id) {
                    Some(&(_, shape)) => self.after(header, address, shape, [1, 1]),
                    // Its vtable may be known as another trait's, and then nothing would stop a loop from using it.
                    None if id.is_some() && !matches!(self.terrain, Terrain::InPlace) => {
                        return Err(unknown_object());
                    }
                    None => return self.unknown(address),
                }
            }
            Extent::Vtable => match self.vtable(address) {
                Some(id) => self.items(address, self.plan.vtables[id.index()].shape, 1),
                None => return self.unknown(address),
            },
            Extent::Between { start, end } => self.items(
                field(start),
                item,
                field(end).wrapping_sub(field(start)) / size,
            ),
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
                span
            }
            Extent::Table { bucket_mask } => match (field(bucket_mask), self.terrain) {
                (0, Terrain::Returned(_)) => return Ok(Followed::Word(empty_table())),
                (bucket_mask, _) => self.table(address, item, bucket_mask),
            },
            Extent::Tree(ref tree) => self.node(address, field(tree.height), item, tree),
            Extent::Strided {
                ref dimensions,
                ref strides,
            } => {
                let axes = self
                    .list(slot, dimensions)
                    .into_iter()
                    .zip(self.list(slot, strides));
                let axes = Vec::from_iter(axes.map(|(length, stride)| (length, stride as isize)));
                self.strided(address, item, &axes)
            }
            Extent::View | Extent::Output | Extent::Fresh => {
                let length = field(std::mem::offset_of!(Place, length) as Relative);
                let owner = field(std::mem::offset_of!(Place, device) as Relative);
                self.device.check_owner(owner)?;
                if owner != Place::BORROWED {
                    self.reach.writes_buffer |= matches!(extent, Extent::Output);
                    return self.buffer(item);
                }
                self.role = match extent {
                    Extent::Output => Role::Output,
                    Extent::Fresh => Role::Result,
                    _ => Role::Input,
                };
                self.items(address, item, length)
            }
        }))
    }

    fn buffer(&self, item: ShapeId) -> Result<Followed, Error> {
        if self.program.routes.holds_address[item.index()]
            && !matches!(self.terrain, Terrain::InPlace)
        {
            let why = "it uses a buffer whose items hold pointers, which mean nothing on the other side; keep them in a `Vec`, or store indices";
            return Err(unsupported(why.into()));
        }
        Ok(Followed::Same)
    }

    /// Reaches an allocation that may start with a header, and has so many items and room for so many.
    fn after(
        &mut self,
        header: Option<ShapeId>,
        start: usize,
        item: ShapeId,
        [length, room]: [usize; 2],
    ) -> usize {
        let ((size, align), (skipped, least)) = (
            self.measure(item),
            header.map_or((0, 1), |one| self.measure(one)),
        );
        let (skipped, align) = (skipped.next_multiple_of(align), align.max(least));
        let span = self.span(
            start,
            (skipped + room * size).next_multiple_of(align),
            align,
        );
        self.look_into(span, (start + skipped, item, length));
        span
    }

    fn vtable(&self, address: usize) -> Option<VtableId> {
        let host = match self.terrain {
            Terrain::Returned(image) => image.input(&(address..address + WORD))?,
            _ => address,
        };
        self.program.tables().vtables.get(&host).copied()
    }

    /// A pointer of a trait object whose vtable the plan does not list.
    fn unknown(&self, pointer: usize) -> Result<Followed, Error> {
        match self.left_behind(pointer) {
            None if self.is_made_there(pointer) => Err(unknown_object()),
            value => Ok(Followed::Word(value.unwrap_or(pointer as u64))),
        }
    }

    fn table(&mut self, control: usize, item: ShapeId, bucket_mask: usize) -> usize {
        const FREE: u128 = 0x80;
        // A table that has never held anything shares one static group, and has no buckets.
        let buckets = if bucket_mask == 0 { 0 } else { bucket_mask + 1 };
        if buckets == 0 {
            (self.role, self.hold) = (Role::Input, Hold::Shared);
        }
        let (size, align) = self.measure(item);
        let below = (buckets * size).next_multiple_of(align.max(GROUP));
        let span = self.span(control - below, below + buckets + GROUP, align.max(GROUP));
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
        if height != 0 && self.enters(span) {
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

    fn strided(&mut self, origin: usize, item: ShapeId, axes: &[(usize, isize)]) -> usize {
        let Shape { size, align, .. } = self.plan[item];
        if axes.iter().any(|axis| axis.0 == 0) {
            return self.span(origin, 0, align as usize);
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
        span
    }

    fn list(&self, slot: usize, list: &List) -> Vec<usize> {
        let (words, count) = match *list {
            List::Fixed(ref numbers) => {
                let value = |number: &Number| match *number {
                    Number::Field(field) => self.word(beside(slot, field)),
                    Number::Constant(value) => value as usize,
                };
                return numbers.iter().map(value).collect();
            }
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
}

fn unknown_object() -> Error {
    unsupported("it has a trait object whose type the compiler has not seen; use an enum, or a type of your own".into())
}

/// The control bytes of a table that has never held anything. Nothing writes or frees them.
fn empty_table() -> u64 {
    #[repr(align(16))]
    struct Group([u8; GROUP]);
    static EMPTY: Group = Group([0xff; GROUP]);
    EMPTY.0.as_ptr().expose_provenance() as u64
}
