//! Producers that are made of another. Each is also its own part, with its closures by reference.

use std::ops::Range;

use outrigger_abi::captures::Place;

use super::{Cursor, Indexed, Outline, Part, Producer, position};

#[derive(Clone)]
pub struct Map<B, F>(pub B, pub F);

impl<B: Producer, F: Fn(B::Item) -> R + Send + Sync, R> Producer for Map<B, F> {
    type Item = R;
    const IS_DENSE: bool = B::IS_DENSE;
    const CALLS: bool = true;

    fn outline(&self) -> Outline {
        self.0.outline()
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = R> {
        Map(self.0.part(range), &self.1)
    }
}

impl<B: Indexed, F: Fn(B::Item) -> R + Send + Sync, R> Indexed for Map<B, F> {}

impl<B: Part, F: Fn(B::Item) -> R + Sync, R> Part for Map<B, &F> {
    type Item = R;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> R {
        // SAFETY: the caller vouches for the index.
        self.1(unsafe { self.0.get(index, cursor) })
    }

    #[inline]
    unsafe fn find(&self, index: usize, cursor: &impl Cursor) -> Option<R> {
        // SAFETY: as above.
        Some(self.1(unsafe { self.0.find(index, cursor) }?))
    }
}

macro_rules! sparse {
    ($name:ident<$($result:ident)?>: Fn($argument:ty) -> $verdict:ty => $item:ty, |$test:ident, $value:ident| $kept:expr) => {
        #[derive(Clone)]
        pub struct $name<B, F>(pub B, pub F);

        impl<B: Producer, F: Fn($argument) -> $verdict + Send + Sync, $($result)?> Producer for $name<B, F> {
            type Item = $item;
            const IS_DENSE: bool = false;
            const CALLS: bool = true;

            fn outline(&self) -> Outline {
                self.0.outline()
            }

            fn part(&self, range: Range<usize>) -> impl Part<Item = $item> {
                $name(self.0.part(range), &self.1)
            }
        }

        impl<B: Part, F: Fn($argument) -> $verdict + Sync, $($result)?> Part for $name<B, &F> {
            type Item = $item;

            unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> $item {
                // SAFETY: the caller vouches for the index and its item.
                unsafe { self.find(index, cursor).unwrap_unchecked() }
            }

            #[inline]
            unsafe fn find(&self, index: usize, cursor: &impl Cursor) -> Option<$item> {
                // SAFETY: the caller vouches for the index.
                let $value = unsafe { self.0.find(index, cursor) }?;
                let $test = self.1;
                $kept
            }
        }
    };
}

sparse!(Filter<>: Fn(&B::Item) -> bool => B::Item, |test, value| test(&value).then_some(value));
sparse!(FilterMap<R>: Fn(B::Item) -> Option<R> => R, |test, value| test(value));

/// For each index, its item if it has one.
pub struct Found<B>(pub B);

impl<B: Producer> Producer for Found<B> {
    type Item = Option<B::Item>;
    const CALLS: bool = B::CALLS;

    fn outline(&self) -> Outline {
        self.0.outline()
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = Self::Item> {
        Found(self.0.part(range))
    }
}

impl<B: Part> Part for Found<B> {
    type Item = Option<B::Item>;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> Self::Item {
        // SAFETY: the caller vouches for the index.
        unsafe { self.0.find(index, cursor) }
    }
}

/// With the number of the first item.
#[derive(Clone)]
pub struct Enumerate<B>(pub B, pub usize);

impl<B: Indexed> Producer for Enumerate<B> {
    type Item = (usize, B::Item);
    const CALLS: bool = B::CALLS;

    fn outline(&self) -> Outline {
        self.0.outline()
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = Self::Item> {
        Enumerate(self.0.part(range.clone()), self.1 + range.start)
    }
}

impl<B: Indexed> Indexed for Enumerate<B> {}

impl<B: Part> Part for Enumerate<B> {
    type Item = (usize, B::Item);

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> Self::Item {
        // SAFETY: the caller vouches for the index.
        let item = unsafe { self.0.get(index, cursor) };
        (self.1.wrapping_add(index), item)
    }
}

/// Another outline for the items from `start` on. It leaves no trace in a kernel.
#[derive(Clone)]
pub struct Window<B> {
    pub base: B,
    pub start: usize,
    pub outline: Outline,
}

impl<B: Producer> Window<B> {
    /// The range must lie within the base.
    pub fn of(base: B, range: Range<usize>) -> Self {
        Window {
            start: range.start,
            outline: Outline {
                is_endless: false,
                ..base.outline().with_length(range.len())
            },
            base,
        }
    }
}

impl<B: Producer> Producer for Window<B> {
    type Item = B::Item;
    const IS_DENSE: bool = B::IS_DENSE;
    const CALLS: bool = B::CALLS;

    fn outline(&self) -> Outline {
        self.outline
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = B::Item> {
        self.base
            .part(self.start + range.start..self.start + range.end)
    }
}

impl<B: Indexed> Indexed for Window<B> {}

/// With the length.
#[derive(Clone)]
pub struct Rev<B>(pub B, pub usize);

impl<B: Indexed> Producer for Rev<B> {
    type Item = B::Item;
    const CALLS: bool = B::CALLS;

    fn outline(&self) -> Outline {
        self.0.outline()
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = B::Item> {
        let mirrored = self.1 - range.end..self.1 - range.start;
        Rev(self.0.part(mirrored), range.len())
    }
}

impl<B: Indexed> Indexed for Rev<B> {}

impl<B: Part> Part for Rev<B> {
    type Item = B::Item;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> B::Item {
        let mirrored = self.1.wrapping_sub(1).wrapping_sub(index);
        // SAFETY: it is in range as the index is.
        unsafe { self.0.get(mirrored, cursor) }
    }
}

/// Every so-manyth item. The step is not 0.
#[derive(Clone)]
pub struct Steps<B>(pub B, pub usize);

impl<B: Indexed> Producer for Steps<B> {
    type Item = B::Item;
    const CALLS: bool = B::CALLS;

    fn outline(&self) -> Outline {
        let base = self.0.outline();
        base.with_length(base.length.div_ceil(self.1))
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = B::Item> {
        let span = match range.clone().next_back() {
            Some(last) => range.start * self.1..last * self.1 + 1,
            None => 0..0,
        };
        Steps(self.0.part(span), self.1)
    }
}

impl<B: Indexed> Indexed for Steps<B> {}

impl<B: Part> Part for Steps<B> {
    type Item = B::Item;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> B::Item {
        // SAFETY: the base has the index of the last step.
        unsafe { self.0.get(position(0, index, self.1), &Skipping(cursor)) }
    }
}

/// Marks no element as an item's own, since the elements between them must keep their values.
struct Skipping<'a, C>(&'a C);

impl<C: Cursor> Cursor for Skipping<'_, C> {
    #[inline]
    fn begin(&self, item: usize) {
        self.0.begin(item);
    }

    #[inline]
    fn position(&self) -> [usize; 3] {
        self.0.position()
    }

    #[inline]
    unsafe fn reach<T>(&self, place: &Place, start: usize, length: usize) -> *mut T {
        // SAFETY: the caller vouches for the items.
        unsafe { self.0.reach(place, start, length) }
    }
}

/// One value for each `run` items of the base, and one if it has none.
#[derive(Clone)]
pub struct Fold<B, I, F> {
    pub base: B,
    /// That of the base.
    pub length: usize,
    pub run: usize,
    pub identity: I,
    pub step: F,
}

impl<B, I, F, T> Producer for Fold<B, I, F>
where
    B: Producer,
    I: Fn() -> T + Send + Sync,
    F: Fn(T, B::Item) -> T + Send + Sync,
{
    type Item = T;
    const CALLS: bool = true;

    fn outline(&self) -> Outline {
        let length = self.length.div_ceil(self.run).max(1);
        Outline::of(length, self.base.outline().owner)
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = T> {
        let [start, end] =
            [range.start, range.end].map(|run| run.saturating_mul(self.run).min(self.length));
        Fold {
            base: self.base.part(start..end),
            length: end - start,
            run: self.run,
            identity: &self.identity,
            step: &self.step,
        }
    }
}

impl<B, I, F, T> Part for Fold<B, &I, &F>
where
    B: Part,
    I: Fn() -> T + Sync,
    F: Fn(T, B::Item) -> T + Sync,
{
    type Item = T;

    #[inline]
    unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> T {
        let start = position(0, index, self.run);
        let mut value = (self.identity)();
        for offset in 0..self.run.min(self.length.wrapping_sub(start)) {
            // SAFETY: runs are disjoint, and end with the base.
            if let Some(item) = unsafe { self.base.find(start.wrapping_add(offset), cursor) } {
                value = (self.step)(value, item);
            }
        }
        value
    }
}
