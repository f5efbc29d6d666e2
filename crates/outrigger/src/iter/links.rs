//! The three things that a [`Par`] can hold. Each is an iterator of rayon's, and may also be lowered to a producer.
//!
//! Where it cannot, rustc passes over `Par`'s own methods and finds those of rayon's traits.

use std::mem::MaybeUninit;

use outrigger_abi::captures::Place;
use outrigger_runtime::registry;
use rayon::iter::plumbing::{Consumer, ProducerCallback, UnindexedConsumer};
use rayon::prelude::*;

use super::Par;
use super::inner::Plain;
use crate::producer::{Indexed, Outline, Part, Producer};

pub trait Lower {
    type Item: Send;
    type Producer: Producer<Item = Self::Item>;

    fn lower(self) -> Self::Producer;
}

/// A value of any type that rayon can iterate over.
pub struct Source<S: IntoParallelIterator> {
    iter: S::Iter,
    /// The bytes that the value had. rayon gives no way back from its iterator, and needs that to tell a length.
    twin: MaybeUninit<S>,
}

// SAFETY: only one of the two is ever used as a value, and the twin only if `S` is `Offloaded`, and so `Send`.
unsafe impl<S: IntoParallelIterator> Send for Source<S> {}

/// A source that has a producer.
///
/// # Safety
///
/// Its `into_par_iter` must do no more than move it into the iterator.
pub unsafe trait Offloaded: IntoParallelIterator + Send + Sized {
    type Producer: Producer<Item = Self::Item>;

    fn into_producer(self) -> Self::Producer;
}

impl<S: IntoParallelIterator> Source<S> {
    pub fn new(value: S) -> Self {
        // SAFETY: any bytes may be a `MaybeUninit`.
        let twin = unsafe { std::ptr::from_ref(&value).cast::<MaybeUninit<S>>().read() };
        Source {
            iter: value.into_par_iter(),
            twin,
        }
    }
}

impl<S: Offloaded + Clone> Clone for Source<S> {
    fn clone(&self) -> Self {
        // SAFETY: the twin has the bytes of the value that the iterator holds.
        Source::new(unsafe { self.twin.assume_init_ref() }.clone())
    }
}

impl<S: Offloaded> Lower for Source<S> {
    type Item = S::Item;
    type Producer = S::Producer;

    fn lower(self) -> S::Producer {
        std::mem::forget(self.iter);
        // SAFETY: the iterator had only taken the value in, and is gone.
        unsafe { self.twin.assume_init() }.into_producer()
    }
}

/// Two iterators, either of which may be rayon's alone.
#[derive(Clone)]
pub struct Zipped<A, B>(pub A, pub B);

impl<A: Lower<Producer: Indexed>, B: Lower<Producer: Indexed>> Lower for Zipped<A, B> {
    type Item = (A::Item, B::Item);
    type Producer = (A::Producer, B::Producer);

    fn lower(self) -> Self::Producer {
        (self.0.lower(), self.1.lower())
    }
}

/// A producer.
#[derive(Clone)]
pub struct Own<P>(pub P);

impl<P: Producer<Item: Send>> Lower for Own<P> {
    type Item = P::Item;
    type Producer = P;

    fn lower(self) -> P {
        self.0
    }
}

pub fn own<P>(producer: P) -> Par<Own<P>> {
    Par(Own(producer))
}

impl<S: IntoParallelIterator> ParallelIterator for Source<S> {
    type Item = S::Item;

    fn drive_unindexed<K: UnindexedConsumer<S::Item>>(self, consumer: K) -> K::Result {
        self.iter.drive_unindexed(consumer)
    }

    fn opt_len(&self) -> Option<usize> {
        self.iter.opt_len()
    }
}

impl<S: IntoParallelIterator<Iter: IndexedParallelIterator>> IndexedParallelIterator for Source<S> {
    fn len(&self) -> usize {
        self.iter.len()
    }

    fn drive<K: Consumer<S::Item>>(self, consumer: K) -> K::Result {
        self.iter.drive(consumer)
    }

    fn with_producer<K: ProducerCallback<S::Item>>(self, callback: K) -> K::Output {
        self.iter.with_producer(callback)
    }
}

impl<A: IndexedParallelIterator, B: IndexedParallelIterator> ParallelIterator for Zipped<A, B> {
    type Item = (A::Item, B::Item);

    fn drive_unindexed<K: UnindexedConsumer<Self::Item>>(self, consumer: K) -> K::Result {
        self.drive(consumer)
    }

    fn opt_len(&self) -> Option<usize> {
        Some(self.len())
    }
}

impl<A: IndexedParallelIterator, B: IndexedParallelIterator> IndexedParallelIterator
    for Zipped<A, B>
{
    fn len(&self) -> usize {
        self.0.len().min(self.1.len())
    }

    fn drive<K: Consumer<Self::Item>>(self, consumer: K) -> K::Result {
        self.0.zip(self.1).drive(consumer)
    }

    fn with_producer<K: ProducerCallback<Self::Item>>(self, callback: K) -> K::Output {
        self.0.zip(self.1).with_producer(callback)
    }
}

impl<P: Producer<Item: Send>> ParallelIterator for Own<P> {
    type Item = P::Item;

    fn drive_unindexed<K: UnindexedConsumer<P::Item>>(self, consumer: K) -> K::Result {
        let (indices, part) = self.on_rayon();
        // SAFETY: rayon gives each index once.
        unsafe {
            if const { P::IS_DENSE } {
                let items = indices.map(|index| part.get(index, &Plain));
                items.drive_unindexed(consumer)
            } else {
                let items = indices.filter_map(|index| part.find(index, &Plain));
                items.drive_unindexed(consumer)
            }
        }
    }

    fn opt_len(&self) -> Option<usize> {
        let outline = self.0.outline();
        (P::IS_DENSE && !outline.is_endless).then_some(outline.length)
    }
}

impl<P: Indexed<Item: Send>> IndexedParallelIterator for Own<P> {
    fn len(&self) -> usize {
        whole_length(self.0.outline())
    }

    fn drive<K: Consumer<P::Item>>(self, consumer: K) -> K::Result {
        let (indices, part) = self.on_rayon();
        // SAFETY: as above.
        let items = indices.map(|index| unsafe { part.get(index, &Plain) });
        items.drive(consumer)
    }

    fn with_producer<K: ProducerCallback<P::Item>>(self, callback: K) -> K::Output {
        let (indices, part) = self.on_rayon();
        // SAFETY: as above.
        let items = indices.map(|index| unsafe { part.get(index, &Plain) });
        items.with_producer(callback)
    }
}

impl<P: Producer> Own<P> {
    fn on_rayon(
        &self,
    ) -> (
        impl IndexedParallelIterator<Item = usize>,
        impl Part<Item = P::Item>,
    ) {
        let Outline {
            length,
            owner,
            grain: [least, most],
            ..
        } = self.0.outline();
        let is_on_host = owner == Place::BORROWED
            || registry::numbered(owner).is_some_and(|device| device.limits().memory.is_none());
        assert!(
            is_on_host,
            "a chain that runs on rayon cannot read a GPU's buffer; use only the methods of `outrigger::iter::Par`, or copy the items with `to_vec`"
        );
        let indices = (0..length).into_par_iter();
        (
            indices.with_min_len(least).with_max_len(most),
            self.0.part(0..length),
        )
    }
}

/// For what depends on where a chain ends.
#[track_caller]
pub fn whole_length(outline: Outline) -> usize {
    assert!(
        !outline.is_endless,
        "a range has more than `usize::MAX` numbers; work on smaller parts"
    );
    outline.length
}
