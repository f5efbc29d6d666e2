//! Each piece's kept items are counted, and then copied without a branch.

use super::super::Scatter;
use crate::{Buffer, Device, Error, Math, View};

impl<M: Math> Device<M> {
    #[track_caller]
    pub(in super::super) fn compact_in_pieces<T: Copy + Send + Sync>(
        &self,
        items: View<T>,
        verdicts: &Buffer<bool>,
    ) -> Result<Buffer<T>, Error> {
        let cut = self.cut(items.len());
        let mut starts = vec![0; cut.count() + 1];
        let counts = Scatter::of(&mut starts[1..]);
        self.for_each_piece(cut.count(), |piece| {
            let runs = verdicts[cut.range(piece)].chunks(128);
            let count = |run: &[bool]| {
                run.iter()
                    .fold(0u8, |count, &is_kept| count.wrapping_add(is_kept.into()))
            };
            // SAFETY: there is a count for each piece.
            unsafe { counts.put(piece, runs.map(|run| usize::from(count(run))).sum()) };
        })?;
        (1..starts.len()).for_each(|piece| starts[piece] += starts[piece - 1]);

        // SAFETY: each piece writes all the places from its start to the next one's, and no other.
        unsafe {
            let mut kept = self.uninitialised(starts[cut.count()])?;
            let target = Scatter::new(kept.view_mut(..));
            self.for_each_piece(cut.count(), |piece| {
                let (range, mut place, end) = (cut.range(piece), starts[piece], starts[piece + 1]);
                for (&item, &is_kept) in items[range.clone()].iter().zip(&verdicts[range]) {
                    if place == end {
                        break;
                    }
                    target.put(place, item);
                    place = place.wrapping_add(is_kept.into());
                }
            })?;
            Ok(kept)
        }
    }
}
