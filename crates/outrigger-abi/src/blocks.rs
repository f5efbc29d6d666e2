//! The launch of a loop over blocks: its threads and its shared memory, which may depend on captured values.

use serde::{Deserialize, Serialize};

use crate::bounds::{FormulaId, Formulas, Sign, Term};
use crate::kernel::Tile;

/// The most threads of a block, which every GPU API allows. A longer thread loop takes several rounds.
pub const MOST_THREADS: u32 = 256;
/// A block's threads are a multiple of this many.
pub const THREAD_STEP: u32 = 32;
/// Each array starts at a multiple of this many bytes, or of its items' alignment if that is more.
pub const ARRAY_ALIGN: u64 = 16;

/// A GPU's shared memory starts at a multiple of this many bytes.
pub const SHARED_ALIGN: u64 = 128;

/// A width, a height and a depth.
pub type Extents = [FormulaId; 3];

/// What the blocks of a kernel need on one target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blocks {
    /// What the extents refer to.
    pub formulas: Formulas,
    /// How many threads each has.
    pub threads: Threads,
    /// The arrays, in the order of their [parameters](crate::kernel::Parameter::Array).
    pub arrays: Vec<Array>,
    /// The bytes at the start of a GPU's shared memory that hold the block's locals.
    pub reserved: u64,
}

/// The number of a block's threads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Threads {
    /// The kernel is compiled for this many.
    Fixed(u32),
    /// Enough for the longest of these thread loops.
    Cover(Vec<Extents>),
}

/// An array that a block makes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Array {
    pub extents: Extents,
    /// 0 if the target keeps the array in registers, or does not use it.
    pub item_size: u64,
    pub align: u64,
    /// The earlier arrays that can be alive at the same time. It may share memory with all others.
    pub conflicts: Vec<usize>,
}

/// What suffices for every block of one launch.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Measures {
    /// The threads of each block.
    pub threads: u32,
    /// Where each array starts.
    pub offsets: Vec<u64>,
    /// Where the last one ends, or `u64::MAX` if that is further.
    pub bytes: u64,
    /// The greatest value of each formula.
    pub greatest: Vec<u64>,
}

impl Blocks {
    /// The measures of a launch whose index space is not empty.
    pub fn measure(&self, arguments: &[u64], whole: &Tile) -> Measures {
        let values = self.formulas.evaluate(arguments, whole);
        let greatest = Vec::from_iter(
            values
                .iter()
                .map(|value| value.bounds(Sign::Unsigned).1 as u64),
        );
        let count = |extents: &Extents| {
            extents
                .map(|id| greatest[id.index()])
                .into_iter()
                .fold(1, u64::saturating_mul)
        };
        let threads = match &self.threads {
            Threads::Fixed(threads) => *threads,
            Threads::Cover(loops) => threads_for(loops.iter().map(count).max().unwrap_or(0)),
        };
        let (offsets, bytes) = self.lay_out(self.arrays.iter().map(|array| count(&array.extents)));
        Measures {
            threads,
            offsets,
            bytes,
            greatest,
        }
    }

    /// Extents that are the same in every launch.
    pub fn constant(&self, extents: &Extents) -> Option<[u64; 3]> {
        let [width, height, depth] = extents.map(|id| match self.formulas.0[id.index()].term {
            Term::Constant(value) => Some(value),
            _ => None,
        });
        Some([width?, height?, depth?])
    }

    /// Where each array starts, if that is the same in every launch.
    pub fn constant_offsets(&self) -> Option<Vec<u64>> {
        let count = |array: &Array| match array.item_size {
            0 => Some(0),
            _ => Some(
                self.constant(&array.extents)?
                    .into_iter()
                    .fold(1, u64::saturating_mul),
            ),
        };
        Some(
            self.lay_out(
                self.arrays
                    .iter()
                    .map(count)
                    .collect::<Option<Vec<_>>>()?
                    .into_iter(),
            )
            .0,
        )
    }

    fn lay_out(&self, counts: impl Iterator<Item = u64>) -> (Vec<u64>, u64) {
        let (mut offsets, mut ends) = (Vec::new(), Vec::<u64>::new());
        for (array, count) in self.arrays.iter().zip(counts) {
            let free = array
                .conflicts
                .iter()
                .map(|&other| ends[other])
                .fold(self.reserved, u64::max);
            let start = free
                .checked_next_multiple_of(array.align)
                .unwrap_or(u64::MAX);
            offsets.push(start);
            ends.push(if array.item_size == 0 {
                0
            } else {
                start.saturating_add(count.saturating_mul(array.item_size))
            });
        }
        (offsets, ends.into_iter().fold(self.reserved, u64::max))
    }
}

/// The fewest threads that run a loop of `count` indices in the fewest rounds.
pub fn threads_for(count: u64) -> u32 {
    let count = count.max(1);
    (count.div_ceil(count.div_ceil(MOST_THREADS.into())) as u32).next_multiple_of(THREAD_STEP)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bounds::Formula;

    #[test]
    fn arrays_share_memory_unless_they_conflict() {
        let formulas = Formulas(
            [Term::Constant(1), Term::Parameter(0)]
                .map(|term| Formula { bits: 64, term })
                .into(),
        );
        let extents = [FormulaId(1), FormulaId(0), FormulaId(0)];
        let array = |item_size, conflicts: &[usize]| Array {
            extents,
            item_size,
            align: 16,
            conflicts: conflicts.into(),
        };
        let arrays = vec![
            array(0, &[]),
            array(4, &[0]),
            array(4, &[0, 1]),
            array(4, &[0]),
        ];
        let blocks = Blocks {
            formulas,
            threads: Threads::Cover(vec![extents]),
            arrays,
            reserved: 4,
        };
        let measure = |length| blocks.measure(&[length], &Tile::of_size([1; 3]));
        assert_eq!(
            measure(300),
            Measures {
                threads: 160,
                offsets: vec![16, 16, 1216, 16],
                bytes: 2416,
                greatest: vec![1, 300],
            }
        );
        assert_eq!(measure(u64::MAX).bytes, u64::MAX);
    }
}
