//! Running totals: each tile is reduced, those totals are scanned, and then each tile is.

use crate::block::reduce::group;
use crate::block::scan::RUN;
use crate::producer::position;
use crate::{Device, Error, Math, Output, ViewMut};

/// The items of a block: whole runs, but no more than it reduces at once.
pub(super) const fn tile<T>() -> usize {
    match group::<T>() / (RUN + 1) {
        0 => group::<T>(),
        runs => runs * RUN,
    }
}

impl<M: Math> Device<M> {
    /// Replaces each item by the combination of all items up to it.
    ///
    /// `combine` must be associative, but need not be commutative. The grouping depends only on the length, so floats
    /// give the same bits on every device. Integers are grouped in whichever way is fastest.
    ///
    /// ```
    /// let mut items = [3, 1, 4, 1];
    /// outrigger::Device::open()?.scan(&mut items, |a, b| a + b)?;
    /// assert_eq!(items, [3, 4, 8, 9]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn scan<T: Copy + Send + Sync>(
        &self,
        items: impl Output<Item = T>,
        combine: impl Fn(T, T) -> T + Sync,
    ) -> Result<(), Error> {
        self.in_place(items, |dev, items| dev.scan_view(items, None, &combine))
    }

    /// Replaces each item by the combination of all items before it, and the first by `identity`. See
    /// [`scan`](Self::scan).
    ///
    /// ```
    /// let mut lengths = [3, 1, 4, 1];
    /// outrigger::Device::open()?.exclusive_scan(&mut lengths, 0, |a, b| a + b)?;
    /// assert_eq!(lengths, [0, 3, 4, 8]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn exclusive_scan<T: Copy + Send + Sync>(
        &self,
        items: impl Output<Item = T>,
        identity: T,
        combine: impl Fn(T, T) -> T + Sync,
    ) -> Result<(), Error> {
        self.in_place(items, |dev, items| {
            dev.scan_view(items, Some(identity), &combine)
        })
    }

    /// All scans of counts share these kernels.
    #[track_caller]
    pub(super) fn offsets(&self, counts: ViewMut<usize>) -> Result<(), Error> {
        self.scan_view(counts, Some(0), &usize::wrapping_add)
    }

    /// An identity makes the scan exclusive.
    #[track_caller]
    fn scan_view<T: Copy + Send + Sync>(
        &self,
        mut items: ViewMut<T>,
        identity: Option<T>,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<(), Error> {
        if self.scan_integers(items.view_mut(..), identity, combine)?
            || self.scan_chained(items.view_mut(..), identity, combine)?
        {
            return Ok(());
        }
        let input = items.view(..);
        // SAFETY: the first loop writes each. The last tile's total is not needed, so all tiles that count are whole.
        let mut totals =
            unsafe { self.uninitialised::<T>(items.len().saturating_sub(1) / tile::<T>()) }?;
        self.for_each_tile_1d(&mut totals, 1, |block, mut total| {
            let leaf = |i| input[position(i, block.index()[0], const { tile::<T>() })];
            // SAFETY: a tile is at most a group, and the closures only read.
            total[0] = unsafe { block.reduce_group(const { tile::<T>() }, leaf, combine) };
        })?;
        if totals.len() > 1 {
            self.scan_view(totals.view_mut(..), None, combine)?;
        }
        if self.is_processor() {
            return self.scan_tiles(items, totals.view(..), identity, combine);
        }
        self.for_each_tile_1d(items, tile::<T>(), |block, mut items| {
            let count = block.size()[0].min(const { tile::<T>() });
            let mut copy = block.shared_from([count], |[i]| items[i]);
            block.scan(&mut copy, combine);
            let earlier = block.index()[0].checked_sub(1).map(|index| totals[index]);
            block.for_each(&mut items, |i, item| {
                let own = i
                    .checked_sub(identity.is_some().into())
                    .map(|last| copy[last]);
                *item = match (earlier, own) {
                    (Some(earlier), Some(own)) => combine(earlier, own),
                    _ => earlier.or(own).or(identity).unwrap_or(*item),
                };
            });
        })
    }
}
