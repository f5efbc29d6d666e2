//! The way of one of a product's two matrices through shared memory to the [tensor cores](super::cores).

use outrigger_abi::intrinsic::{self, CHUNK, Fragment};

use super::view::Stored;
use super::{Block, Factor};

/// The rows and the columns of a tile.
pub const TILE: usize = 16;
/// The bytes of the shared axis in one step.
pub const STEP: usize = 4 * CHUNK;

/// `OUTER` is the length of its other axis in a stage.
pub struct Operand<'a, T, const OUTER: usize, const IS_LEFT: bool, const TRANSPOSED: bool> {
    matrix: Stored<'a, T>,
    /// Whether whole chunks can be copied.
    has_chunks: bool,
}

impl<'a, T: Factor, const OUTER: usize, const IS_LEFT: bool, const TRANSPOSED: bool>
    Operand<'a, T, OUTER, IS_LEFT, TRANSPOSED>
{
    /// Whether its rows in memory run along the shared axis, and whether those of a stage do. Tensor cores need that, and
    /// a load can transpose only items of 16 bits.
    const IS_ALONG: bool = IS_LEFT != TRANSPOSED;
    const IS_STAGED_ALONG: bool = Self::IS_ALONG || size_of::<T>() == 1;
    const DEPTH: usize = STEP / size_of::<T>();
    const PER_CHUNK: usize = CHUNK / size_of::<T>();
    /// The chunks in a row of a stage, and its rows.
    const COLUMNS: usize = match Self::IS_STAGED_ALONG {
        true => STEP / CHUNK,
        false => OUTER / Self::PER_CHUNK,
    };
    const ROWS: usize = OUTER * STEP / CHUNK / Self::COLUMNS;

    #[inline]
    pub fn new(matrix: Stored<'a, T>) -> Self {
        let has_chunks = Self::IS_ALONG == Self::IS_STAGED_ALONG
            && matrix.items.as_ptr().addr().is_multiple_of(CHUNK)
            && (matrix.stride | matrix.size[0]).is_multiple_of(Self::PER_CHUNK);
        Operand { matrix, has_chunks }
    }

    /// Where a chunk lies in a stage. Rows have their chunks in different orders, so that a column of eight touches each
    /// bank once.
    #[inline(always)]
    fn place(column: usize, row: usize) -> usize {
        let order = row % 8 * Self::COLUMNS.min(8) / 8;
        (row * Self::COLUMNS + (column ^ order)) * CHUNK
    }

    /// The index in memory of what a step has at an index of its stage.
    #[inline(always)]
    fn source(step: usize, [x, y]: [usize; 2]) -> [usize; 2] {
        let deep = |k: usize| step.wrapping_mul(Self::DEPTH).wrapping_add(k);
        match (Self::IS_ALONG, Self::IS_STAGED_ALONG) {
            (true, _) => [deep(x), y],
            (false, true) => [y, deep(x)],
            (false, false) => [x, deep(y)],
        }
    }

    /// Whether it can be [fetched](Self::fetch).
    #[inline]
    pub fn can_fetch(&self) -> bool {
        self.has_chunks && intrinsic::is_global(self.matrix.items.as_ptr().cast())
    }

    /// Starts one thread's share of filling a stage.
    ///
    /// # Safety
    ///
    /// That must be [possible](Self::can_fetch), and nothing else may use the stage until the copies have been awaited.
    #[inline(always)]
    pub unsafe fn fetch(&self, stage: *mut u8, step: usize, thread: usize, threads: usize) {
        unrolled!(round in (Self::ROWS * Self::COLUMNS).div_ceil(threads), {
            let (column, row) = (thread % Self::COLUMNS, thread / Self::COLUMNS + round * (threads / Self::COLUMNS));
            if row < Self::ROWS {
                let index = Self::source(step, [column * Self::PER_CHUNK, row]);
                let from = self.matrix.address(index).cast();
                let bytes = CHUNK * usize::from(self.matrix.holds(index));
                // SAFETY: a chunk is aligned, and lies wholly within the matrix or wholly beyond it.
                unsafe { intrinsic::copy_chunk(stage.add(Self::place(column, row)), from, bytes) }
            }
        });
    }

    /// Fills a stage at once.
    ///
    /// # Safety
    ///
    /// Nothing else may use the stage.
    #[inline]
    pub unsafe fn copy<const N: usize>(&self, block: &Block<N>, stage: *mut u8, step: usize) {
        if !self.has_chunks {
            // SAFETY: the caller vouches for the stage.
            return unsafe { self.gather(block, stage, step) };
        }
        // SAFETY: each thread has its own chunk, which is aligned, and lies wholly within the matrix or wholly beyond it.
        unsafe {
            block.threads([Self::COLUMNS, Self::ROWS], |[column, row]| {
                let index = Self::source(step, [column * Self::PER_CHUNK, row]);
                let chunk = match self.matrix.holds(index) {
                    true => self.matrix.address(index).cast::<u128>().read(),
                    false => 0,
                };
                let to = stage.add(Self::place(column, row));
                to.cast::<u128>().write(chunk);
            });
        }
    }

    /// Likewise, item by item.
    #[inline]
    unsafe fn gather<const N: usize>(&self, block: &Block<N>, stage: *mut u8, step: usize) {
        let per_word = || 4 / size_of::<T>();
        // Neighbouring threads read neighbouring items.
        let turn = |[x, y]: [usize; 2]| match Self::IS_ALONG == Self::IS_STAGED_ALONG {
            true => [x, y],
            false => [y, x],
        };
        // SAFETY: each thread writes its own word of the stage.
        unsafe {
            block.threads(turn([4 * Self::COLUMNS, Self::ROWS]), |index| {
                let [x, row] = turn(index);
                let item = |i| {
                    self.matrix
                        .at(Self::source(step, [x * per_word() + i, row]))
                };
                let bits = (0..per_word()).map(|i| item(i).bits() << (8 * size_of::<T>() * i));
                let chunk = stage.add(Self::place(x / 4, row)).cast::<u32>();
                chunk
                    .add(x % 4)
                    .write(bits.fold(0, |word, bits| word | bits));
            });
        }
    }

    /// Loads one lane's share of half a step, for the tile that comes `later` than its warp's `first`.
    ///
    /// # Safety
    ///
    /// The stage must be filled, and the whole warp must call this.
    #[inline(always)]
    pub unsafe fn load(
        &self,
        to: *mut Fragment,
        stage: *const u8,
        [first, later]: [usize; 2],
        half: usize,
        lane: usize,
    ) {
        // Eight lanes name the rows of each quarter.
        let (outer, deep) = match IS_LEFT {
            true => (lane / 8 % 2, lane / 16),
            false => (lane / 16, lane / 8 % 2),
        };
        // Whole tiles of rows are added last, where they become constants of the instructions.
        let (column, row, tiles) = match Self::IS_STAGED_ALONG {
            true => (2 * half + deep, TILE * first + 8 * outer, later),
            false => (2 * (first + later) + outer, 8 * deep, half),
        };
        // SAFETY: the chunk lies in the stage.
        unsafe {
            let chunk = stage.add(Self::place(column, row + lane % 8));
            let chunk = chunk.add(tiles * TILE * Self::COLUMNS * CHUNK);
            intrinsic::load_fragment(to, chunk, !Self::IS_STAGED_ALONG);
        }
    }
}
