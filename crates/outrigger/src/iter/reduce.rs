//! The ends that combine all items, in the [fixed tree](crate::Device::reduce).

use std::cmp::Ordering;
use std::iter::{Product, Sum, empty, once};
use std::ops::Range;

use super::links::Lower;
use super::route::{self, Route};
use super::{Par, inner};
use crate::loops::mapped;
use crate::producer::{Found, Map, Producer, Window};
use crate::reduce::subtrees;

impl<C: Lower> Par<C> {
    /// Calls a function for each item.
    #[track_caller]
    pub fn for_each<OP>(self, op: OP)
    where
        OP: Fn(C::Item) + Sync + Send,
    {
        let items = Map(self.0.lower(), op);
        // SAFETY: the items are this call's own.
        unsafe {
            if const { C::Producer::IS_DENSE } {
                route::for_each(&items);
            } else {
                route::for_each(&Map(Found(items), drop));
            }
        }
    }

    /// Combines the items. `op` must be associative, and `identity()` may be put in anywhere.
    #[track_caller]
    pub fn reduce<OP, ID>(self, identity: ID, op: OP) -> C::Item
    where
        OP: Fn(C::Item, C::Item) -> C::Item + Sync + Send,
        ID: Fn() -> C::Item + Sync + Send,
    {
        match self.combine(|item| item, &identity, &op) {
            // It takes part at least once, as in rayon.
            Some(value) => op(identity(), value),
            None => identity(),
        }
    }

    /// Combines the items, if there are any. `op` must be associative.
    #[track_caller]
    pub fn reduce_with<OP>(self, op: OP) -> Option<C::Item>
    where
        OP: Fn(C::Item, C::Item) -> C::Item + Sync + Send,
    {
        let items = self.0.lower();
        if const { C::Producer::IS_DENSE } {
            return reduce(items, &op);
        }
        let op = &op;
        let either = move |a, b| match (a, b) {
            (Some(a), Some(b)) => Some(op(a, b)),
            (a, b) => a.or(b),
        };
        reduce(Found(items), &either).flatten()
    }

    /// Adds the items up.
    #[track_caller]
    pub fn sum<S>(self) -> S
    where
        S: Send + Sum<C::Item> + Sum<S>,
    {
        let (nothing, add) = (|| empty::<S>().sum(), |a, b| [a, b].into_iter().sum());
        self.combine(|item| once(item).sum::<S>(), nothing, &add)
            .unwrap_or_else(nothing)
    }

    /// Multiplies the items.
    #[track_caller]
    pub fn product<P>(self) -> P
    where
        P: Send + Product<C::Item> + Product<P>,
    {
        let nothing = || empty::<P>().product();
        let multiply = |a, b| [a, b].into_iter().product();
        self.combine(|item| once(item).product::<P>(), nothing, &multiply)
            .unwrap_or_else(nothing)
    }

    /// The number of items.
    #[track_caller]
    pub fn count(self) -> usize {
        self.combine(|_| 1, || 0, &usize::wrapping_add).unwrap_or(0)
    }

    /// The least item, and of equal ones the first.
    #[track_caller]
    pub fn min(self) -> Option<C::Item>
    where
        C::Item: Ord,
    {
        self.reduce_with(Ord::min)
    }

    /// The greatest item, and of equal ones the last.
    #[track_caller]
    pub fn max(self) -> Option<C::Item>
    where
        C::Item: Ord,
    {
        self.reduce_with(Ord::max)
    }

    /// As [`min`](Self::min), by a comparison.
    #[track_caller]
    pub fn min_by<F>(self, f: F) -> Option<C::Item>
    where
        F: Sync + Send + Fn(&C::Item, &C::Item) -> Ordering,
    {
        self.reduce_with(move |a, b| if f(&a, &b).is_gt() { b } else { a })
    }

    /// As [`max`](Self::max), by a comparison.
    #[track_caller]
    pub fn max_by<F>(self, f: F) -> Option<C::Item>
    where
        F: Sync + Send + Fn(&C::Item, &C::Item) -> Ordering,
    {
        self.reduce_with(move |a, b| if f(&a, &b).is_gt() { a } else { b })
    }

    /// As [`min`](Self::min), by a key.
    #[track_caller]
    pub fn min_by_key<K, F>(self, f: F) -> Option<C::Item>
    where
        K: Ord + Send,
        F: Sync + Send + Fn(&C::Item) -> K,
    {
        let keyed = self.map(move |item| (f(&item), item));
        Some(keyed.min_by(|a, b| a.0.cmp(&b.0))?.1)
    }

    /// As [`max`](Self::max), by a key.
    #[track_caller]
    pub fn max_by_key<K, F>(self, f: F) -> Option<C::Item>
    where
        K: Ord + Send,
        F: Sync + Send + Fn(&C::Item) -> K,
    {
        let keyed = self.map(move |item| (f(&item), item));
        Some(keyed.max_by(|a, b| a.0.cmp(&b.0))?.1)
    }

    /// `nothing` gives the leaf of an index without an item. The result is `None` if there is no index.
    #[track_caller]
    fn combine<T: Send>(
        self,
        leaf: impl Fn(C::Item) -> T + Send + Sync,
        nothing: impl Fn() -> T + Send + Sync,
        op: &(impl Fn(T, T) -> T + Sync),
    ) -> Option<T> {
        let leaves = Map(self.0.lower(), leaf);
        if const { C::Producer::IS_DENSE } {
            return reduce(leaves, op);
        }
        let filled = move |leaf: Option<T>| leaf.unwrap_or_else(&nothing);
        reduce(mapped(Found(leaves), filled), op)
    }
}

/// The leaves must be dense.
#[track_caller]
fn reduce<T: Send>(leaves: impl Producer<Item = T>, op: &(impl Fn(T, T) -> T + Sync)) -> Option<T> {
    let outline = leaves.outline();
    // SAFETY: the leaves are this call's own.
    unsafe {
        match inner::is_inner(outline) {
            true => inner::reduce(&leaves, op),
            false => Route::new(outline.owner).reduce(&leaves, 0..outline.length, op),
        }
    }
}

impl Route {
    /// # Safety
    ///
    /// The route must be for these leaves, which must be dense. Those of the range must not have been taken.
    #[inline(never)]
    #[track_caller]
    pub(super) unsafe fn reduce<T: Send>(
        &self,
        leaves: &impl Producer<Item = T>,
        whole: Range<usize>,
        op: &(impl Fn(T, T) -> T + Sync),
    ) -> Option<T> {
        let (first, length, mut total) = (whole.start, whole.len(), None);
        self.run(
            whole,
            &|device, range, look| device.describe_reduction(leaves, range, op, look),
            &mut |device, range| {
                // Each is as long as all before it, so it is their neighbour in the tree.
                for tree in subtrees(range.start - first..range.end - first, length) {
                    let start = first + tree.start;
                    let own = Window::of(leaves, start..first + tree.end);
                    // SAFETY: the subtrees are disjoint and not empty, and the device can use them.
                    let value = unsafe { device.reduce_all(&own, start, op) }?;
                    total = Some(match total.take() {
                        Some(earlier) => op(earlier, value),
                        None => value,
                    });
                }
                Ok(())
            },
        );
        total
    }
}
