//! Loops over blocks, whose threads share memory.
//!
//! A block's closure runs once for each block, and starts loops over the block's threads. On a CPU these are nested
//! loops. For a GPU the compiler works out the launch, and places the barriers.
//!
//! ```
//! let (input, mut sums) = ([1, 2, 3, 4, 5, 6, 7], [0; 5]);
//! outrigger::Device::open()?.for_each_tile_1d(&mut sums, 4, |block, mut tile| {
//!     let ([start], [length]) = (block.origin(), block.size());
//!     let mut window = block.shared([length + 2], 0);
//!     block.for_each(&mut window, |i, item| *item = input[start + i]);
//!     block.for_each(&mut tile, |i, sum| *sum = window[i] + window[i + 1] + window[i + 2]);
//! })?;
//! assert_eq!(sums, [6, 9, 12, 15, 18]);
//! # Ok::<(), outrigger::Error>(())
//! ```
//!
//! # No races
//!
//! A thread cannot write a neighbour's element, or read one that the same loop writes:
//!
//! ```compile_fail,E0596
//! outrigger::Device::open()?.for_each_block([8], [8], |block| {
//!     let mut row = block.shared([9], 0);
//!     block.for_range(0..8, |i| row[i + 1] = 1);
//! })?;
//! # Ok::<(), outrigger::Error>(())
//! ```
//!
//! ```compile_fail,E0502
//! outrigger::Device::open()?.for_each_block([8], [8], |block| {
//!     let mut row = block.shared([8], 0);
//!     block.for_each(&mut row, |i, item| *item = row[i / 2]);
//! })?;
//! # Ok::<(), outrigger::Error>(())
//! ```
//!
//! A shared array cannot outlive its block:
//!
//! ```compile_fail,E0521
//! let kept = std::sync::Mutex::new(None);
//! outrigger::Device::open()?.for_each_block([8], [8], |block| {
//!     *kept.lock().unwrap() = Some(block.shared([8], 0));
//! })?;
//! # Ok::<(), outrigger::Error>(())
//! ```
//!
//! A thread cannot start a thread loop, so no barrier is ever divergent:
//!
//! ```compile_fail,E0277
//! outrigger::Device::open()?.for_each_block([8], [8], |block| {
//!     block.for_range(0..8, |i| block.for_range(0..i, |_| {}));
//! })?;
//! # Ok::<(), outrigger::Error>(())
//! ```

mod arrays;
mod launch;
mod matrix;
mod outputs;
pub(crate) mod reduce;
pub(crate) mod scan;
mod tile;

use std::marker::PhantomData;
use std::ops::Range;

use outrigger_abi::intrinsic;

pub use self::arrays::{PerThread, Shared};
pub(crate) use self::launch::Grid;
pub use self::matrix::{Factor, Matrix, Sum, Sums};
pub use self::outputs::{LendToThread, ThreadOutputs};
pub use self::tile::{Parts, Tile};
use crate::on_device;

/// One block of a loop with `N` axes. Indices and sizes are given as `[x]`, `[x, y]` or `[x, y, z]`.
///
/// The block's own code means what it means on the host, where it runs once. A panic names the block as its item.
pub struct Block<const N: usize> {
    index: [usize; N],
    origin: [usize; N],
    size: [usize; N],
    /// No thread may use it.
    alone: PhantomData<*const ()>,
}

impl<const N: usize> Block<N> {
    /// Its place among the blocks.
    #[inline]
    pub fn index(&self) -> [usize; N] {
        self.index
    }

    /// The index of its tile's first item in the whole space.
    #[inline]
    pub fn origin(&self) -> [usize; N] {
        self.origin
    }

    /// The size of its tile, which is smaller at the far edges.
    #[inline]
    pub fn size(&self) -> [usize; N] {
        self.size
    }

    /// Calls `body(i, item)` on the block's threads, for each index that all the outputs have.
    #[inline]
    pub fn for_each<O: ThreadOutputs<1>>(
        &self,
        outputs: O,
        body: impl for<'i> Fn(usize, <O as LendToThread<'i>>::Item) + Sync,
    ) {
        self.lend_each(outputs, move |[i], item| body(i, item));
    }

    /// Calls `body(x, y, item)` on the block's threads, for each index that all the outputs have.
    ///
    /// ```
    /// let mut table = [0; 15];
    /// outrigger::Device::open()?.for_each_tile(&mut table, 5, [4, 2], |block, mut tile| {
    ///     let mut sums = block.per_thread([4, 2], 0);
    ///     for step in 1..=3 {
    ///         block.for_each_2d(&mut sums, |x, _, sum| *sum += step * x);
    ///     }
    ///     block.for_each_2d((&mut tile, &mut sums), |_, _, (cell, sum)| *cell = *sum);
    /// })?;
    /// assert_eq!(table[10..], [0, 6, 12, 18, 0]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[inline]
    pub fn for_each_2d<O: ThreadOutputs<2>>(
        &self,
        outputs: O,
        body: impl for<'i> Fn(usize, usize, <O as LendToThread<'i>>::Item) + Sync,
    ) {
        self.lend_each(outputs, move |[x, y], item| body(x, y, item));
    }

    /// Calls `body(x, y, z, item)` on the block's threads, for each index that all the outputs have.
    #[inline]
    pub fn for_each_3d<O: ThreadOutputs<3>>(
        &self,
        outputs: O,
        body: impl for<'i> Fn(usize, usize, usize, <O as LendToThread<'i>>::Item) + Sync,
    ) {
        self.lend_each(outputs, move |[x, y, z], item| body(x, y, z, item));
    }

    /// Calls `body(i)` on the block's threads, for each index of a range. Its effects go through atomics.
    #[inline]
    pub fn for_range(&self, range: Range<usize>, body: impl Fn(usize) + Sync) {
        self.for_indices([range.len()], move |[i]| body(range.start.wrapping_add(i)));
    }

    /// Calls `body(index)` on the block's threads, for each index of a box. Its effects go through atomics.
    #[inline]
    pub fn for_indices<const M: usize>(&self, size: [usize; M], body: impl Fn([usize; M]) + Sync) {
        // SAFETY: the closure is `Sync`.
        unsafe { self.threads(size, body) }
    }

    #[inline]
    fn lend_each<const M: usize, O: ThreadOutputs<M>>(
        &self,
        outputs: O,
        body: impl for<'i> Fn([usize; M], <O as LendToThread<'i>>::Item),
    ) {
        // An array's element stays with one thread if each loop over the array has the array's size.
        let (span, size) = (outputs.span(), outputs.size());
        let span = span.unwrap_or(size);
        outputs.begin();
        // SAFETY: each index is lent once, and the callers' closures are `Sync`.
        unsafe {
            self.threads(span, |index| {
                if O::IS_SINGLE || (0..M).all(|axis| index[axis] < size[axis]) {
                    body(index, outputs.lend(index, span));
                }
            });
        }
    }

    /// The one thread loop that all others are made of.
    ///
    /// # Safety
    ///
    /// The calls of `body` must be sound at the same time.
    #[inline]
    pub(crate) unsafe fn threads<const M: usize, F: Fn([usize; M])>(
        &self,
        size: [usize; M],
        body: F,
    ) {
        unsafe fn call<const M: usize, F: Fn([usize; M])>(
            body: *const (),
            x: usize,
            y: usize,
            z: usize,
        ) {
            // SAFETY: it is the closure below.
            unsafe { (*body.cast::<F>())(narrow([x, y, z])) }
        }
        let [width, height, depth] = widen(size, 1);
        if on_device() {
            // SAFETY: the caller vouches for the calls.
            return unsafe {
                intrinsic::thread_loop((&raw const body).cast(), call::<M, F>, width, height, depth)
            };
        }
        for z in 0..depth {
            for y in 0..height {
                (0..width).for_each(|x| body(narrow([x, y, z])));
            }
        }
    }
}

/// Three axes, of which those beyond `N` are `rest`.
#[inline]
pub(crate) fn widen<const N: usize>(axes: [usize; N], rest: usize) -> [usize; 3] {
    const {
        assert!(
            1 <= N && N <= 3,
            "a block, a tile or an array has one, two or three axes"
        )
    };
    std::array::from_fn(|axis| axes.get(axis).copied().unwrap_or(rest))
}

#[inline]
pub(crate) fn narrow<const N: usize>(axes: [usize; 3]) -> [usize; N] {
    std::array::from_fn(|axis| axes[axis])
}

/// The position of an index in row-major order, in a box that holds it.
#[inline]
pub(crate) fn flatten<const N: usize>(index: [usize; N], size: [usize; N]) -> usize {
    (0..N).rev().fold(0, |outer, axis| {
        crate::producer::position(index[axis], outer, size[axis])
    })
}

/// Panics as a slice would, for the first axis that the index is beyond.
#[inline]
#[track_caller]
fn check<const N: usize>(index: [usize; N], size: [usize; N]) {
    for (axis, (index, length)) in index.into_iter().zip(size).enumerate() {
        assert!(
            index < length,
            "index out of bounds on axis {axis}: the len is {length} but the index is {index}"
        );
    }
}
