//! Producers side by side, as far as the shortest goes.

use std::ops::Range;

use super::{Cursor, Indexed, Outline, Part, Producer};

macro_rules! zip {
    ($($member:ident $index:tt),*) => {
        /// The members must be dense.
        impl<$($member: Producer),*> Producer for ($($member,)*) {
            type Item = ($($member::Item,)*);
            const CALLS: bool = $($member::CALLS)||*;

            fn outline(&self) -> Outline {
                self.0.outline()$(.beside(self.$index.outline()))*
            }

            fn part(&self, range: Range<usize>) -> impl Part<Item = Self::Item> {
                ($(self.$index.part(range.clone()),)*)
            }
        }

        impl<$($member: Indexed),*> Indexed for ($($member,)*) {}

        impl<$($member: Part),*> Part for ($($member,)*) {
            type Item = ($($member::Item,)*);

            #[inline]
            unsafe fn get(&self, index: usize, cursor: &impl Cursor) -> Self::Item {
                // SAFETY: each has the indices of all.
                unsafe { ($(self.$index.get(index, cursor),)*) }
            }
        }
    };
}

for_tuples!(zip);
