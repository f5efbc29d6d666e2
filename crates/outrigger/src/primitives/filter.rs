//! Keeping some items: they are judged, each tile's are counted, and then they move to their ranks.

use outrigger_abi::captures::Place;

use super::Scatter;
use crate::producer::position;
use crate::{Buffer, Device, Error, Math, View};

const TILE: usize = super::scan::tile::<u32>();

impl<M: Math> Device<M> {
    /// The items that `keep` accepts, in their order. It is called once for each. On a GPU, the buffer may take
    /// as much memory as all the items, though at most eight times what it needs.
    ///
    /// ```
    /// let even = outrigger::Device::open()?.filter(&[4, 7, 2, 9], |item| item % 2 == 0)?;
    /// assert_eq!(even.to_vec()?, [4, 2]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn filter<'a, T: Copy + Send + Sync + 'a>(
        &self,
        items: impl Into<View<'a, T>>,
        keep: impl Fn(&T) -> bool + Sync,
    ) -> Result<Buffer<T>, Error> {
        let items = items.into();
        // A batch must not skip the loops that fill the new buffer.
        self.apart(|this| {
            this.or_on_processor(items.place.device == Place::BORROWED, |dev| {
                let copy = dev.copy_of(items)?;
                let kept = dev.filter_view(copy.as_ref().map_or(items, View::from), &keep)?;
                match dev.inner.number() == this.inner.number() {
                    true => Ok(kept),
                    false => this.upload(&kept.to_vec()?),
                }
            })
        })
    }

    fn filter_view<T: Copy + Send + Sync>(
        &self,
        items: View<T>,
        keep: &(impl Fn(&T) -> bool + Sync),
    ) -> Result<Buffer<T>, Error> {
        if let Some(kept) = self.filter_chained(items, keep)? {
            return Ok(kept);
        }
        // SAFETY: the loop writes each.
        let mut verdicts = unsafe { self.uninitialised(items.len()) }?;
        self.for_each(&mut verdicts, |i, verdict| *verdict = keep(&items[i]))?;
        match self.is_processor() {
            true => self.compact_in_pieces(items, &verdicts),
            false => self.compact(items, &verdicts),
        }
    }

    #[track_caller]
    fn compact<T: Copy + Send + Sync>(
        &self,
        items: View<T>,
        verdicts: &Buffer<bool>,
    ) -> Result<Buffer<T>, Error> {
        let (tiles, mut total) = (items.len().div_ceil(TILE), [0]);
        let mut starts = self.buffer(tiles + 1, 0)?;
        self.for_each_tile_1d(starts.view_mut(..tiles), 1, |block, mut count| {
            let [tile] = block.index();
            let is_kept = |i| u32::from(verdicts.get(position(i, tile, TILE)) == Some(&true));
            count[0] = block.reduce(0..TILE, 0, is_kept, u32::wrapping_add) as usize;
        })?;
        self.offsets(starts.view_mut(..))?;
        starts.read_at(self.site(), tiles, &mut total)?;

        // SAFETY: each kept item has its own rank below the total, and each rank has an item.
        unsafe {
            let mut kept = self.uninitialised(total[0])?;
            let target = Scatter::new(kept.view_mut(..));
            self.for_each_block([items.len()], [TILE], |block| {
                let (first, count, start) = (
                    block.origin()[0],
                    block.size()[0].min(TILE),
                    starts[block.index()[0]],
                );
                let mut ranks = block.shared_from([count], |[i]| u32::from(verdicts[first + i]));
                block.scan(&mut ranks, u32::wrapping_add);
                block.for_range(0..count, |i| {
                    if verdicts[first + i] {
                        target.put(
                            start.wrapping_add(ranks[i] as usize).wrapping_sub(1),
                            items[first + i],
                        );
                    }
                });
            })?;
            Ok(kept)
        }
    }
}
