//! The ends that stop early. They go through the items in rounds that grow, so a kernel needs no flag to watch.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use super::links::Lower;
use super::route::Route;
use super::{Par, inner};
use crate::producer::{Found, Indexed, Producer};

/// What a function for [`Par::try_for_each`] returns: `Result<(), E>`, `Option<()>` or `ControlFlow<B>`.
pub trait Outcome: sealed::Outcome {}

impl<R: sealed::Outcome> Outcome for R {}

mod sealed {
    pub trait Outcome {
        const SUCCESS: Self;

        fn is_success(&self) -> bool;
    }
}

macro_rules! outcomes {
    ($([$($generics:tt)*] $outcome:ty = $success:path;)*) => {$(
        impl<$($generics)*> sealed::Outcome for $outcome {
            const SUCCESS: Self = $success(());

            #[inline]
            fn is_success(&self) -> bool {
                matches!(self, $success(()))
            }
        }
    )*};
}

outcomes! {
    [E] Result<(), E> = Ok;
    [] Option<()> = Some;
    [B] ControlFlow<B> = ControlFlow::Continue;
}

impl<C: Lower> Par<C> {
    /// Calls a function for each item until it fails, and gives the first failure.
    #[track_caller]
    pub fn try_for_each<OP, R>(self, op: OP) -> R
    where
        OP: Fn(C::Item) -> R + Sync + Send,
        R: Outcome + Send,
    {
        let failure = self.map(op).find_first(|outcome| !outcome.is_success());
        failure.unwrap_or(R::SUCCESS)
    }

    /// The first item that passes a test.
    #[track_caller]
    pub fn find_first<P>(self, predicate: P) -> Option<C::Item>
    where
        P: Fn(&C::Item) -> bool + Sync + Send,
    {
        first(self.filter(predicate).0.lower())
    }

    /// As [`find_first`](Self::find_first).
    #[track_caller]
    pub fn find_any<P>(self, predicate: P) -> Option<C::Item>
    where
        P: Fn(&C::Item) -> bool + Sync + Send,
    {
        self.find_first(predicate)
    }

    /// The first value that a function gives.
    #[track_caller]
    pub fn find_map_first<P, R>(self, predicate: P) -> Option<R>
    where
        P: Fn(C::Item) -> Option<R> + Sync + Send,
        R: Send,
    {
        first(self.filter_map(predicate).0.lower())
    }

    /// As [`find_map_first`](Self::find_map_first).
    #[track_caller]
    pub fn find_map_any<P, R>(self, predicate: P) -> Option<R>
    where
        P: Fn(C::Item) -> Option<R> + Sync + Send,
        R: Send,
    {
        self.find_map_first(predicate)
    }

    /// Whether an item passes a test.
    #[track_caller]
    pub fn any<P>(self, predicate: P) -> bool
    where
        P: Fn(C::Item) -> bool + Sync + Send,
    {
        let witness = self.find_map_first(move |item| predicate(item).then_some(()));
        witness.is_some()
    }

    /// Whether all items pass a test.
    #[track_caller]
    pub fn all<P>(self, predicate: P) -> bool
    where
        P: Fn(C::Item) -> bool + Sync + Send,
    {
        !self.any(move |item| !predicate(item))
    }
}

impl<C: Lower<Producer: Indexed>> Par<C> {
    /// The index of the first item that passes a test.
    #[track_caller]
    pub fn position_first<P>(self, predicate: P) -> Option<usize>
    where
        P: Fn(C::Item) -> bool + Sync + Send,
    {
        self.enumerate()
            .find_map_first(move |(index, item)| predicate(item).then_some(index))
    }

    /// As [`position_first`](Self::position_first).
    #[track_caller]
    pub fn position_any<P>(self, predicate: P) -> Option<usize>
    where
        P: Fn(C::Item) -> bool + Sync + Send,
    {
        self.position_first(predicate)
    }
}

#[track_caller]
fn first<P: Producer<Item: Send>>(items: P) -> Option<P::Item> {
    let outline = items.outline();
    match inner::is_inner(outline) {
        // SAFETY: the items are this call's own.
        true => unsafe { inner::items(&items) }.next(),
        false => Route::new(outline.owner).first(items),
    }
}

impl Route {
    #[inline(never)]
    #[track_caller]
    fn first<P: Producer<Item: Send>>(&self, items: P) -> Option<P::Item> {
        /// A round that is shorter is mostly the cost of its launches.
        const SHORT: Duration = Duration::from_micros(50);
        /// One that is longer would go on for too long after a find.
        const LONG: Duration = Duration::from_millis(100);
        /// A GPU takes no longer for so many items than for one.
        const AT_ONCE: usize = 1 << 16;

        let (outline, leaves) = (items.outline(), Found(items));
        let mut start = 0;
        let mut count = match self.is_pinned_to_gpu() {
            true => AT_ONCE,
            false => 4 * rayon::current_num_threads(),
        };
        while start < outline.length {
            let (end, began) = (
                outline.length.min(start.saturating_add(count)),
                Instant::now(),
            );
            // SAFETY: the leaves are this call's own, and the rounds are disjoint.
            let found = unsafe { self.reduce(&leaves, start..end, &Option::or) };
            if let Some(Some(item)) = found {
                return Some(item);
            }
            let growth = match began.elapsed() {
                time if time < SHORT => 16,
                time if time < LONG => 2,
                _ => 1,
            };
            (start, count) = (end, count.saturating_mul(growth));
        }
        None
    }
}
