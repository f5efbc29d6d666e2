//! A stable merge sort of positions, for any comparison. The items themselves stay where they are.
//!
//! Each pass merges neighbouring runs. An item finds by bisection where its few results start in the two, and merges from there.

use std::sync::atomic::Ordering::Relaxed;

use outrigger_runtime::Term;

use crate::producer::position;
use crate::{Buffer, Device, Error, Math};

/// How many results an item makes.
const SHARE: usize = 8;

impl<M: Math> Device<M> {
    /// The positions in their order, unless `is_less` turns out to be no total order.
    #[track_caller]
    pub(super) fn merge_positions(
        &self,
        length: u32,
        is_less: impl Fn(u32, u32) -> bool + Sync,
    ) -> Result<Option<Buffer<u32>>, Error> {
        // SAFETY: the copy is dropped first. It serves all passes, and without it each makes its own.
        let _copy = unsafe { self.copy_to_keep(&is_less, Term::Scoped) };
        let length = length as usize;
        let (mut verdict, mut width) = (self.buffer(1, 0u32)?, 0);
        // SAFETY: a pass writes all of one before the next reads any. The first reads none.
        let (mut from, mut to) =
            unsafe { (self.uninitialised(length)?, self.uninitialised(length)?) };
        while width < length {
            let has_clashed = verdict.as_atomic();
            self.for_each_chunk(&mut to, SHARE, |share, results| {
                let start = position(0, share, SHARE);
                if width == 0 {
                    return insert(start as u32, results, &is_less);
                }
                let first = start & !width.wrapping_mul(2).wrapping_sub(1);
                let (left, right) = from[first..].split_at(width.min(length - first));
                let right = &right[..width.min(right.len())];
                if !merge([left, right], start - first, results, &is_less) {
                    has_clashed[0].store(1, Relaxed);
                }
            })?;
            (from, to, width) = (to, from, SHARE.max(2 * width));
        }
        Ok((verdict.to_vec_at(self.site())? == [0]).then_some(from))
    }
}

#[inline]
fn insert(first: u32, results: &mut [u32], is_less: impl Fn(u32, u32) -> bool) {
    for mut place in 0..results.len() {
        let own = first.wrapping_add(place as u32);
        while place != 0 && is_less(own, results[place - 1]) {
            results[place] = results[place - 1];
            place -= 1;
        }
        results[place] = own;
    }
}

/// Gives the results of a merge after the first few. Says whether it ends where the next item starts.
#[inline]
fn merge(
    [left, right]: [&[u32]; 2],
    skipped: usize,
    results: &mut [u32],
    is_less: impl Fn(u32, u32) -> bool,
) -> bool {
    let from_left = |count: usize| {
        let (mut low, mut high) = (count.saturating_sub(right.len()), count.min(left.len()));
        while low < high {
            let middle = low.midpoint(high);
            match is_less(right[count - middle - 1], left[middle]) {
                true => high = middle,
                false => low = middle + 1,
            }
        }
        low
    };
    let mut taken = from_left(skipped);
    for (count, result) in (skipped..).zip(&mut *results) {
        *result = match (left.get(taken), right.get(count - taken)) {
            (Some(&own), Some(&other)) if is_less(other, own) => other,
            (None, Some(&other)) => other,
            _ => {
                taken += 1;
                left[taken - 1]
            }
        };
    }
    taken == from_left(skipped + results.len())
}
