//! Running totals by the threads of one block.

use outrigger_abi::intrinsic;

use super::Block;
use crate::on_device;

/// How many neighbours one thread scans alone. An odd number spreads the threads over shared memory's banks.
pub(crate) const RUN: usize = 7;

impl<const N: usize> Block<N> {
    /// Replaces each item by the combination of all items up to it. `combine` must be associative. The grouping depends
    /// only on the length, so floats give the same bits on every device.
    ///
    /// ```
    /// let mut rows = [1, 2, 3, 10, 20, 30];
    /// outrigger::Device::open()?.for_each_tile_1d(&mut rows, 3, |block, mut row| {
    ///     block.scan(row.as_mut_slice(), |a, b| a + b);
    /// })?;
    /// assert_eq!(rows, [1, 3, 6, 10, 30, 60]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[inline]
    pub fn scan<T: Copy + Send + Sync>(&self, items: &mut [T], combine: impl Fn(T, T) -> T + Sync) {
        let (start, length) = (items.as_mut_ptr(), items.len());
        let runs = length.div_ceil(RUN);
        let first = |run: usize| run.wrapping_mul(RUN);
        let last = |run: usize| first(run).wrapping_add(RUN).min(length).wrapping_sub(1);
        if on_device() {
            intrinsic::lend(start.cast());
        }
        // SAFETY: all indices are below the length. In each loop, an item that one thread writes no other reads.
        unsafe {
            let extend =
                |from: usize, to: usize| *start.add(to) = combine(*start.add(from), *start.add(to));
            self.threads([runs], |[run]| {
                (first(run)..last(run)).for_each(|i| extend(i, i.wrapping_add(1)))
            });
            // Sklansky's network over the runs' last items: each upper half takes over the total of the lower.
            let mut half = 1;
            while half < runs {
                self.threads([runs], |[run]| {
                    if run & half != 0 {
                        extend(last((run & half.wrapping_neg()).wrapping_sub(1)), last(run));
                    }
                });
                half = half.wrapping_mul(2);
            }
            self.threads([runs], |[run]| {
                if run != 0 {
                    (first(run)..last(run)).for_each(|i| extend(first(run).wrapping_sub(1), i));
                }
            });
        }
    }
}
