//! Chooses the grid of a launch.

use outrigger_abi::kernel::Tile;

/// The sizes of a launch on each axis.
#[derive(Debug, PartialEq, Eq)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

impl Geometry {
    /// The launches that run a tile. Where its items are blocks of `block_threads`, each needs a place in a grid. Where
    /// that is 0, the kernel strides over the tile, so any grid covers it.
    pub fn plan(
        tile: Tile,
        block_threads: u32,
        most_threads: u32,
        max_grid: [u32; 3],
    ) -> impl Iterator<Item = (Tile, Self)> {
        let most = max_grid.map(|most| {
            if block_threads == 0 {
                u64::MAX
            } else {
                most.into()
            }
        });
        let cuts =
            move |axis: usize| (tile.start[axis]..tile.end[axis]).step_by(most[axis] as usize);
        let starts =
            cuts(2).flat_map(move |z| cuts(1).flat_map(move |y| cuts(0).map(move |x| [x, y, z])));
        starts.map(move |start| {
            let piece = Tile {
                start,
                end: [0, 1, 2]
                    .map(|axis| tile.end[axis].min(start[axis].saturating_add(most[axis]))),
            };
            match block_threads {
                0 => (piece, Self::cover(piece.size(), most_threads, max_grid)),
                _ => (
                    piece,
                    Geometry {
                        grid: piece.size().map(|length| length as u32),
                        block: [block_threads, 1, 1],
                    },
                ),
            }
        })
    }

    /// Blocks of at most `threads`, a power of two. They are a warp wide in a grid, and otherwise as wide as they can be.
    fn cover(size: [u64; 3], threads: u32, max_grid: [u32; 3]) -> Self {
        const MAX_BLOCK_Z: u32 = 64;
        let fit = |length: u64, most: u32| length.min(most.into()).next_power_of_two() as u32;
        let narrow = fit(size[0], threads.min(32));
        let y = fit(size[1], threads / narrow);
        let x = fit(size[0], threads / y);
        let block = [x, y, fit(size[2], (threads / (x * y)).min(MAX_BLOCK_Z))];
        let grid = [0, 1, 2].map(|axis| {
            size[axis]
                .div_ceil(block[axis].into())
                .min(max_grid[axis].into()) as u32
        });
        Geometry { grid, block }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_beyond_the_grid_take_more_launches() {
        let launches: Vec<_> = Geometry::plan(Tile::of_size([3, 9, 1]), 64, 256, [8, 5, 5])
            .map(|one| (one.0.start, one.1.grid))
            .collect();
        assert_eq!(launches, [([0, 0, 0], [3, 5, 1]), ([0, 5, 0], [3, 4, 1])]);
    }

    #[test]
    fn blocks_follow_the_shape_and_grids_keep_to_the_limits() {
        let check = |size, block, grid| {
            assert_eq!(
                Geometry::cover(size, 256, [1 << 30, 65_535, 65_535]),
                Geometry { grid, block }
            )
        };
        check([1000, 1, 1], [256, 1, 1], [4, 1, 1]);
        check([640, 480, 1], [32, 8, 1], [20, 60, 1]);
        check([2, 4096, 1], [2, 128, 1], [1, 32, 1]);
        check([1, 1, 1 << 40], [1, 1, 64], [1, 1, 65_535]);
        check([u64::MAX, 1, 1], [256, 1, 1], [1 << 30, 1, 1]);
    }
}
