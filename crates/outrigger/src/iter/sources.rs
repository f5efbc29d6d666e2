//! Where chains start.

use std::ops::{Range, RangeInclusive};

use rayon::iter::{self as theirs, ParallelIterator};

use super::Par;
use super::links::{Lower, Offloaded, Own, Source, own};
use crate::producer::{Count, Elements, Indexed, Integer, Owned};
use crate::{Buffer, View, ViewMut};

/// rayon's trait, for use in bounds. To implement it, name it as `rayon::iter::IntoParallelIterator`.
// With rayon's own in scope, `into_par_iter` would be ambiguous.
pub trait IntoParallelIterator: theirs::IntoParallelIterator {}

impl<S: theirs::IntoParallelIterator> IntoParallelIterator for S {}

/// `into_par_iter`, for all that has it in rayon.
pub trait IntoPar: theirs::IntoParallelIterator + Sized {
    /// Ranges of integers, slices, `Vec`s, arrays, buffers, views and tuples of those are offloaded.
    fn into_par_iter(self) -> Par<Source<Self>> {
        Par(Source::new(self))
    }
}

impl<S: theirs::IntoParallelIterator> IntoPar for S {}

/// `par_iter`, for all that has it in rayon.
pub trait IntoParallelRefIterator<'data> {
    /// The iterator.
    type Iter: ParallelIterator<Item = Self::Item>;
    /// Its items.
    type Item: Send + 'data;

    /// Iterates over references to the items.
    fn par_iter(&'data self) -> Self::Iter;
}

impl<'data, S: 'data + ?Sized> IntoParallelRefIterator<'data> for S
where
    &'data S: theirs::IntoParallelIterator,
{
    type Iter = Par<Source<&'data S>>;
    type Item = <&'data S as theirs::IntoParallelIterator>::Item;

    fn par_iter(&'data self) -> Self::Iter {
        Par(Source::new(self))
    }
}

/// `par_iter_mut`, for all that has it in rayon.
pub trait IntoParallelRefMutIterator<'data> {
    /// The iterator.
    type Iter: ParallelIterator<Item = Self::Item>;
    /// Its items.
    type Item: Send + 'data;

    /// Iterates over mutable references to the items.
    fn par_iter_mut(&'data mut self) -> Self::Iter;
}

impl<'data, S: 'data + ?Sized> IntoParallelRefMutIterator<'data> for S
where
    &'data mut S: theirs::IntoParallelIterator,
{
    type Iter = Par<Source<&'data mut S>>;
    type Item = <&'data mut S as theirs::IntoParallelIterator>::Item;

    fn par_iter_mut(&'data mut self) -> Self::Iter {
        Par(Source::new(self))
    }
}

macro_rules! offloaded {
    ($([$($generics:tt)*] $source:ty => $producer:ty, |$value:ident| $made:expr;)*) => {$(
        // SAFETY: its iterator holds it, or a reference to its items.
        unsafe impl<$($generics)*> Offloaded for $source {
            type Producer = $producer;

            fn into_producer(self) -> $producer {
                let $value = self;
                $made
            }
        }
    )*};
}

offloaded! {
    ['a, T: Sync] &'a [T] => View<'a, T>, |items| items.into();
    ['a, T: Sync] &'a Vec<T> => View<'a, T>, |items| items.into();
    ['a, T: Sync] &'a Box<[T]> => View<'a, T>, |items| items[..].into();
    ['a, T: Sync, const N: usize] &'a [T; N] => View<'a, T>, |items| items.into();
    ['a, T: Send] &'a mut [T] => Elements<'a, T>, |items| ViewMut::from(items).into();
    ['a, T: Send] &'a mut Vec<T> => Elements<'a, T>, |items| ViewMut::from(items).into();
    ['a, T: Send] &'a mut Box<[T]> => Elements<'a, T>, |items| ViewMut::from(&mut items[..]).into();
    ['a, T: Send, const N: usize] &'a mut [T; N] => Elements<'a, T>, |items| ViewMut::from(items).into();
    [T: Send] Vec<T> => Owned<T>, |items| items.into();
    [T: Send] Box<[T]> => Owned<T>, |items| items.into_vec().into();
    [T: Send, const N: usize] [T; N] => Owned<T>, |items| Vec::from(items).into();
    [C: Lower<Item = <C as ParallelIterator>::Item> + ParallelIterator] Par<C> => C::Producer, |chain| chain.0.lower();
}

macro_rules! ranges {
    ($($range:ident),*) => {$(
        // SAFETY: it is two numbers.
        unsafe impl<I: Integer> Offloaded for $range<I>
        where
            Self: theirs::IntoParallelIterator<Item = I>,
        {
            type Producer = Count<I>;

            fn into_producer(self) -> Count<I> {
                self.into()
            }
        }
    )*};
}

ranges!(Range, RangeInclusive);

macro_rules! buffers {
    ($($bound:ident $source:ty => $producer:ty, $item:ty, |$value:ident| $made:expr;)*) => {$(
        impl<'a, T: $bound> theirs::IntoParallelIterator for $source {
            type Iter = Par<Own<$producer>>;
            type Item = $item;

            fn into_par_iter(self) -> Self::Iter {
                own(self.into_producer())
            }
        }

        offloaded!(['a, T: $bound] $source => $producer, |$value| $made;);
    )*};
}

buffers! {
    Sync View<'a, T> => View<'a, T>, &'a T, |view| view;
    Sync &'a View<'_, T> => View<'a, T>, &'a T, |view| *view;
    Sync &'a ViewMut<'_, T> => View<'a, T>, &'a T, |view| view.view(..);
    Send ViewMut<'a, T> => Elements<'a, T>, &'a mut T, |view| view.into();
    Send &'a mut ViewMut<'_, T> => Elements<'a, T>, &'a mut T, |view| view.view_mut(..).into();
    Sync &'a Buffer<T> => View<'a, T>, &'a T, |buffer| buffer.into();
    Send &'a mut Buffer<T> => Elements<'a, T>, &'a mut T, |buffer| buffer.view_mut(..).into();
}

macro_rules! zip {
    ($($member:ident $index:tt),*) => {
        // SAFETY: its iterator holds those of its members.
        unsafe impl<$($member),*> Offloaded for ($($member,)*)
        where
            $($member: Offloaded<Iter: theirs::IndexedParallelIterator, Producer: Indexed>,)*
        {
            type Producer = ($($member::Producer,)*);

            fn into_producer(self) -> Self::Producer {
                ($(self.$index.into_producer(),)*)
            }
        }
    };
}

for_tuples!(zip);

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crate::prelude::*;

    #[test]
    fn owned_items_are_dropped_once_on_either_way() {
        let item = Arc::new(7u8);
        let items = || vec![item.clone(); 3];
        assert_eq!(items().into_par_iter().map(|item| *item).sum::<u8>(), 21);
        assert!(items().into_boxed_slice().into_par_iter().any(|_| true));
        assert_eq!(items().into_par_iter().chunks(2).count(), 2);
        assert_eq!(items().into_par_iter().skip(1).chunks(2).count(), 1);
        let chain = [item.clone(), item.clone()].into_par_iter();
        assert_eq!(chain.clone().count() + chain.take(1).count(), 3);
        drop(items().into_par_iter());
        assert_eq!(Arc::strong_count(&item), 1);
    }
}
