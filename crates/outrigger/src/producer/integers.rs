//! Producers of numbers.

use std::ops::{Range, RangeInclusive};

use outrigger_abi::captures::Place;

use super::{Cursor, Indexed, Outline, Part, Producer};

/// A range for [`Device::map`](crate::Device::map) and its like: `a..b` or `a..=b`, of any integer type.
///
/// Numbers that do not say their type are `usize`s:
///
/// ```
/// let dev = outrigger::Device::open()?;
/// assert_eq!(dev.map(0..2, |i| size_of_val(&i.pow(2)))?, [size_of::<usize>(); 2]);
/// assert_eq!(dev.map(-1..=1i8, |i| i.abs())?, [1, 0, 1]);
/// # Ok::<(), outrigger::Error>(())
/// ```
pub trait Indices {
    /// The type of its numbers.
    type Index: Integer;

    #[doc(hidden)]
    fn into_count(self) -> Count<Self::Index>;
}

/// Every type has it for every `I`. But for a trait object, rustc first tries the `I` that the object names.
pub trait Guess<I> {
    type Any;
}

impl<T: ?Sized, I> Guess<I> for T {
    type Any = ();
}

impl<I: Integer> Indices for Range<I>
where
    dyn Guess<usize, Any = ()>: Guess<I, Any = ()>,
{
    type Index = I;

    fn into_count(self) -> Count<I> {
        self.into()
    }
}

impl<I: Integer> Indices for RangeInclusive<I>
where
    dyn Guess<usize, Any = ()>: Guess<I, Any = ()>,
{
    type Index = I;

    fn into_count(self) -> Count<I> {
        self.into()
    }
}

pub trait Integer: Copy + Ord + Send + Sync {
    /// How far a larger number is, if that fits.
    fn distance_to(self, other: Self) -> Option<usize>;

    /// Wraps around.
    fn advanced(self, steps: usize) -> Self;

    /// What an [`Error`](crate::Error) calls the item with this index.
    fn as_item(self) -> usize;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        #[allow(clippy::unnecessary_cast)]
        impl Integer for $integer {
            #[inline]
            fn distance_to(self, other: Self) -> Option<usize> {
                usize::try_from(self.abs_diff(other)).ok()
            }

            #[inline]
            fn advanced(self, steps: usize) -> Self {
                self.wrapping_add(steps as Self)
            }

            #[inline]
            fn as_item(self) -> usize {
                self as usize
            }
        }
    )*};
}

integers!(
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize
);

/// Numbers from a first one on.
#[derive(Clone, Copy)]
pub struct Count<I> {
    pub start: I,
    /// `None` if it does not fit.
    pub length: Option<usize>,
}

impl<I: Integer> From<Range<I>> for Count<I> {
    fn from(range: Range<I>) -> Self {
        Count {
            start: range.start,
            length: range.start.distance_to(range.end.max(range.start)),
        }
    }
}

impl<I: Integer> From<RangeInclusive<I>> for Count<I> {
    fn from(range: RangeInclusive<I>) -> Self {
        let start = *range.start();
        let length = match range.is_empty() {
            true => Some(0),
            false => start
                .distance_to(*range.end())
                .and_then(|last| last.checked_add(1)),
        };
        Count { start, length }
    }
}

impl<I: Integer> Producer for Count<I> {
    type Item = I;

    fn outline(&self) -> Outline {
        Outline {
            is_endless: self.length.is_none(),
            ..Outline::of(self.length.unwrap_or(usize::MAX), Place::BORROWED)
        }
    }

    fn part(&self, range: Range<usize>) -> impl Part<Item = I> {
        Onward(self.start.advanced(range.start))
    }
}

impl<I: Integer> Indexed for Count<I> {}

struct Onward<I>(I);

impl<I: Integer> Part for Onward<I> {
    type Item = I;

    #[inline]
    unsafe fn get(&self, index: usize, _: &impl Cursor) -> I {
        self.0.advanced(index)
    }
}

/// The [position](Cursor::position) of each item. Unlike a [`Count`], it shows the compiler that a loop starts at 0.
pub struct Positions;

impl Producer for Positions {
    type Item = [usize; 3];

    fn outline(&self) -> Outline {
        Outline::of(usize::MAX, Place::BORROWED)
    }

    fn part(&self, _: Range<usize>) -> impl Part<Item = [usize; 3]> {
        Positions
    }
}

impl Part for Positions {
    type Item = [usize; 3];

    #[inline]
    unsafe fn get(&self, _: usize, cursor: &impl Cursor) -> [usize; 3] {
        cursor.position()
    }
}
