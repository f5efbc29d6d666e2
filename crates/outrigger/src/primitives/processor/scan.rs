//! Integers are scanned in order, since no grouping of theirs can be told from another. All else keeps the grouping of
//! [`Block::scan`](crate::Block::scan) on each tile.

use super::super::Scatter;
use super::Cut;
use crate::block::scan::RUN;
use crate::numbers::is_integer;
use crate::{Device, Error, Math, View, ViewMut};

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
        // Short pieces let the thread that has the items in its cache take most of them.
        let cut = Cut {
            items: items.len(),
            length: items.len().div_ceil(256).max(1 << 14),
        };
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
                // The total of all is not asked for in an exclusive scan, and may overflow.
                if let Some(identity) = identity {
                    own.copy_within(..own.len() - 1, 1);
                    own[0] = earlier.unwrap_or(identity);
                }
                let skipped = usize::from(identity.is_some());
                scan_in_order(earlier, &mut own[skipped..], combine);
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

/// Four neighbours are combined before the total so far comes in, so that no long chain holds the processor up.
#[inline]
fn scan_in_order<T: Copy>(earlier: Option<T>, items: &mut [T], combine: &impl Fn(T, T) -> T) {
    let Some((first, others)) = items.split_first_mut() else {
        return;
    };
    *first = earlier.map_or(*first, |earlier| combine(earlier, *first));
    let (mut total, (fours, rest)) = (*first, others.as_chunks_mut::<4>());
    for four in fours {
        let mut own = *four;
        (1..4).for_each(|i| own[i] = combine(own[i - 1], own[i]));
        *four = own.map(|item| combine(total, item));
        total = combine(total, own[3]);
    }
    for item in rest {
        total = combine(total, *item);
        *item = total;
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
