//! Keeping some items, in a buffer that has room for all.

use super::super::Scatter;
use super::super::threads::{THREADS, Totals, stride, striped, unrolled};
use super::{run, tile};
use crate::producer::position;
use crate::{Buffer, Device, Error, ErrorKind, Math, View};

/// A result that fills less than this part of its buffer moves to a smaller one.
const EMPTIEST: usize = 8;

impl<M: Math> Device<M> {
    /// Gives nothing unless the items are small, and the device can do it.
    #[track_caller]
    pub(in super::super) fn filter_chained<T: Copy + Send + Sync>(
        &self,
        items: View<T>,
        keep: &(impl Fn(&T) -> bool + Sync),
    ) -> Result<Option<Buffer<T>>, Error> {
        // Other types need no code.
        if const { matches!(size_of::<T>(), 1..=16) } && self.is_card() && !items.is_empty() {
            // SAFETY: only as many items count as the blocks write.
            let (mut kept, mut total) = match unsafe { self.uninitialised::<T>(items.len()) } {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(None),
                // SAFETY: the last block writes it.
                kept => (kept?, unsafe { self.uninitialised(1) }?),
            };
            let targets = (
                Scatter::new(kept.view_mut(..)),
                Scatter::new(total.view_mut(..)),
            );
            if !self.move_kept(items, keep, targets)? {
                return Ok(None);
            }
            let (total, room) = (total.to_vec_at(self.site())?[0], kept.len());
            kept.truncate(total);
            let items = kept.view(..);
            // SAFETY: the loop has an index for each item.
            let copy = move |i| unsafe { *items.item(i) };
            let smaller = match total < room / EMPTIEST {
                true => self.made_on_gpu(total, copy)?,
                false => None,
            };
            Ok(smaller.or(Some(kept)))
        } else {
            Ok(None)
        }
    }

    #[track_caller]
    fn move_kept<T: Copy + Send + Sync>(
        &self,
        items: View<T>,
        keep: &(impl Fn(&T) -> bool + Sync),
        (kept, total): (Scatter<T>, Scatter<usize>),
    ) -> Result<bool, Error> {
        let length = items.len();
        self.for_each_link::<usize>(length.div_ceil(tile::<T>()), |link| {
            let (block, whole, run) = (link.block, const { tile::<T>() }, const { run::<T>() });
            let first = position(0, link.tile, whole);
            let count = whole.min(length.wrapping_sub(first));
            let (copy, order, verdicts) = (
                block.uninitialised::<T, 1>([whole]),
                block.uninitialised::<u16, 1>([whole]),
                block.uninitialised::<u32, 1>([THREADS]),
            );
            let (copy, order) = (copy.start.cast::<T>(), order.start.cast::<u16>());
            // SAFETY: only the items below the count are judged, and each that is kept has a rank of its own.
            unsafe {
                let from = std::ptr::from_ref(items.item(first));
                striped(block, count, whole, |i| {
                    copy.add(i).write(from.add(i).read())
                });
                let judge = |t| {
                    let start = position(0, t, run);
                    let add = |bits: u32, i: usize| {
                        let is_kept = keep(&copy.add(start.wrapping_add(i)).read());
                        bits | u32::from(is_kept).wrapping_shl(i as u32)
                    };
                    let bits = match count == whole {
                        true => (0..run).fold(0, add),
                        false => (0..run.min(count.saturating_sub(start))).fold(0, add),
                    };
                    verdicts.own([t]).cast::<u32>().write(bits);
                    bits.count_ones()
                };
                let counts = Totals::of(block, judge, &u32::wrapping_add);
                let own = counts.all() as usize;
                let earlier = link.look_back(own, &usize::wrapping_add).unwrap_or(0);
                block.threads([THREADS], |[t]| {
                    let bits = verdicts.own([t]).cast::<u32>().read();
                    let mut next =
                        order.add(counts.before(t, &u32::wrapping_add).unwrap_or(0) as usize);
                    unrolled(const { super::run::<T>() }, |i| {
                        if bits & 1u32.wrapping_shl(i as u32) != 0 {
                            next.write(position(i, t, run) as u16);
                            next = next.add(1);
                        }
                    });
                });
                block.threads([THREADS], |[t]| {
                    stride(t, own, |rank| {
                        let item = copy.add(order.add(rank).read().into()).read();
                        kept.put(earlier.wrapping_add(rank), item);
                    });
                    if t == 0 && first.wrapping_add(count) == length {
                        total.put(0, earlier.wrapping_add(own));
                    }
                });
            }
        })
    }
}
