//! rayon's parallel iterators, as kernels.
//!
//! ```
//! use outrigger::prelude::*; // was: use rayon::prelude::*;
//!
//! let (x, mut y) = (vec![1.0f32, 2.0, 3.0], vec![10.0f32; 3]);
//! y.par_iter_mut().zip(&x).for_each(|(y, x)| *y += 2.0 * x);
//! assert_eq!(y.par_iter().sum::<f32>(), 42.0);
//! ```
//!
//! Each source gives a [`Par`], whose own methods are those that are offloaded. It also is a `ParallelIterator` of rayon's,
//! which supplies all others. A chain that has used one of those stays on rayon.
//!
//! An item writes only what it was given, and atomics:
//!
//! ```compile_fail,E0594
//! # use outrigger::prelude::*;
//! let mut total = 0;
//! (0..9).into_par_iter().for_each(|n| total += n);
//! ```
//!
//! ```compile_fail,E0502
//! # use outrigger::prelude::*;
//! let mut items = vec![1, 2];
//! items.par_iter_mut().enumerate().for_each(|(i, item)| *item = items[1 - i]);
//! ```
//!
//! What threads cannot share or pass on stays out of closures, sources and results:
//!
//! ```compile_fail,E0277
//! # use outrigger::prelude::*;
//! let total = std::cell::Cell::new(0);
//! (0..9).into_par_iter().for_each(|n| total.set(n));
//! ```
//!
//! ```compile_fail,E0599
//! # use outrigger::prelude::*;
//! vec![std::rc::Rc::new(1)].into_par_iter().for_each(drop);
//! ```
//!
//! ```compile_fail,E0277
//! # use outrigger::prelude::*;
//! (0..9).into_par_iter().map(std::rc::Rc::new).count();
//! ```
//!
//! No item is lent twice, and no result outlives its source:
//!
//! ```compile_fail,E0599
//! # use outrigger::prelude::*;
//! let mut items = [1, 2];
//! let twin = items.par_iter_mut().clone();
//! ```
//!
//! ```compile_fail,E0597
//! # use outrigger::prelude::*;
//! let least = {
//!     let items = vec![2, 1];
//!     items.par_iter().min()
//! };
//! ```

mod adaptors;
mod collect;
mod inner;
mod links;
mod reduce;
mod route;
mod search;
mod slices;
mod sort;
mod sources;

use std::fmt;

use rayon::iter::plumbing::{Consumer, ProducerCallback, UnindexedConsumer};
use rayon::iter::{IndexedParallelIterator, ParallelIterator};

pub use self::search::Outcome;
pub use self::slices::{ParallelSlice, ParallelSliceMut};
pub use self::sources::{
    IntoPar, IntoParallelIterator, IntoParallelRefIterator, IntoParallelRefMutIterator,
};

/// A parallel iterator. Its methods have the names, the signatures and the meaning of rayon's.
///
/// A panic in an item is a panic of the caller, and so is a device's failure.
#[derive(Clone)]
#[must_use = "a chain does nothing until it is consumed"]
pub struct Par<C>(C);

impl<C: ParallelIterator> ParallelIterator for Par<C> {
    type Item = C::Item;

    fn drive_unindexed<K: UnindexedConsumer<C::Item>>(self, consumer: K) -> K::Result {
        self.0.drive_unindexed(consumer)
    }

    fn opt_len(&self) -> Option<usize> {
        self.0.opt_len()
    }
}

impl<C: IndexedParallelIterator> IndexedParallelIterator for Par<C> {
    fn len(&self) -> usize {
        self.0.len()
    }

    fn drive<K: Consumer<C::Item>>(self, consumer: K) -> K::Result {
        self.0.drive(consumer)
    }

    fn with_producer<K: ProducerCallback<C::Item>>(self, callback: K) -> K::Output {
        self.0.with_producer(callback)
    }
}

impl<C> fmt::Debug for Par<C> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Par").finish_non_exhaustive()
    }
}
