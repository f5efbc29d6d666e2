//! A stable radix sort. One pass by the highest bits deals the items into buckets that fit a cache, and each bucket is then
//! sorted by one thread, from the lowest digit up.

use std::ops::Range;

use super::super::Scatter;
use crate::{Device, Error, Math, ViewMut};

/// About how many items a bucket should have.
const BUCKET: usize = 4096;
/// With more places to write to, the first pass would miss the caches of pages.
const MOST_BUCKET_BITS: u32 = 9;
const MOST_DIGIT_BITS: u32 = 11;

/// Keys, and as many items.
struct Pairs<K, T>(Scatter<K>, Scatter<T>);

impl<M: Math> Device<M> {
    /// `differing` has the bits in which any two keys differ. The items are moved as bytes, and must need no drop.
    #[track_caller]
    pub(in super::super) fn sort_in_buckets<K: Copy + Send + Sync + Into<u64>, T: Send>(
        &self,
        keys: ViewMut<K>,
        items: ViewMut<T>,
        differing: u64,
    ) -> Result<(), Error> {
        let Some(top) = differing.checked_ilog2().map(|highest| highest + 1) else {
            return Ok(());
        };
        let cut = self.cut(keys.len());
        let bits = (cut.items / BUCKET)
            .max(2)
            .ilog2()
            .min(MOST_BUCKET_BITS)
            .min(top);
        let (buckets, shift) = (1 << bits, top - bits);
        // For each piece, where its items of each bucket go.
        let mut places = vec![0; cut.count() * buckets];
        let mut ends = vec![0; buckets + 1];
        // SAFETY: a piece has its own range of the pairs and its own row of the places. Those are the sums of the counts, so
        // the first pass writes each spare pair once. A bucket then has its range of both to itself.
        unsafe {
            let (mut spare_keys, mut spare_items) = (
                self.uninitialised(cut.items)?,
                self.uninitialised(cut.items)?,
            );
            let home = Pairs(Scatter::new(keys), Scatter::new(items));
            let spare = Pairs(
                Scatter::new(spare_keys.view_mut(..)),
                Scatter::new(spare_items.view_mut(..)),
            );
            let rows = Scatter::of(&mut places);
            self.for_each_piece(cut.count(), |piece| {
                home.count(
                    cut.range(piece),
                    shift,
                    rows.slice(piece * buckets..(piece + 1) * buckets),
                );
            })?;
            let mut total = 0;
            for bucket in 0..buckets {
                let column = places[bucket..].iter_mut().step_by(buckets);
                column.for_each(|place| total += std::mem::replace(place, total));
                ends[bucket + 1] = total;
            }
            let rows = Scatter::of(&mut places);
            self.for_each_piece(cut.count(), |piece| {
                home.deal(
                    cut.range(piece),
                    shift,
                    rows.slice(piece * buckets..(piece + 1) * buckets),
                    &spare,
                );
            })?;
            let left = differing & !(u64::MAX << shift);
            self.for_each_piece(buckets, |bucket| {
                spare.sort_into(ends[bucket]..ends[bucket + 1], left, &home)
            })
        }
    }
}

/// Each function needs the range to be in bounds and initialised, and to be the caller's alone. A table's length is a power
/// of two, which gives the size of a digit.
impl<K: Copy + Into<u64>, T> Pairs<K, T> {
    #[inline]
    unsafe fn count(&self, range: Range<usize>, shift: u32, counts: &mut [usize]) {
        // SAFETY: see above.
        unsafe {
            for &key in &*self.0.slice(range) {
                let count = counts.get_unchecked_mut(digit(key, shift, counts.len()));
                *count = count.wrapping_add(1);
            }
        }
    }

    /// The places must leave room in the target for the pairs of each digit.
    #[inline]
    unsafe fn deal(&self, range: Range<usize>, shift: u32, places: &mut [usize], target: &Self) {
        // SAFETY: see above.
        unsafe {
            for (&key, item) in self
                .0
                .slice(range.clone())
                .iter()
                .zip(&*self.1.slice(range))
            {
                let next = places.get_unchecked_mut(digit(key, shift, places.len()));
                let place = std::mem::replace(next, next.wrapping_add(1));
                target.0.put(place, key);
                target.1.put(place, std::ptr::read(item));
            }
        }
    }

    /// Leaves the items in the same range of `home`, in the order of these bits of their keys.
    #[inline]
    unsafe fn sort_into(&self, range: Range<usize>, mut left: u64, home: &Self) {
        let mut table = [const { std::mem::MaybeUninit::<usize>::uninit() }; 1 << MOST_DIGIT_BITS];
        let widest = range.len().max(16).ilog2().min(MOST_DIGIT_BITS);
        let (mut from, mut to, mut is_home) = (self, home, false);
        // SAFETY: see above. The table is cleared before it is read, and its sums stay within the range.
        unsafe {
            while left != 0 && range.len() > 1 {
                let (shift, width) = (
                    left.trailing_zeros(),
                    left.ilog2() + 1 - left.trailing_zeros(),
                );
                let bits = width.div_ceil(width.div_ceil(widest));
                table[..1 << bits].fill(std::mem::MaybeUninit::new(0));
                let places =
                    std::slice::from_raw_parts_mut(table.as_mut_ptr().cast::<usize>(), 1 << bits);
                from.count(range.clone(), shift, places);
                let mut total = range.start;
                places
                    .iter_mut()
                    .for_each(|place| total = total.wrapping_add(std::mem::replace(place, total)));
                from.deal(range.clone(), shift, places, to);
                left &= !(((1 << bits) - 1) << shift);
                (from, to, is_home) = (to, from, !is_home);
            }
            if !is_home {
                let [from, to] =
                    [self, home].map(|pairs| pairs.1.slice(range.clone()).as_mut_ptr());
                to.copy_from_nonoverlapping(from, range.len());
            }
        }
    }
}

#[inline]
fn digit(key: impl Into<u64>, shift: u32, digits: usize) -> usize {
    key.into().wrapping_shr(shift) as usize & digits.wrapping_sub(1)
}
