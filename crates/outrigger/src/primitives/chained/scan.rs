//! Running totals of integers.

use super::super::Scatter;
use super::super::threads::{THREADS, Totals, stride, striped, unrolled};
use super::{run, tile};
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
                let copy = block.uninitialised::<T, 1>([whole]);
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
                    let total = |t| {
                        let mut total = own(t).read();
                        unrolled(const { run::<T>() - 1 }, |i| {
                            total = combine(total, own(t).add(1).add(i).read())
                        });
                        total
                    };
                    let totals = Totals::of(block, total, combine);
                    let earlier = link.look_back(totals.all(), combine);
                    block.threads([THREADS], |[t]| {
                        let before = match (earlier, totals.before(t, combine)) {
                            (Some(tiles), Some(threads)) => Some(combine(tiles, threads)),
                            (tiles, threads) => tiles.or(threads),
                        };
                        let choose = |before, after| if is_exclusive { before } else { after };
                        let item = own(t).read();
                        let mut total = before.map_or(item, |before| combine(before, item));
                        own(t).write(choose(before.unwrap_or(identity), total));
                        unrolled(const { run::<T>() - 1 }, |i| {
                            let item = own(t).add(1).add(i);
                            let next = combine(total, item.read());
                            item.write(choose(total, next));
                            total = next;
                        });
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
