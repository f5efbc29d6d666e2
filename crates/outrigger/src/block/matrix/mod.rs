//! Matrix products by the threads of one block.
//!
//! They have two forms, each with its own array of sums. The compiler keeps the one that a device can run.

/// A loop of up to four rounds whose index is sure to be a constant, as that of a register must be.
macro_rules! unrolled {
    ($index:ident in $count:expr, $round:block) => {
        unrolled!($index in $count, $round, 0 1 2 3)
    };
    ($index:ident in $count:expr, $round:block, $($number:literal)*) => {{$(
        let $index: usize = $number;
        if $index < $count $round
    )*}};
}

mod cores;
mod factor;
mod operand;
mod plain;
mod view;

use std::mem::MaybeUninit;

use outrigger_abi::intrinsic;

pub use self::factor::{Factor, Sum};
pub use self::view::Matrix;
use super::{Block, LendToThread, Shared, ThreadOutputs};
use crate::on_device;

/// How many rows of the sums go through shared memory at once, on their way to the outputs.
const STRIP: usize = 16;
/// What a strip's rows are longer than the sums', so that a warp's stores fall in different banks.
const PADDING: usize = 8;

/// `WIDTH` by `HEIGHT` sums of a block's [matrix products](Block::multiply_add). A GPU holds them in registers.
pub struct Sums<'b, S, const WIDTH: usize, const HEIGHT: usize> {
    plain: Shared<'b, MaybeUninit<plain::Own<S>>, 2>,
    cores: Shared<'b, MaybeUninit<cores::Own<S>>, 1>,
}

impl<const N: usize> Block<N> {
    /// New sums, which are zero. Each side is 16, 32, 64, 128 or 256, and the two are not both 256.
    ///
    /// ```compile_fail,E0080
    /// outrigger::Device::open()?.for_each_block([1], [1], |block| {
    ///     block.sums::<f32, 48, 16>();
    /// })?;
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[inline]
    pub fn sums<S: Sum, const WIDTH: usize, const HEIGHT: usize>(
        &self,
    ) -> Sums<'_, S, WIDTH, HEIGHT> {
        const {
            assert!(
                matches!(WIDTH, 16 | 32 | 64 | 128 | 256)
                    && matches!(HEIGHT, 16 | 32 | 64 | 128 | 256)
                    && WIDTH + HEIGHT < 512,
                "each side of a block's sums is 16, 32, 64, 128 or 256, and the two are not both 256"
            )
        };
        let threads = match on_device() {
            true => Sums::<S, WIDTH, HEIGHT>::THREADS,
            false => 0,
        };
        let mut sums = Sums {
            plain: self.uninitialised(Sums::<S, WIDTH, HEIGHT>::PARTS),
            cores: self.uninitialised([threads]),
        };
        match has_tensor_cores() {
            true => sums.clear_cores(self),
            false => sums.clear_plain(self),
        }
        sums
    }

    /// Adds the product of two matrices to the sums, on tensor cores where the device has them.
    ///
    /// `left` has a row for each row of the sums, and `right` a column for each column. Rows and columns that they lack
    /// count as zeros. Give it the whole shared axis at once: it fetches the next pieces while it multiplies.
    ///
    /// Integer sums are exact, and wrap. Float products are added in `f32` in their order, but for those of tensor cores,
    /// which choose their own order and rounding.
    ///
    /// ```
    /// use outrigger::block::Matrix;
    ///
    /// let (a, b, mut c) = ([1i8, 2, 3, 4, 5, 6], [1i8, 0, 0, 1, 10, 10], [0; 4]);
    /// outrigger::Device::open()?.for_each_tile(&mut c, 2, [16, 16], |block, mut tile| {
    ///     let mut sums = block.sums::<i32, 16, 16>();
    ///     block.multiply_add(&mut sums, Matrix::new(&a, [3, 2]), Matrix::new(&b, [2, 3]));
    ///     block.for_each_sum(&sums, &mut tile, |_, _, sum, item| *item = sum);
    /// })?;
    /// assert_eq!(c, [31, 32, 64, 65]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `left` is not as wide as `right` is high, or if their product is larger than the sums.
    #[inline]
    #[track_caller]
    pub fn multiply_add<
        T: Factor,
        const WIDTH: usize,
        const HEIGHT: usize,
        const LEFT_TRANSPOSED: bool,
        const RIGHT_TRANSPOSED: bool,
    >(
        &self,
        sums: &mut Sums<'_, T::Sum, WIDTH, HEIGHT>,
        left: Matrix<'_, T, LEFT_TRANSPOSED>,
        right: Matrix<'_, T, RIGHT_TRANSPOSED>,
    ) {
        let ([depth, height], [width, right_depth]) = (left.size(), right.size());
        assert!(
            depth == right_depth,
            "the left matrix has {depth} columns, but the right one has {right_depth} rows"
        );
        assert!(
            width <= WIDTH && height <= HEIGHT,
            "a product of {width} columns and {height} rows is larger than its sums; take a `part` of each matrix"
        );
        match has_tensor_cores() {
            true => sums.add_on_cores(self, left, right),
            false => sums.add_plainly(self, left, right),
        }
    }

    /// Calls `body(x, y, sum, item)` on the block's threads, for each index that the sums and all the outputs have.
    #[inline]
    pub fn for_each_sum<S: Sum, O: ThreadOutputs<2>, const WIDTH: usize, const HEIGHT: usize>(
        &self,
        sums: &Sums<'_, S, WIDTH, HEIGHT>,
        outputs: O,
        body: impl for<'i> Fn(usize, usize, S, <O as LendToThread<'i>>::Item) + Sync,
    ) {
        /// No array has this size, so none takes an element for the running thread's own.
        const NO_SPAN: [usize; 2] = [usize::MAX; 2];
        let [width, height] = outputs.size();
        let memory = self.uninitialised::<S, 2>([WIDTH + PADDING, STRIP]);
        let strip = memory.start.cast::<S>();
        outputs.begin();
        for number in 0..height.min(HEIGHT).div_ceil(STRIP) {
            // SAFETY: the strip has that size, and is filled before it is read. Each index is lent once, and the closure is `Sync`.
            unsafe {
                match has_tensor_cores() {
                    true => sums.copy_from_cores(self, number, strip),
                    false => sums.copy_plain(self, number, strip),
                }
                self.threads([WIDTH, STRIP], |[x, row]| {
                    let y = number.wrapping_mul(STRIP).wrapping_add(row);
                    if x < width && y < height {
                        let sum = strip.add(row * (WIDTH + PADDING) + x).read();
                        body(x, y, sum, outputs.lend([x, y], NO_SPAN));
                    }
                });
            }
        }
    }
}

#[inline]
fn has_tensor_cores() -> bool {
    on_device() && intrinsic::has_tensor_cores()
}
