//! Running totals of integers.

use super::super::Scatter;
use super::super::threads::{THREADS, Totals, stride, striped, unrolled};
use super::{LONGEST_RUN, run, tile};
use crate::numbers::is_integer;
use crate::producer::position;
use crate::{Device, Error, Math, ViewMut};

impl<M: Math> Device<M> {
    /// Scans the items if they are integers and the device can, and says whether it has.
    #[track_caller]
    pub(in super::super) fn scan_chained<T: Copy + Send + Sync>(
        &self,
        items: ViewMut<T>,
        identity: Option<T>,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<bool, Error> {
        // Other types need no code.
        if const { matches!(size_of::<T>(), 1 | 2 | 4 | 8) && align_of::<T>() == size_of::<T>() }
            && is_integer::<T>()
        {
            let (length, items) = (items.len(), Scatter::new(items));
            let is_exclusive = identity.is_some();
            // SAFETY: zeros are an integer.
            let identity = identity.unwrap_or(unsafe { std::mem::zeroed() });
            self.for_each_link::<T>(length.div_ceil(tile::<T>()), |link| {
                let (block, whole) = (link.block, const { tile::<T>() });
                let first = position(0, link.tile, whole);
                let count = whole.min(length.wrapping_sub(first));
                let copy = block.uninitialised::<T, 1>([const { tile::<T>() + 1 }]);
                let held = block.uninitialised::<[T; LONGEST_RUN], 1>([THREADS]);
                let copy = copy.start.cast::<T>();
                // SAFETY: the block has its tile to itself, and each thread its run.
                unsafe {
                    let items = items.lend().add(first);
                    striped(block, count, whole, |i| {
                        copy.add(i).write(items.add(i).read())
                    });
                    // The last tile is filled up with items whose totals go nowhere.
                    if count != whole {
                        block.threads([THREADS], |[t]| {
                            stride(count.wrapping_add(t), whole, |i| {
                                copy.add(i).write(items.read())
                            })
                        });
                    }
                    let own = |t| copy.add(position(0, t, const { run::<T>() }));
                    let held = |t| held.own([t]).cast::<T>();
                    let scan_run = |t| {
                        let mut total = own(t).read();
                        held(t).write(total);
                        unrolled(const { run::<T>() - 1 }, |i| {
                            total = combine(total, own(t).add(1).add(i).read());
                            held(t).add(1).add(i).write(total);
                        });
                        total
                    };
                    let totals = Totals::of(block, scan_run, combine);
                    let earlier = link.look_back(totals.all(), combine);
                    block.threads([THREADS], |[t]| {
                        let before = match (earlier, totals.before(t, combine)) {
                            (Some(tiles), Some(threads)) => Some(combine(tiles, threads)),
                            (tiles, threads) => tiles.or(threads),
                        };
                        if t == 0 {
                            copy.write(earlier.unwrap_or(identity));
                        }
                        // An exclusive scan has each total one place further on.
                        let (from, to) = (held(t), own(t).add(is_exclusive.into()));
                        match before {
                            Some(before) => unrolled(const { run::<T>() }, |i| {
                                to.add(i).write(combine(before, from.add(i).read()))
                            }),
                            None => unrolled(const { run::<T>() }, |i| {
                                to.add(i).write(from.add(i).read())
                            }),
                        }
                    });
                    striped(block, count, whole, |i| {
                        items.add(i).write(copy.add(i).read())
                    });
                }
            })
        } else {
            Ok(false)
        }
    }
}
