//! The links of a chain.

use rayon::iter::{IndexedParallelIterator, IntoParallelIterator};

use super::Par;
use super::links::{Lower, Own, Source, Zipped, own, whole_length};
use crate::producer::{
    Enumerate, Filter, FilterMap, Fold, Indexed, Map, Outline, Producer, Rev, Steps, Window,
};

type Mapped<C, F> = Par<Own<Map<<C as Lower>::Producer, F>>>;

impl<C: Lower> Par<C> {
    /// Applies a function to each item.
    pub fn map<F, R>(self, map_op: F) -> Mapped<C, F>
    where
        F: Fn(C::Item) -> R + Sync + Send,
        R: Send,
    {
        own(Map(self.0.lower(), map_op))
    }

    /// Copies what each item refers to.
    pub fn copied<'a, T>(self) -> Mapped<C, impl Fn(&'a T) -> T + Copy>
    where
        T: 'a + Copy + Send,
        C: Lower<Item = &'a T>,
    {
        own(Map(self.0.lower(), |item: &'a T| *item))
    }

    /// Clones what each item refers to.
    pub fn cloned<'a, T>(self) -> Mapped<C, impl Fn(&'a T) -> T + Copy>
    where
        T: 'a + Clone + Send,
        C: Lower<Item = &'a T>,
    {
        own(Map(self.0.lower(), |item: &'a T| item.clone()))
    }

    /// Keeps the items that pass a test.
    pub fn filter<P>(self, filter_op: P) -> Par<Own<Filter<C::Producer, P>>>
    where
        P: Fn(&C::Item) -> bool + Sync + Send,
    {
        own(Filter(self.0.lower(), filter_op))
    }

    /// Keeps the values that a function gives.
    pub fn filter_map<P, R>(self, filter_op: P) -> Par<Own<FilterMap<C::Producer, P>>>
    where
        P: Fn(C::Item) -> Option<R> + Sync + Send,
        R: Send,
    {
        own(FilterMap(self.0.lower(), filter_op))
    }

    /// Folds runs of neighbours, each into one value. The runs depend only on the length and on `T`.
    pub fn fold<T, ID, F>(self, identity: ID, fold_op: F) -> Par<Own<Fold<C::Producer, ID, F>>>
    where
        F: Fn(T, C::Item) -> T + Sync + Send,
        ID: Fn() -> T + Sync + Send,
        T: Send,
    {
        let base = self.0.lower();
        let outline = base.outline();
        own(Fold {
            base,
            length: outline.length,
            run: run_length::<T>(outline),
            identity,
            step: fold_op,
        })
    }
}

/// Runs are many enough for a GPU, as far as each is worth making its value and combining it with another.
fn run_length<T>(Outline { length, grain, .. }: Outline) -> usize {
    const FEWEST_RUNS: usize = 64;
    const MOST_RUNS: usize = 1 << 16;
    let worth_it = match std::mem::needs_drop::<T>() {
        true => usize::MAX,
        false => size_of::<T>().saturating_mul(16).max(length / MOST_RUNS),
    };
    let run = worth_it.min(length.div_ceil(FEWEST_RUNS));
    run.min(grain[1]).max(grain[0]).max(1)
}

impl<C: Lower<Producer: Indexed>> Par<C> {
    /// Pairs the items with those of another source, as far as the shorter goes.
    pub fn zip<Z>(self, zip_op: Z) -> Par<Zipped<Own<C::Producer>, Source<Z>>>
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
    {
        Par(Zipped(Own(self.0.lower()), Source::new(zip_op)))
    }

    /// As [`zip`](Self::zip), but it panics unless the lengths are equal.
    #[track_caller]
    pub fn zip_eq<Z>(self, zip_op: Z) -> Par<Zipped<Own<C::Producer>, Source<Z>>>
    where
        Z: IntoParallelIterator<Iter: IndexedParallelIterator>,
    {
        let zipped = self.zip(zip_op);
        let Zipped(own, other) = &zipped.0;
        assert_eq!(
            own.len(),
            other.len(),
            "iterators must have the same length"
        );
        zipped
    }

    /// Pairs each item with its index.
    pub fn enumerate(self) -> Par<Own<Enumerate<C::Producer>>> {
        own(Enumerate(self.0.lower(), 0))
    }

    /// Gives the items from the last to the first.
    #[track_caller]
    pub fn rev(self) -> Par<Own<Rev<C::Producer>>> {
        let base = self.0.lower();
        let length = whole_length(base.outline());
        own(Rev(base, length))
    }

    /// Leaves out the first items. As in rayon, the closures before it are still called for them, which happens at once.
    #[track_caller]
    pub fn skip(self, n: usize) -> Par<Own<Window<C::Producer>>> {
        let base = self.0.lower();
        let length = whole_length(base.outline());
        if const { C::Producer::CALLS } {
            own(Window::of(&base, 0..n.min(length))).for_each(drop);
        }
        own(Window::of(base, n.min(length)..length))
    }

    /// Keeps the first items.
    pub fn take(self, n: usize) -> Par<Own<Window<C::Producer>>> {
        let base = self.0.lower();
        let length = n.min(base.outline().length);
        own(Window::of(base, 0..length))
    }

    /// Keeps the first item and every so-manyth after it.
    #[track_caller]
    pub fn step_by(self, step: usize) -> Par<Own<Steps<C::Producer>>> {
        assert!(step != 0, "a step must not be zero");
        let base = self.0.lower();
        whole_length(base.outline());
        own(Steps(base, step))
    }

    /// Sets the fewest items in a run of [`fold`](Self::fold), and in a job of rayon's.
    pub fn with_min_len(self, min: usize) -> Par<Own<Window<C::Producer>>> {
        self.with_grain([min, usize::MAX])
    }

    /// Likewise, the most.
    pub fn with_max_len(self, max: usize) -> Par<Own<Window<C::Producer>>> {
        self.with_grain([1, max])
    }

    fn with_grain(self, [least, most]: [usize; 2]) -> Par<Own<Window<C::Producer>>> {
        let base = self.0.lower();
        let mut outline = base.outline();
        outline.grain = [outline.grain[0].max(least), outline.grain[1].min(most)];
        own(Window {
            base,
            start: 0,
            outline,
        })
    }
}
