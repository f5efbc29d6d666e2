//! Capture plans: where a job keeps its pointers and atomics, and how far each pointer reaches.

use serde::{Deserialize, Serialize};

crate::id! {
    /// One of a [`Plan`]'s shapes.
    ShapeId
}

/// The shapes of a job and of all that it can reach.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    /// The job's own shape is [`Plan::JOB`].
    pub shapes: Vec<Shape>,
}

impl Plan {
    /// The shape of the job.
    pub const JOB: ShapeId = ShapeId(0);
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
    /// An address of items of the given shape. If it `is_shared`, they may outlive the value that holds it.
    Pointer {
        item: ShapeId,
        extent: Extent,
        #[serde(default)]
        is_shared: bool,
    },
    /// A value in which anything may lie. It can be used in place, but not copied. The text gives the cause and a way out.
    Unknown { what: String },
}

/// Which items a pointer gives access to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Extent {
    /// One item. The pointer is always valid.
    One,
    /// `length` items, after a header if there is one.
    Slice {
        length: Relative,
        header: Option<ShapeId>,
    },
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
    /// An `ndarray`, whose strides count items and may be negative.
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

/// A list with one word for each axis of an `ndarray`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum List {
    Fixed {
        words: Relative,
        count: u64,
    },
    /// `IxDyn`: a `u32` count and the words in place if the `u32` at `tag` is `inline_tag`, else a boxed slice.
    Dynamic {
        tag: Relative,
        inline_tag: u32,
        inline_count: Relative,
        inline_words: Relative,
        boxed: Relative,
    },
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
