//! Chooses the grid of a launch.

use outrigger_abi::kernel::Tile;

/// The sizes of a launch on each axis.
#[derive(Debug, PartialEq, Eq)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

/// What a card takes, and what keeps it busy.
#[derive(Clone, Copy)]
pub struct Card {
    pub max_grid: [u32; 3],
    pub multiprocessors: u32,
}

impl Geometry {
    /// The launches that run a tile whose items are blocks, each of which needs a place in a grid.
    pub fn of_blocks(tile: Tile, threads: u32, card: Card) -> impl Iterator<Item = (Tile, Self)> {
        let most = card.max_grid.map(u64::from);
        let cuts =
            move |axis: usize| (tile.start[axis]..tile.end[axis]).step_by(most[axis] as usize);
        let starts =
            cuts(2).flat_map(move |z| cuts(1).flat_map(move |y| cuts(0).map(move |x| [x, y, z])));
        starts.map(move |start| {
            let end =
                [0, 1, 2].map(|axis| tile.end[axis].min(start[axis].saturating_add(most[axis])));
            let piece = Tile { start, end };
            (
                piece,
                Geometry {
                    grid: piece.size().map(|length| length as u32),
                    block: [threads, 1, 1],
                },
            )
        })
    }

    /// A thread for each index, as far as the grid's limits allow. Few indices get smaller blocks, so that they reach
    /// every multiprocessor.
    pub fn of_threads(size: [u64; 3], most_threads: u32, card: Card) -> Self {
        const FEWEST_THREADS: u64 = 64;
        let count = size.into_iter().fold(1, u64::saturating_mul);
        let share = (count / u64::from(card.multiprocessors.max(1))).max(FEWEST_THREADS);
        Self::cover(
            size,
            1 << share.min(most_threads.into()).ilog2(),
            card.max_grid,
        )
    }

    /// Whether it has a thread for each index.
    pub fn covers(&self, size: [u64; 3]) -> bool {
        (0..3).all(|axis| u64::from(self.grid[axis]) * u64::from(self.block[axis]) >= size[axis])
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
        let card = Card {
            max_grid: [8, 5, 5],
            multiprocessors: 1,
        };
        let launches: Vec<_> = Geometry::of_blocks(Tile::of_size([3, 9, 1]), 64, card)
            .map(|one| (one.0.start, one.1.grid))
            .collect();
        assert_eq!(launches, [([0, 0, 0], [3, 5, 1]), ([0, 5, 0], [3, 4, 1])]);
    }

    #[test]
    fn few_items_get_small_blocks() {
        let card = Card {
            max_grid: [1 << 30; 3],
            multiprocessors: 132,
        };
        let threads = [8192, 20_000, 1 << 20]
            .map(|items| Geometry::of_threads([items, 1, 1], 256, card).block[0]);
        assert_eq!(threads, [64, 128, 256]);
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
