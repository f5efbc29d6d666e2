//! Chooses the grid of a launch. Kernels stride over their tile, so any grid covers it.

/// The sizes of a launch on each axis.
#[derive(Debug, PartialEq, Eq)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
}

impl Geometry {
    /// Blocks of at most `threads`, a power of two. They are a warp wide in a grid, and otherwise as wide as they can be.
    pub fn cover(size: [u64; 3], threads: u32, max_grid: [u32; 3]) -> Self {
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
