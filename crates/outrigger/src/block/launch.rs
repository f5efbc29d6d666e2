//! The loops over blocks.

use std::array::from_fn;
use std::marker::PhantomData;

use outrigger_abi::intrinsic;

use super::{Block, Tile, flatten, narrow};
use crate::loops::divide;
use crate::producer::{Cursor, Part, Target, position};
use crate::{Device, Error, ErrorKind, Math, Output, on_device};

impl<M: Math> Device<M> {
    /// Calls `body(block, tile)` for each tile of a row-major output. Tiles at the far edges may be smaller. It is an
    /// error unless `width` divides the length. See [`block`](crate::block).
    ///
    /// ```
    /// let (matrix, mut transposed) = ([1, 2, 3, 4, 5, 6], [0; 6]);
    /// outrigger::Device::open()?.for_each_tile(&mut transposed, 2, [16, 16], |block, mut tile| {
    ///     let ([x0, y0], [width, height]) = (block.origin(), block.size());
    ///     let mut copy = block.shared([height, width], 0);
    ///     block.for_each_2d(&mut copy, |x, y, item| *item = matrix[(x0 + y) * 3 + y0 + x]);
    ///     block.for_each_2d(&mut tile, |x, y, item| *item = copy[[y, x]]);
    /// })?;
    /// assert_eq!(transposed, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_tile<O: Output>(
        &self,
        output: O,
        width: usize,
        tile: [usize; 2],
        body: impl Fn(&Block<2>, Tile<O::Item, 2>) + Sync,
    ) -> Result<(), Error> {
        self.run_tiles(
            output,
            |length| Ok([width, divide(length, width, "width")?]),
            tile,
            body,
        )
    }

    /// Calls `body(block, tile)` for each `length` items of an output. The last tile may be shorter.
    #[track_caller]
    pub fn for_each_tile_1d<O: Output>(
        &self,
        output: O,
        length: usize,
        body: impl Fn(&Block<1>, Tile<O::Item, 1>) + Sync,
    ) -> Result<(), Error> {
        self.run_tiles(output, |length| Ok([length]), [length], body)
    }

    /// Calls `body(block, tile)` for each tile of an output that holds whole planes of `width` by `height` items.
    #[track_caller]
    pub fn for_each_tile_3d<O: Output>(
        &self,
        output: O,
        width: usize,
        height: usize,
        tile: [usize; 3],
        body: impl Fn(&Block<3>, Tile<O::Item, 3>) + Sync,
    ) -> Result<(), Error> {
        let whole = |length| {
            Ok([
                width,
                height,
                divide(divide(length, width, "width")?, height, "height")?,
            ])
        };
        self.run_tiles(output, whole, tile, body)
    }

    /// Calls `body(block)` for each tile of an index space with one, two or three axes. Its effects go through atomics.
    ///
    /// ```
    /// use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    ///
    /// let area = AtomicUsize::new(0);
    /// outrigger::Device::open()?.for_each_block([50, 30], [16, 16], |block| {
    ///     let [width, height] = block.size();
    ///     area.fetch_add(width * height, Relaxed);
    /// })?;
    /// assert_eq!(area.into_inner(), 1500);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn for_each_block<const N: usize>(
        &self,
        space: [usize; N],
        tile: [usize; N],
        body: impl Fn(&Block<N>) + Sync,
    ) -> Result<(), Error> {
        struct Blocks<'a, F, const N: usize>(Grid<N>, &'a F);
        impl<F: Fn(&Block<N>) + Sync, const N: usize> Part for Blocks<'_, F, N> {
            type Item = ();

            #[inline]
            unsafe fn get(&self, _: usize, cursor: &impl Cursor) {
                self.1(&self.0.block(narrow(cursor.position())));
            }

            unsafe fn repeat(&self, _: usize, _: &impl Cursor) {}
        }
        let grid = Grid { whole: space, tile };
        // SAFETY: the part has no outputs.
        unsafe { self.run_part(Blocks(grid, &body), grid.blocks()?) }
    }

    #[track_caller]
    fn run_tiles<O: Output, const N: usize>(
        &self,
        output: O,
        whole: impl FnOnce(usize) -> Result<[usize; N], Error>,
        tile: [usize; N],
        body: impl Fn(&Block<N>, Tile<O::Item, N>) + Sync,
    ) -> Result<(), Error> {
        struct Tiles<'a, T, F, const N: usize>(Target<T>, Grid<N>, &'a F);
        impl<T: Send, F: Fn(&Block<N>, Tile<T, N>) + Sync, const N: usize> Part for Tiles<'_, T, F, N> {
            type Item = ();

            #[inline]
            unsafe fn get(&self, _: usize, cursor: &impl Cursor) {
                let (block, whole) = (self.1.block(narrow(cursor.position())), self.1.whole);
                // SAFETY: the space has one index for each tile, and tiles are disjoint.
                let start = unsafe { self.0.element(flatten(block.origin, whole)) };
                if on_device() {
                    intrinsic::lend(start.cast());
                }
                self.2(
                    &block,
                    Tile {
                        start,
                        size: block.size,
                        whole,
                        items: PhantomData,
                    },
                );
            }

            unsafe fn repeat(&self, _: usize, _: &impl Cursor) {}
        }
        let place = output.into_view().place;
        self.inner.check_owner(place.device)?;
        let grid = Grid {
            whole: whole(place.length)?,
            tile,
        };
        // SAFETY: see above.
        unsafe { self.run_part(Tiles(Target::new(place), grid, &body), grid.blocks()?) }
    }
}

/// A box cut into tiles.
#[derive(Clone, Copy)]
pub(crate) struct Grid<const N: usize> {
    pub whole: [usize; N],
    pub tile: [usize; N],
}

impl Grid<1> {
    /// For a block that finds its own items.
    pub const ONE: Self = Grid {
        whole: [1],
        tile: [1],
    };
}

impl<const N: usize> Grid<N> {
    /// The number of tiles on each axis.
    pub fn blocks(&self) -> Result<[usize; N], Error> {
        if self.whole.contains(&0) {
            return Ok([0; N]);
        }
        if self.tile.contains(&0) {
            return Err(Error::new(
                ErrorKind::Shape,
                format!("a tile of the size {:?} holds no item", self.tile),
            ));
        }
        Ok(from_fn(|axis| self.whole[axis].div_ceil(self.tile[axis])))
    }

    #[inline]
    pub fn block(&self, index: [usize; N]) -> Block<N> {
        let (origin, size) = self.cut(index);
        Block {
            index,
            origin,
            size,
            alone: PhantomData,
        }
    }

    /// The origin and the size of a tile.
    #[inline]
    pub fn cut(&self, index: [usize; N]) -> ([usize; N], [usize; N]) {
        let origin = from_fn(|axis| position(0, index[axis], self.tile[axis]));
        (
            origin,
            from_fn(|axis| self.tile[axis].min(self.whole[axis].wrapping_sub(origin[axis]))),
        )
    }
}
