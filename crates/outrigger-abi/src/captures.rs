//! Capture plans: where a job keeps its pointers and atomics, and how far each pointer reaches.

use serde::{Deserialize, Serialize};

crate::id! {
    /// One of a [`Plan`]'s shapes.
    ShapeId
}

crate::id! {
    /// One of a [`Plan`]'s reasons.
    ReasonId
}

crate::id! {
    /// One of a [`Plan`]'s vtables.
    VtableId
}

/// What a device's copy of a [left-out pointer](Omission::Pointer) has in its top 16 bits. No address has that.
pub const POISON: u64 = 0xdead;
/// The bits below those.
pub const ADDRESS_BITS: u32 = 48;

/// The shapes of a job and of all that it can reach.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// The job's own shape is [`Plan::JOB`].
    pub shapes: Vec<Shape>,
    /// Why its parts are left out.
    pub reasons: Vec<Reason>,
    /// Those that its trait objects can have.
    pub vtables: Vec<Vtable>,
}

/// Why a loop must not touch something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reason {
    /// The thing, in the words that follow "uses".
    pub what: String,
    /// A way out.
    pub help: String,
}

/// One of the host's vtables. A device gets it as data, with the addresses of the host's functions in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vtable {
    /// The name that the linker wrapper gave it.
    pub symbol: String,
    /// Its own, in which the vtables of supertraits are parts.
    pub shape: ShapeId,
}

impl Plan {
    /// The shape of the job.
    pub const JOB: ShapeId = ShapeId(0);

    /// For each shape, whether any of its parts passes a test that may go by the answers for the others.
    pub fn closure(&self, test: impl Fn(&PartKind, &[bool]) -> bool) -> Vec<bool> {
        let (mut known, mut has_grown) = (vec![false; self.shapes.len()], true);
        while std::mem::take(&mut has_grown) {
            // A shape mostly comes before those that it holds.
            for (index, shape) in self.shapes.iter().enumerate().rev() {
                if !known[index] && shape.parts.iter().any(|part| test(&part.kind, &known)) {
                    (known[index], has_grown) = (true, true);
                }
            }
        }
        known
    }

    /// For each shape, whether it holds or points at a part that passes a test, at any depth.
    pub fn leading_to(&self, test: impl Fn(&PartKind) -> bool) -> Vec<bool> {
        self.closure(|kind, known| test(kind) || kind.leads_to(known))
    }

    /// Whether any output has a part that passes a test, at any depth.
    pub fn outputs_have(&self, test: impl Fn(&PartKind) -> bool) -> bool {
        let known = self.leading_to(test);
        self.parts()
            .any(|kind| kind.is_output() && kind.leads_to(&known))
    }

    /// The one part that stands for any number of values in a row, if they are all atomics or all left-out bytes.
    pub fn run_of(&self, shape: ShapeId) -> Option<PartKind> {
        let [only] = &self[shape].parts[..] else {
            return None;
        };
        let joins = match only.kind {
            PartKind::Atomics { .. } => true,
            PartKind::LeftOut { how, .. } => how != Omission::Pointer,
            _ => false,
        };
        (joins && only.size == self[shape].size).then(|| only.kind.clone())
    }

    /// The parts of all shapes.
    pub fn parts(&self) -> impl Iterator<Item = &PartKind> {
        let parts = self.shapes.iter().flat_map(|shape| &shape.parts);
        parts.map(|part| &part.kind)
    }
}

impl std::ops::Index<ShapeId> for Plan {
    type Output = Shape;

    fn index(&self, id: ShapeId) -> &Shape {
        &self.shapes[id.index()]
    }
}

/// The layout of a type. Bytes outside its parts are plain data that no loop changes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shape {
    /// In bytes.
    pub size: u64,
    /// In bytes.
    pub align: u64,
    /// Those of nested structs included.
    pub parts: Vec<Part>,
}

/// Bytes of a [`Shape`] that need more than a copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    /// Where they start.
    pub offset: u64,
    /// How many there are.
    pub size: u64,
    /// What they are.
    pub kind: PartKind,
}

/// The distance in bytes from a [`Part`] to a field that describes it.
pub type Relative = i64;

/// What a [`Part`] holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum PartKind {
    /// Integers of `width` bytes. Those that a loop changes are written back.
    Atomics { width: u8 },
    /// An `Arc`'s counts, which a loop may change but which are never written back.
    Counts,
    /// Items that have parts of their own.
    Array { item: ShapeId },
    /// An enum. Each case's shape starts where the part does. A case that is not listed takes `otherwise`.
    Variants {
        tag: Relative,
        tag_width: u8,
        cases: Vec<(u128, ShapeId)>,
        otherwise: Option<ShapeId>,
    },
    /// A `SmallVec`'s storage: up to `capacity` items at `items`, or else the shape `spilled`.
    Spill {
        length: Relative,
        capacity: u64,
        item: ShapeId,
        items: Relative,
        spilled: ShapeId,
    },
    /// A value that is made at its first use, such as a `LazyLock`'s. It has the shape `value` once the `width` bytes
    /// at `state` are `done`, or, without that, are what a completed `std::sync::Once` holds.
    Once {
        state: Relative,
        width: u8,
        done: Option<u64>,
        value: ShapeId,
    },
    /// An address of items of the given shape.
    Pointer {
        item: ShapeId,
        extent: Extent,
        hold: Hold,
    },
    /// The address of a function. A device keeps the host's, and looks it up to call it.
    Code,
    /// What a device with its own memory cannot be given.
    LeftOut { how: Omission, why: ReasonId },
}

impl PartKind {
    /// The shapes that it holds or points at.
    pub fn inner(&self) -> Vec<ShapeId> {
        match *self {
            PartKind::Atomics { .. }
            | PartKind::Counts
            | PartKind::Code
            | PartKind::LeftOut { .. } => Vec::new(),
            PartKind::Variants {
                ref cases,
                otherwise,
                ..
            } => cases.iter().map(|case| case.1).chain(otherwise).collect(),
            PartKind::Spill { item, spilled, .. } => vec![item, spilled],
            PartKind::Array { item } | PartKind::Once { value: item, .. } => vec![item],
            PartKind::Pointer {
                item, ref extent, ..
            } => match extent {
                Extent::Tree(tree) => vec![item, tree.value],
                Extent::Object { types, .. } => types.iter().map(|one| one.1).collect(),
                _ => vec![item],
            },
        }
    }

    /// Whether any of those is marked in a list that has an entry for each shape.
    pub fn leads_to(&self, marked: &[bool]) -> bool {
        self.inner().iter().any(|shape| marked[shape.index()])
    }

    /// Its extent, if it is a pointer.
    pub fn extent(&self) -> Option<&Extent> {
        match self {
            PartKind::Pointer { extent, .. } => Some(extent),
            _ => None,
        }
    }

    /// Whether it leads to items that the loop writes.
    pub fn is_output(&self) -> bool {
        matches!(self.extent(), Some(Extent::Output | Extent::Fresh))
    }

    /// Whether it is, or may hold, an address.
    pub fn is_address(&self) -> bool {
        matches!(
            self,
            PartKind::Pointer { .. } | PartKind::Code | PartKind::LeftOut { .. }
        )
    }
}

/// What a pointer's holder may do with its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hold {
    /// Free it. The extent is a whole allocation of the global allocator's.
    Owned,
    /// Free it together with the other holders, whose number is the target's first word.
    Counted,
    /// Change it.
    Unique,
    /// Read it.
    Shared,
}

/// What a loop must not do with a part that is left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Omission {
    /// Follow it. Its copy is [poisoned](POISON), and may be moved about.
    Pointer,
    /// Change it.
    Frozen,
    /// Touch it.
    Bytes,
}

/// Which items a pointer gives access to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Extent {
    /// One item. The pointer is always valid.
    One,
    /// `length` items, after a header if there is one. An owner may have room for a `capacity` of more.
    Slice {
        length: Relative,
        capacity: Option<Relative>,
        header: Option<ShapeId>,
    },
    /// The value of a trait object, after a header if there is one. Its shape goes by its vtable, and with any other
    /// vtable it is left out.
    Object {
        vtable: Relative,
        header: Option<ShapeId>,
        types: Vec<(VtableId, ShapeId)>,
    },
    /// One of the plan's vtables. Any other is left out.
    Vtable,
    /// The items between two pointers, either of which may be this one.
    Between { start: Relative, end: Relative },
    /// A `VecDeque`'s ring, of which `length` items from `head` on are initialised.
    Ring {
        capacity: Relative,
        head: Relative,
        length: Relative,
    },
    /// A `hashbrown` table: control bytes from the pointer on, and buckets below it.
    Table { bucket_mask: Relative },
    /// A `BTreeMap`'s root node. The item is the key.
    Tree(Tree),
    /// An array with several axes, whose strides count items and may be negative.
    Strided { dimensions: List, strides: List },
    /// The start of a [`Place`] that the loop reads.
    View,
    /// The start of a [`Place`] that the loop writes, and whose old contents count.
    Output,
    /// The start of a [`Place`] that has no contents yet.
    Fresh,
}

/// The layout of a `BTreeMap`'s nodes. The offsets count from a node's start.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Tree {
    pub height: Relative,
    pub value: ShapeId,
    pub align: u64,
    pub leaf_size: u64,
    pub branch_size: u64,
    pub parent: u64,
    /// Of the `u16` number of keys.
    pub length: u64,
    pub keys: u64,
    pub values: u64,
    pub edges: u64,
}

/// A list with one word for each axis of an array.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum List {
    Fixed(Vec<Number>),
    /// `IxDyn`: a `u32` count and the words in place if the `u32` at `tag` is `inline_tag`, else a boxed slice.
    Dynamic {
        tag: Relative,
        inline_tag: u32,
        inline_count: Relative,
        inline_words: Relative,
        boxed: Relative,
    },
}

/// A word of a [`List`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Number {
    Field(Relative),
    Constant(u64),
}

/// Items in host memory or in a device's buffer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Place {
    /// The first item, as the memory's owner addresses it.
    pub address: *mut u8,
    /// The number of items.
    pub length: usize,
    /// The runtime's number for the device that holds them, or [`Place::BORROWED`].
    pub device: usize,
}

impl Place {
    /// The `device` of ordinary host memory, which any device may borrow.
    pub const BORROWED: usize = 0;
}
