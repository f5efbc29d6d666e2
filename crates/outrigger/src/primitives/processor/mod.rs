//! The primitives' forms for `host` and `cpu`, in which each thread goes through long pieces that fit its cache. They give
//! what the forms for blocks do.

mod filter;
mod scan;
mod sort;

use std::ops::Range;

use outrigger_abi::Form;

use crate::producer::{Cursor, Part};
use crate::{Device, Error, Math};

/// Items cut into pieces of one length, but for the last.
#[derive(Clone, Copy)]
struct Cut {
    items: usize,
    length: usize,
}

impl Cut {
    fn count(self) -> usize {
        self.items.div_ceil(self.length)
    }

    #[inline]
    fn range(self, piece: usize) -> Range<usize> {
        let start = piece.wrapping_mul(self.length);
        start..start.saturating_add(self.length).min(self.items)
    }
}

impl<M: Math> Device<M> {
    /// A few pieces for each thread, unless they would be over before a thread has woken.
    fn cut(&self, items: usize) -> Cut {
        const SHORTEST: usize = 1 << 15;
        let length = items.div_ceil(3 * self.limits().processors).max(SHORTEST);
        Cut { items, length }
    }

    #[track_caller]
    fn for_each_piece(&self, count: usize, body: impl Fn(usize) + Sync) -> Result<(), Error> {
        struct Pieces<'a, F>(&'a F);
        impl<F: Fn(usize) + Sync> Part for Pieces<'_, F> {
            type Item = ();
            const FORM: Form = Form::Pieces;

            #[inline]
            unsafe fn get(&self, piece: usize, _: &impl Cursor) {
                self.0(piece);
            }

            unsafe fn repeat(&self, _: usize, _: &impl Cursor) {}
        }
        // SAFETY: the part has no outputs.
        unsafe { self.run_part(Pieces(&body), [count]) }
    }
}
