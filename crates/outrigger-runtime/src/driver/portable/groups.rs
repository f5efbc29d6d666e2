//! Covers a tile with groups of threads, and the groups with dispatches.

use outrigger_abi::kernel::Tile;
use outrigger_ir::{Grain, Kernel};
use outrigger_shader::Group;

use super::Capacity;
use crate::Limits;
use crate::driver::Dispatch;

/// The most items of one dispatch on one axis, which keeps an index within a dispatch a positive `i32`.
const LONGEST: u64 = 1 << 30;
/// A driver that runs a group on one processor keeps all its threads' arrays on one stack.
const GROUP_STACK: u32 = 1 << 20;
/// The most threads of a group on a processor.
const LONGEST_GROUP: u32 = 4096;
/// Whole groups start at a multiple of this, so that a vector of neighbouring items seldom lies across cache lines.
const ALIGNED: u64 = 16;
/// From this many items on, a tile is worth a second pipeline.
const LARGE: u64 = 1 << 18;

/// Part of a tile that one pipeline runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub tile: Tile,
    pub group: Group,
    /// The items of a group on each axis.
    items: [u64; 3],
    /// See [`Layout::overhang`](outrigger_ir::Layout::overhang).
    pub overhang: [bool; 3],
}

/// Each shape of group is a pipeline of its own, so there are few. An error gives the limit that is passed.
pub fn cover(
    kernel: &Kernel,
    dispatch: &Dispatch,
    tile: Tile,
    capacity: &Capacity,
    limits: &Limits,
) -> Result<Vec<Grid>, String> {
    if kernel.grain == Grain::Groups {
        let (threads, most) = (dispatch.threads, capacity.threads);
        if threads > most {
            return Err(format!(
                "a block needs {threads} threads, and the device's limit is {most}; use smaller tiles"
            ));
        }
        let shared_bytes = dispatch
            .shared_bytes
            .next_power_of_two()
            .min(limits.shared_memory);
        let group = Group {
            size: [threads, 1, 1],
            shared_bytes,
        };
        return Ok(vec![Grid {
            tile,
            group,
            items: [1; 3],
            overhang: [false; 3],
        }]);
    }
    let most = (GROUP_STACK / kernel.arrays.iter().sum::<u32>().max(1)).clamp(1, capacity.threads);
    Ok(if capacity.is_processor && tile.count() >= LARGE {
        for_processor(tile, most)
    } else {
        vec![Grid::overhanging(tile, most)]
    })
}

/// On a processor, a test for whether a thread has an item makes each access a masked one, which is far slower. So
/// whole groups run apart from the rest. They lie along the rows, as the prefetcher wants.
fn for_processor(tile: Tile, most_threads: u32) -> Vec<Grid> {
    let (start, end) = (tile.start[0], tile.end[0]);
    if end - start < 4 * ALIGNED {
        return vec![Grid::overhanging(tile, most_threads)];
    }
    let (before, rows) = tile.split(0, start.next_multiple_of(ALIGNED));
    let longest = u64::from(most_threads.min(LONGEST_GROUP));
    let threads = match rows.size() {
        // A program has few widths of rows, but may have any number of lengths.
        [_, 1, 1] => longest,
        [width, ..] => width / width.div_ceil(longest),
    };
    let (whole, after) = rows.split(0, end - rows.size()[0] % threads);
    let ends = [before, after].into_iter().filter(|part| part.count() != 0);
    let mut grids = vec![Grid::new(whole, [threads as u32, 1, 1], [false; 3])];
    grids.extend(ends.map(|part| Grid::overhanging(part, most_threads)));
    grids
}

impl Grid {
    fn new(tile: Tile, size: [u32; 3], overhang: [bool; 3]) -> Self {
        let group = Group {
            size,
            shared_bytes: 0,
        };
        Grid {
            tile,
            group,
            items: size.map(u64::from),
            overhang,
        }
    }

    /// A grid for a tile of any size.
    fn overhanging(tile: Tile, most_threads: u32) -> Self {
        let threads = 1 << most_threads.min(256).ilog2();
        let across = match tile.size() {
            [_, ..4, _] => threads,
            [..16, ..] => threads.min(4),
            _ => threads.min(64),
        };
        let size = [across, threads / across, 1];
        Grid::new(tile, size, size.map(|threads| threads > 1))
    }

    /// The items of each dispatch, and its number of groups on each axis, which is at most `most`.
    pub fn dispatches(self, most: u32) -> impl Iterator<Item = (Tile, [u32; 3])> {
        let longest = self.items.map(|items| LONGEST.min(items * u64::from(most)));
        pieces(self.tile, longest).map(move |piece| {
            let groups = [0, 1, 2].map(|axis| piece.size()[axis].div_ceil(self.items[axis]) as u32);
            (piece, groups)
        })
    }
}

/// Cuts a tile into boxes that are at most `most` long on each axis.
fn pieces(tile: Tile, most: [u64; 3]) -> impl Iterator<Item = Tile> {
    let along = move |tile: Tile, axis: usize| {
        let starts = std::iter::successors(Some(tile.start[axis]), move |start| {
            start
                .checked_add(most[axis])
                .filter(|&next| next < tile.end[axis])
        });
        starts.map(move |start| {
            tile.split(axis, start)
                .1
                .split(axis, start.saturating_add(most[axis]).min(tile.end[axis]))
                .0
        })
    };
    along(tile, 2)
        .flat_map(move |slab| along(slab, 1))
        .flat_map(move |rows| along(rows, 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_keep_to_the_limit_up_to_the_last_index() {
        let tile = Tile {
            start: [u64::MAX - 25, 0, 0],
            end: [u64::MAX, 3, 1],
        };
        let sizes: Vec<_> = pieces(tile, [10, 2, 4]).map(|piece| piece.size()).collect();
        assert_eq!(
            sizes,
            [
                [10, 2, 1],
                [10, 2, 1],
                [5, 2, 1],
                [10, 1, 1],
                [10, 1, 1],
                [5, 1, 1]
            ]
        );
        assert_eq!(pieces(tile, [10, 2, 4]).last().unwrap().end, tile.end);
    }

    #[test]
    fn only_the_ends_of_a_tile_overhang() {
        let parts = |start, end| {
            let grids = for_processor(Tile { start, end }, 1024).into_iter();
            Vec::from_iter(grids.map(|grid| (grid.tile.size(), grid.group.size, grid.overhang)))
        };
        let whole = [false; 3];
        assert_eq!(
            parts([2, 2, 0], [4096, 502, 1]),
            [
                ([4080, 500, 1], [1020, 1, 1], whole),
                ([14, 500, 1], [4, 64, 1], [true, true, false])
            ]
        );
        assert_eq!(
            parts([0; 3], [2050, 500, 1]),
            [
                ([2049, 500, 1], [683, 1, 1], whole),
                ([1, 500, 1], [4, 64, 1], [true, true, false])
            ]
        );
        assert_eq!(
            parts([0; 3], [(1 << 20) + 3, 1, 1]),
            [
                ([1 << 20, 1, 1], [1024, 1, 1], whole),
                ([3, 1, 1], [256, 1, 1], [true, false, false])
            ]
        );
    }
}
