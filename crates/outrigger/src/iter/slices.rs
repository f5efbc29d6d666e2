//! The methods of slices, buffers and views.

use std::cmp::Ordering;

use rayon::slice::{self as theirs, ParallelSlice as Theirs, ParallelSliceMut as TheirsMut};

use super::Par;
use super::links::{Own, own};
use super::sort::{self, Ties};
use crate::producer::{
    Backward, Cut, Elements, Forward, Overlapping, Producer, Runs, Slice, Whole, WholeBackward,
};
use crate::{Buffer, View, ViewMut};

macro_rules! runs {
    ($receiver:ty, $items:ident, $view:ident: $($(#[$doc:meta])* $name:ident $cut:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        fn $name(self: $receiver, size: usize) -> Par<Own<Runs<$items<'_, T>, $cut>>> {
            assert!(size != 0, "chunk_size must not be zero");
            own(Runs {
                items: self.$view().into(),
                cut: $cut(size),
            })
        }
    )*};
}

macro_rules! on_rayon {
    ($receiver:ty, $theirs:ident, $slice:ident: $($name:ident($($argument:ty),*) -> $iter:ident;)*) => {$(
        /// Runs on rayon.
        #[track_caller]
        fn $name<P>(self: $receiver, test: P) -> theirs::$iter<'_, T, P>
        where
            P: Fn($($argument),*) -> bool + Sync + Send,
        {
            $theirs::$name(self.$slice(), test)
        }
    )*};
}

/// rayon's methods for shared slices, which buffers and views have too.
pub trait ParallelSlice<T: Sync> {
    /// The items. Those of a buffer can be read only inside a loop of its device.
    fn as_parallel_slice(&self) -> &[T];

    #[doc(hidden)]
    fn as_view(&self) -> View<'_, T> {
        self.as_parallel_slice().into()
    }

    runs! { &Self, View, as_view:
        /// Runs of so many items. The last may be short.
        par_chunks Forward;
        /// Without the short one.
        par_chunks_exact Whole;
        /// From the end.
        par_rchunks Backward;
        /// From the end, and without the short one.
        par_rchunks_exact WholeBackward;
        /// Runs of so many items, of which one starts at each.
        par_windows Overlapping;
    }

    on_rayon! { &Self, Theirs, as_parallel_slice:
        par_split(&T) -> Split;
        par_split_inclusive(&T) -> SplitInclusive;
        par_chunk_by(&T, &T) -> ChunkBy;
    }

    /// As [`par_windows`](Self::par_windows), as arrays.
    #[track_caller]
    fn par_array_windows<'a, const N: usize>(
        &'a self,
    ) -> Par<Own<impl crate::producer::Indexed<Item = &'a [T; N]> + Clone>>
    where
        T: 'a,
    {
        let whole = |window: &'a [T]| window.first_chunk().expect("it has that length");
        self.par_windows(N).map(whole)
    }
}

/// rayon's methods for mutable slices, which buffers and views have too.
pub trait ParallelSliceMut<T: Send> {
    /// The items. Those of a buffer can be used only inside a loop of its device.
    fn as_parallel_slice_mut(&mut self) -> &mut [T];

    #[doc(hidden)]
    fn as_view_mut(&mut self) -> ViewMut<'_, T> {
        self.as_parallel_slice_mut().into()
    }

    runs! { &mut Self, Elements, as_view_mut:
        /// Runs of so many items. The last may be short.
        par_chunks_mut Forward;
        /// Without the short one.
        par_chunks_exact_mut Whole;
        /// From the end.
        par_rchunks_mut Backward;
        /// From the end, and without the short one.
        par_rchunks_exact_mut WholeBackward;
    }

    on_rayon! { &mut Self, TheirsMut, as_parallel_slice_mut:
        par_split_mut(&T) -> SplitMut;
        par_split_inclusive_mut(&T) -> SplitInclusiveMut;
        par_chunk_by_mut(&T, &T) -> ChunkByMut;
    }

    /// Sorts, and keeps the order of equal items.
    #[track_caller]
    fn par_sort(&mut self)
    where
        T: Ord,
    {
        sort::by_items(self.as_view_mut(), Ties::Kept, &TheirsMut::par_sort);
    }

    /// Likewise, by a comparison.
    #[track_caller]
    fn par_sort_by<F>(&mut self, compare: F)
    where
        F: Fn(&T, &T) -> Ordering + Sync,
    {
        let on_host = |items: &mut [T]| TheirsMut::par_sort_by(items, &compare);
        sort::by_comparison(self.as_view_mut(), &compare, Ties::Kept, &on_host);
    }

    /// Likewise, by a key.
    #[track_caller]
    fn par_sort_by_key<K, F>(&mut self, f: F)
    where
        K: Ord,
        F: Fn(&T) -> K + Sync,
    {
        let on_host = |items: &mut [T]| TheirsMut::par_sort_by_key(items, &f);
        sort::by_key(self.as_view_mut(), &f, Ties::Kept, &on_host);
    }

    /// Likewise, and asks for each key only once.
    #[track_caller]
    fn par_sort_by_cached_key<K, F>(&mut self, f: F)
    where
        F: Fn(&T) -> K + Sync,
        K: Ord + Send,
    {
        let on_host = |items: &mut [T]| TheirsMut::par_sort_by_cached_key(items, &f);
        sort::by_cached_key(self.as_view_mut(), &f, &on_host);
    }

    /// Sorts. Equal items may end in any order.
    #[track_caller]
    fn par_sort_unstable(&mut self)
    where
        T: Ord,
    {
        sort::by_items(
            self.as_view_mut(),
            Ties::Shuffled,
            &TheirsMut::par_sort_unstable,
        );
    }

    /// Likewise, by a comparison.
    #[track_caller]
    fn par_sort_unstable_by<F>(&mut self, compare: F)
    where
        F: Fn(&T, &T) -> Ordering + Sync,
    {
        let on_host = |items: &mut [T]| TheirsMut::par_sort_unstable_by(items, &compare);
        sort::by_comparison(self.as_view_mut(), &compare, Ties::Shuffled, &on_host);
    }

    /// Likewise, by a key.
    #[track_caller]
    fn par_sort_unstable_by_key<K, F>(&mut self, f: F)
    where
        K: Ord,
        F: Fn(&T) -> K + Sync,
    {
        let on_host = |items: &mut [T]| TheirsMut::par_sort_unstable_by_key(items, &f);
        sort::by_key(self.as_view_mut(), &f, Ties::Shuffled, &on_host);
    }
}

impl<T: Sync> ParallelSlice<T> for [T] {
    fn as_parallel_slice(&self) -> &[T] {
        self
    }
}

impl<T: Send> ParallelSliceMut<T> for [T] {
    fn as_parallel_slice_mut(&mut self) -> &mut [T] {
        self
    }
}

macro_rules! shared {
    ($($items:ty),*) => {$(
        impl<T: Sync> ParallelSlice<T> for $items {
            #[track_caller]
            fn as_parallel_slice(&self) -> &[T] {
                self.view(..).as_slice()
            }

            fn as_view(&self) -> View<'_, T> {
                self.view(..)
            }
        }
    )*};
}

macro_rules! mutable {
    ($($items:ty),*) => {$(
        impl<T: Send> ParallelSliceMut<T> for $items {
            #[track_caller]
            fn as_parallel_slice_mut(&mut self) -> &mut [T] {
                self.view_mut(..).into_slice()
            }

            fn as_view_mut(&mut self) -> ViewMut<'_, T> {
                self.view_mut(..)
            }
        }
    )*};
}

shared!(Buffer<T>, View<'_, T>, ViewMut<'_, T>);
mutable!(Buffer<T>, ViewMut<'_, T>);

/// A cut that leaves a remainder.
pub trait Exact: Cut {}

impl Exact for Whole {}
impl Exact for WholeBackward {}

impl<S: Slice, C: Exact> Runs<S, C> {
    /// The items of all runs, and the others.
    fn split(&self) -> [S; 2] {
        let (used, total) = (
            self.span(0..self.outline().length),
            self.items.place().length,
        );
        let rest = match used.start {
            0 => used.end..total,
            start => 0..start,
        };
        [used, rest].map(|range| self.items.narrow(range))
    }
}

impl<'a, T: Sync, C: Exact> Par<Own<Runs<View<'a, T>, C>>> {
    /// The items that no chunk has.
    #[track_caller]
    pub fn remainder(&self) -> &'a [T] {
        self.0.0.split()[1].as_slice()
    }
}

impl<'a, T: Send, C: Exact> Par<Own<Runs<Elements<'a, T>, C>>> {
    /// The items that no chunk has.
    #[track_caller]
    pub fn remainder(&mut self) -> &mut [T] {
        ViewMut::of(*self.0.0.split()[1].place()).into_slice()
    }

    /// Likewise, and leaves none.
    #[track_caller]
    pub fn take_remainder(&mut self) -> &'a mut [T] {
        let [used, rest] = self.0.0.split();
        self.0.0.items = used;
        ViewMut::of(*rest.place()).into_slice()
    }

    /// Likewise, in place of the chunks.
    #[track_caller]
    pub fn into_remainder(mut self) -> &'a mut [T] {
        self.take_remainder()
    }
}
