//! Stable sorts: by the bits of short keys, and otherwise by comparisons.

mod keys;
mod merge;
mod radix;

use std::cmp::Ordering;
use std::mem::MaybeUninit;

use outrigger_abi::Form;
use outrigger_abi::captures::Place;
use outrigger_runtime::Launch;
use rayon::prelude::*;

pub use self::keys::{IntegerKey, SortKey};
use super::Scatter;
use crate::job::{Job, Zero};
use crate::loops::mapped;
use crate::producer::{Cursor, Elements, Fresh, Part, Positions, Producer, Target, reserve};
use crate::{Buffer, Device, Error, ErrorKind, Math, Output, View, ViewMut};

/// The unsigned type that holds a key's bits.
pub trait Bits: Copy + Send + Sync + Into<u64> {
    const WIDTH: u32 = 8 * size_of::<Self>() as u32;

    fn of(bits: u64) -> Self;

    /// Its lowest 32 bits after a shift to the right.
    fn shifted(self, by: u32) -> u32;
}

macro_rules! bits {
    ($($ty:ty),*) => {$(
        #[allow(clippy::unnecessary_cast)]
        impl Bits for $ty {
            #[inline]
            fn of(bits: u64) -> Self {
                bits as Self
            }

            #[inline]
            fn shifted(self, by: u32) -> u32 {
                self.wrapping_shr(by) as u32
            }
        }
    )*};
}

bits!(u32, u64);

impl<M: Math> Device<M> {
    /// Sorts items by a key, and keeps the order of those with equal keys. `key` is called once for each.
    ///
    /// On a GPU, keys of up to 64 bits take one pass for each byte in which they differ. Longer ones are compared, in
    /// one pass for each doubling of the length. It needs memory for two copies of the keys and one of the items.
    ///
    /// ```
    /// let mut pairs = [(3, 'a'), (-1, 'b'), (3, 'c'), (0, 'd')];
    /// outrigger::Device::open()?.sort_by_key(&mut pairs, |pair| pair.0)?;
    /// assert_eq!(pairs, [(-1, 'b'), (0, 'd'), (3, 'a'), (3, 'c')]);
    /// # Ok::<(), outrigger::Error>(())
    /// ```
    #[track_caller]
    pub fn sort_by_key<T: Copy + Send + Sync, K: SortKey>(
        &self,
        items: impl Output<Item = T>,
        key: impl Fn(&T) -> K + Sync,
    ) -> Result<(), Error> {
        let key = &key;
        let bits = move |item: &T| key(item).bits();
        if const { K::BITS <= 32 } {
            self.in_place(items, |dev, items| {
                dev.sort_buffer::<u32, T>(items, K::BITS, bits)
            })
        } else if const { K::BITS <= 64 } {
            self.in_place(items, |dev, items| {
                dev.sort_buffer::<u64, T>(items, K::BITS, bits)
            })
        } else {
            self.sort_by_compared_keys(items.into_view(), key, K::order)
        }
    }

    /// Sorts items that the device can use in place.
    #[track_caller]
    fn sort_buffer<B: Bits, T: Copy + Send + Sync>(
        &self,
        items: ViewMut<T>,
        width: u32,
        bits: impl Fn(&T) -> u64 + Sync,
    ) -> Result<(), Error> {
        match self.is_processor() {
            true => self.sort_on_processor::<B, T>(items, bits),
            false => self.sort_by_digits::<B, T, T>(View::of(items.place), (width, bits), items),
        }
    }

    /// Asks for each key once, and finds the order of those.
    #[track_caller]
    pub(crate) fn sort_by_compared_keys<T: Send, K: Send>(
        &self,
        items: ViewMut<T>,
        key: &(impl Fn(&T) -> K + Sync),
        compare: impl Fn(&K, &K) -> Ordering + Sync,
    ) -> Result<(), Error> {
        let input = Unshared(items.view(..));
        let keys = self.map(0..count(items.len())?, move |i| key(input.get(i as usize)))?;
        let (input, compare) = (Unshared(View::from(&keys)), &compare);
        let is_less = move |a, b| compare(input.get(a), input.get(b)).is_lt();
        if let Some(order) = self.order_on_gpu(keys.len(), is_less)? {
            return self.arrange(items, &order);
        }
        let mut keys = Vec::from_iter(keys.into_iter().zip(0u32..));
        keys.par_sort_by(|a, b| compare(&a.0, &b.0));
        let order = Vec::from_iter(keys.into_iter().map(|key| key.1));
        self.arrange(items, &self.upload(&order)?)
    }

    /// Shows a launch that has the captures and the code of a sort by comparisons.
    #[track_caller]
    pub(crate) fn describe_comparison<T: Send, R>(
        &self,
        items: View<T>,
        is_less: &(impl Fn(&T, &T) -> bool + Sync),
        look: &mut dyn FnMut(&Launch) -> R,
    ) -> R {
        let (input, mut verdicts) = (Unshared(items), [false]);
        let outputs = (Positions, Elements::from(ViewMut::from(&mut verdicts)));
        let test = mapped(outputs, move |([a, ..], verdict)| {
            *verdict = is_less(input.get(a), input.get(0));
        });
        let job = Job {
            part: test.part(0..1),
            size: [1],
            origin: Zero,
        };
        look(&self.describe(&job))
    }

    /// Sorts items of any type that needs no drop by some bits, which are asked for once for each.
    #[track_caller]
    pub(crate) fn sort_by_bits<B: Bits, T: Send>(
        &self,
        items: ViewMut<T>,
        bits: impl Fn(&T) -> u64 + Sync,
    ) -> Result<(), Error> {
        self.or_on_processor(items.place.device == Place::BORROWED, |dev| {
            let items = ViewMut::<T>::of(items.place);
            if dev.is_processor() {
                return dev.sort_on_processor::<B, T>(items, &bits);
            }
            // Items that may hold pointers stay where they are until their order is known.
            let mut order = dev.positions(items.len())?;
            dev.sort_by_digits::<B, T, u32>(items.view(..), (B::WIDTH, &bits), order.view_mut(..))?;
            dev.arrange(items, &order)
        })
    }

    /// Sorts items on a GPU, and says whether it has. It leaves them to the host if the loop has moved, or the order is not total.
    #[track_caller]
    pub(crate) fn sort_on_gpu<T: Send>(
        &self,
        items: ViewMut<T>,
        is_less: impl Fn(&T, &T) -> bool + Sync,
    ) -> Result<bool, Error> {
        let (input, is_less) = (Unshared(items.view(..)), &is_less);
        let order =
            self.order_on_gpu(items.len(), move |a, b| is_less(input.get(a), input.get(b)))?;
        let Some(order) = order else {
            return Ok(false);
        };
        self.arrange(items, &order).map(|()| true)
    }

    #[track_caller]
    fn sort_on_processor<B: Bits, T: Send>(
        &self,
        items: ViewMut<T>,
        bits: impl Fn(&T) -> u64 + Sync,
    ) -> Result<(), Error> {
        struct Keys<'a, B, T, F>(Fresh<B>, Unshared<'a, T>, F);
        impl<B: Bits, T: Send, F: Fn(&T) -> u64 + Sync> Part for Keys<'_, B, T, F> {
            type Item = ();
            const FORM: Form = Form::Processor;

            #[inline]
            unsafe fn get(&self, index: usize, cursor: &impl Cursor) {
                // SAFETY: the caller vouches for the index.
                unsafe { (self.0.0.own(index, cursor)).write(B::of(self.2(self.1.0.item(index)))) }
            }
        }
        // SAFETY: the loop writes each.
        let mut keys = unsafe { self.uninitialised::<B>(items.len()) }?;
        let target = Fresh::<B>(Target::new(keys.view(..).place));
        // SAFETY: there is a key for each item.
        unsafe { self.run_part(Keys(target, Unshared(items.view(..)), bits), [keys.len()]) }?;
        let differing = self.differing_bits(keys.view(..))?;
        self.sort_in_buckets(keys.view_mut(..), items, differing)
    }

    /// All sorts of such keys share these kernels.
    #[track_caller]
    fn differing_bits<B: Bits>(&self, keys: View<B>) -> Result<u64, Error> {
        let differing = |i: usize| keys[i].into() ^ keys[0].into();
        self.reduce(0..keys.len(), 0, differing, |a, b| a | b)
    }

    /// All sorts share this kernel.
    #[track_caller]
    fn positions(&self, length: usize) -> Result<Buffer<u32>, Error> {
        // SAFETY: the loop writes each.
        let mut order = unsafe { self.uninitialised(count(length)? as usize) }?;
        self.for_each(&mut order, |i, own| *own = i as u32)?;
        Ok(order)
    }

    #[track_caller]
    fn order_on_gpu(
        &self,
        length: usize,
        is_less: impl Fn(usize, usize) -> bool + Sync,
    ) -> Result<Option<Buffer<u32>>, Error> {
        self.or_on_processor(true, |dev| match dev.is_processor() {
            true => Ok(None),
            false => dev.merge_positions(count(length)?, |a, b| is_less(a as usize, b as usize)),
        })
    }

    /// Brings items into an order, in which each position occurs once.
    #[track_caller]
    fn arrange<T: Send>(&self, items: ViewMut<T>, order: &Buffer<u32>) -> Result<(), Error> {
        let input = Unshared(View::<MaybeUninit<T>>::of(items.place));
        if items.place.device == Place::BORROWED {
            let mut moved = Vec::new();
            reserve(&mut moved, items.len())?;
            // SAFETY: each item is read once, and nothing can fail before all are back.
            unsafe {
                let read = |&place: &u32| std::ptr::read(input.get(place as usize));
                moved.par_extend(order.to_vec_at(self.site())?.par_iter().map(read));
                let start = items.place.address.cast::<MaybeUninit<T>>();
                start.copy_from_nonoverlapping(moved.as_ptr(), moved.len());
            }
            return Ok(());
        }
        // SAFETY: likewise. The spare buffer drops none of its items.
        unsafe {
            let mut spare = self.uninitialised::<T>(items.len())?;
            let (input, target) = (Unshared(items.view(..)), Scatter::new(spare.view_mut(..)));
            self.for_range(0..order.len(), |i| {
                target.put(i, std::ptr::read(input.get(order[i] as usize)));
            })?;
            self.copy_items(spare.view(..), items)
        }
    }
}

fn count(length: usize) -> Result<u32, Error> {
    let message = "this sort takes fewer than 2^32 items; sort parts of them";
    u32::try_from(length).map_err(|_| Error::new(ErrorKind::Shape, message))
}

/// Items that need not be `Sync`. On the processor each goes to one thread, and a GPU cannot write to their cells.
struct Unshared<'a, T>(View<'a, T>);

// SAFETY: see above.
unsafe impl<T: Send> Sync for Unshared<'_, T> {}
// SAFETY: see above.
unsafe impl<T: Send> Send for Unshared<'_, T> {}

impl<T> Unshared<'_, T> {
    #[inline]
    fn get(&self, index: usize) -> &T {
        &self.0[index]
    }
}
