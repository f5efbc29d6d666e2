//! How a loop's kernel is called.
//!
//! A kernel runs a [`Tile`] of the loop's index space. On a GPU its parameters are, in this order: the loop's
//! [`Parameter`]s, each at its exact size; the address of the [`Record`](crate::fault::Record); and the tile's start
//! and end for each of the loop's axes. On the CPU it is a [`CpuKernel`]. On a GPU, each item of a loop
//! over [`blocks`](crate::blocks) is one workgroup, and the grid must be the tile.

use serde::{Deserialize, Serialize};

use crate::bounds::FormulaId;
use crate::captures::{Relative, ShapeId};
use crate::fault::Record;

/// The most parameters that a loop gets. Other captures are read from memory. With the record and the tile, these
/// fit in the 4,096 bytes that every CUDA driver allows.
pub const MAX_PARAMETERS: usize = 256;

/// The `u32` variable of a GPU's module that says how many bytes of stack its recursion may take.
pub const STACK_ROOM: &str = "__outrigger_stack_room";

/// A value that the runtime passes to a kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Parameter {
    /// The 1, 2, 4 or 8 bytes at a place in the captures.
    Scalar {
        /// Where they lie.
        path: Path,
        /// How many they are.
        size: u8,
    },
    /// The pointer at a place in the captures, with all that it reaches.
    Pointer {
        /// Where it lies.
        path: Path,
        /// The shape that the path ends in.
        holder: ShapeId,
        /// Which of that shape's parts it is.
        part: usize,
        /// Whether it is an output whose old contents no item can read or leave in place.
        overwritten: bool,
    },
    /// The address of the job itself.
    Job,
    /// Where this one of a block's [arrays](crate::blocks::Blocks::arrays) lies: on the CPU its address, and on a GPU
    /// its offset in shared memory, in 4 bytes.
    Array(usize),
    /// The greatest value that this one of a block's [formulas](crate::blocks::Blocks::formulas) takes, in 8 bytes. An
    /// array has room for that extent.
    Room(FormulaId),
    /// The address of a writable static, or the one that captured references to a constant static have.
    Static {
        /// The name that the linker wrapper gave it.
        symbol: String,
        /// Its shape.
        shape: ShapeId,
    },
    /// The address of words with the host's addresses of these functions.
    Functions(Vec<String>),
    /// The address of the constants that an output may come to point at.
    Literals(Literals),
    /// The address of the words that say which bytes are left out: how many ranges must not be touched, how many must
    /// not be changed, and then the start and the end of each, in that order. Both lists rise.
    LeftOut,
}

impl Parameter {
    /// Whether any function of a kernel can ask for it. Those come last.
    pub fn is_ambient(&self) -> bool {
        matches!(
            self,
            Parameter::Static { .. }
                | Parameter::Functions(_)
                | Parameter::Literals(_)
                | Parameter::LeftOut
        )
    }
}

/// Constants, of which the host keeps a copy for good and lends it to each launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Literals {
    pub bytes: Vec<u8>,
    pub align: u64,
    /// The offset of each pointer among the bytes, with the offset that it points at.
    pub pointers: Vec<(u64, u64)>,
}

/// A place in the captures. From the job on, each step but the last leads to a pointer to follow.
pub type Path = Vec<Step>;

/// The way from a pointer to some bytes behind it.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Step {
    /// If it is a slice's, the item that they lie in.
    pub pick: Option<Box<Pick>>,
    /// Where they lie in their value.
    pub offset: u64,
}

/// The one item of a slice that all of a launch's items read. If the slice has no such item, the kernel's bounds check
/// keeps it from using the parameters behind it, and a launch passes empty ones.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pick {
    /// Where the slice's length lies, from its pointer.
    pub length: Relative,
    /// The bytes of an item.
    pub size: u64,
    /// The place and the size of the captured number that is its index, unless that is a constant.
    pub number: Option<(Path, u8)>,
    /// What is added to that.
    pub shift: i64,
}

impl std::fmt::Debug for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}", self.offset)?;
        match self.pick.as_deref().map(|pick| (&pick.number, pick.shift)) {
            Some((Some((path, _)), shift)) => write!(f, " of item {path:?}{shift:+}"),
            Some((None, index)) => write!(f, " of item {index}"),
            None => Ok(()),
        }
    }
}

/// A box in a loop's index space, as `x`, `y` and `z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Tile {
    /// The first index on each axis.
    pub start: [u64; 3],
    /// The index after the last on each axis.
    pub end: [u64; 3],
}

impl Tile {
    /// A whole index space.
    pub fn of_size(size: [u64; 3]) -> Self {
        Tile {
            start: [0; 3],
            end: size,
        }
    }

    /// Its length on each axis.
    pub fn size(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.end[axis] - self.start[axis])
    }

    /// Its number of items, or `u64::MAX` if they are more.
    pub fn count(&self) -> u64 {
        self.size().into_iter().fold(1, u64::saturating_mul)
    }

    /// The items that it shares with another, if any.
    pub fn overlap(&self, other: &Tile) -> Option<Tile> {
        let start = [0, 1, 2].map(|axis| self.start[axis].max(other.start[axis]));
        let end = [0, 1, 2].map(|axis| self.end[axis].min(other.end[axis]));
        (0..3)
            .all(|axis| start[axis] < end[axis])
            .then_some(Tile { start, end })
    }

    /// The parts before and from an index of one axis.
    pub fn split(&self, axis: usize, at: u64) -> (Tile, Tile) {
        let (mut before, mut after) = (*self, *self);
        (before.end[axis], after.start[axis]) = (at, at);
        (before, after)
    }
}

/// A kernel of the `cpu` device. Each argument lies in the low bytes of its word. The tile is not empty.
/// `items` is how many the whole loop has, by which the kernel tells whether its outputs can stay in the cache. A
/// kernel that has only one code ignores `code`.
pub type CpuKernel = unsafe extern "C" fn(
    arguments: *const u64,
    record: *const Record,
    tile: *const Tile,
    items: u64,
    code: crate::manifest::CpuCode,
);
