//! Integers are scanned in order, since no grouping of theirs can be told from another. All else keeps the grouping of
//! [`Block::scan`](crate::Block::scan) on each tile.

use super::super::Scatter;
use super::Cut;
use crate::block::scan::RUN;
use crate::{Device, Error, Math, View, ViewMut};

fn is_integer<T>() -> bool {
    macro_rules! any_of {
        ($($ty:ty),*) => { [$(typeid::of::<$ty>()),*].contains(&typeid::of::<T>()) };
    }
    any_of!(
        u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, bool
    )
}

impl<M: Math> Device<M> {
    /// Scans the items if they are integers, and says whether they were.
    #[track_caller]
    pub(in super::super) fn scan_integers<T: Copy + Send + Sync>(
        &self,
        mut items: ViewMut<T>,
        identity: Option<T>,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<bool, Error> {
        if !self.is_processor() || !is_integer::<T>() {
            return Ok(false);
        }
        let cut = self.cut(items.len());
        // SAFETY: the first loop writes each total. In the second, each piece has its items to itself.
        unsafe {
            let mut totals = self.uninitialised::<T>(cut.count().saturating_sub(1))?;
            let (count, input) = (totals.len(), items.view(..));
            let target = Scatter::new(totals.view_mut(..));
            self.for_each_piece(count, |piece| {
                let own = &input[cut.range(piece)];
                target.put(piece, own[1..].iter().copied().fold(own[0], combine));
            })?;
            let items = Scatter::new(items.view_mut(..));
            self.for_each_piece(cut.count(), |piece| {
                let (own, earlier) = (
                    items.slice(cut.range(piece)),
                    totals[..piece].iter().copied().reduce(combine),
                );
                let mut total = earlier.map_or(own[0], |earlier| combine(earlier, own[0]));
                if let Some(identity) = identity {
                    own[0] = earlier.unwrap_or(identity);
                    // The total of all is not asked for, and may overflow.
                    let Some((last, others)) = own[1..].split_last_mut() else {
                        return;
                    };
                    others
                        .iter_mut()
                        .for_each(|item| total = combine(total, std::mem::replace(item, total)));
                    *last = total;
                } else {
                    own[0] = total;
                    for item in &mut own[1..] {
                        total = combine(total, *item);
                        *item = total;
                    }
                }
            })?;
        }
        Ok(true)
    }

    /// `totals` has the combination of all items up to the end of each tile but the last.
    #[track_caller]
    pub(in super::super) fn scan_tiles<T: Copy + Send + Sync>(
        &self,
        items: ViewMut<T>,
        totals: View<T>,
        identity: Option<T>,
        combine: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<(), Error> {
        let cut = Cut {
            items: items.len(),
            length: super::super::scan::tile::<T>(),
        };
        let items = Scatter::new(items);
        self.for_each_piece(cut.count(), |tile| {
            // SAFETY: the tiles are disjoint parts of the items.
            let own = unsafe { items.slice(cut.range(tile)) };
            scan_tile(own, combine);
            let earlier = tile.checked_sub(1).map(|index| totals[index]);
            if let Some(identity) = identity {
                own.copy_within(..own.len() - 1, 1);
                own[0] = earlier.unwrap_or(identity);
            }
            if let Some(earlier) = earlier {
                let rest = &mut own[usize::from(identity.is_some())..];
                rest.iter_mut()
                    .for_each(|item| *item = combine(earlier, *item));
            }
        })
    }
}

#[inline]
fn scan_tile<T: Copy>(items: &mut [T], combine: &impl Fn(T, T) -> T) {
    let (runs, length) = (items.len().div_ceil(RUN), items.len());
    let last = |run: usize| (run * RUN + RUN).min(length) - 1;
    let in_order =
        |run: &mut [T]| (1..run.len()).for_each(|i| run[i] = combine(run[i - 1], run[i]));
    let (whole, rest) = items.as_chunks_mut::<RUN>();
    whole.iter_mut().for_each(|run| in_order(run));
    in_order(rest);
    for half in (0..)
        .map(|level| 1 << level)
        .take_while(|&half| half < runs)
    {
        for first in (half..runs).step_by(2 * half) {
            let lower = items[last(first - 1)];
            (first..runs.min(first + half))
                .for_each(|run| items[last(run)] = combine(lower, items[last(run)]));
        }
    }
    let extend = |earlier: T, run: &mut [T]| {
        if let Some((_, others)) = run.split_last_mut() {
            others
                .iter_mut()
                .for_each(|item| *item = combine(earlier, *item));
        }
    };
    let (whole, rest) = items.as_chunks_mut::<RUN>();
    for run in 1..whole.len() {
        extend(whole[run - 1][RUN - 1], &mut whole[run]);
    }
    if let Some(run) = whole.last() {
        extend(run[RUN - 1], rest);
    }
}
