//! A chain inside another loop's item, which that item runs by itself.

use super::route::Route;
use crate::on_device;
use crate::producer::{Cursor, Outline, Part, Producer};
use crate::reduce::in_order;

/// Whether a chain is one.
#[inline]
pub fn is_inner(outline: Outline) -> bool {
    on_device() || Route::is_needless(outline.length, outline.owner)
}

/// For code that is no launch of its own, and uses only memory that it can reach.
pub struct Plain;

impl Cursor for Plain {
    #[inline]
    fn begin(&self, _: usize) {}

    fn position(&self) -> [usize; 3] {
        unreachable!("no chain asks for it")
    }
}

/// # Safety
///
/// The chain must be [inner](is_inner), and its items not have been taken.
#[inline]
pub unsafe fn items<P: Producer>(items: &P) -> impl Iterator<Item = P::Item> {
    let length = items.outline().length;
    let part = items.part(0..length);
    // SAFETY: each index comes once.
    (0..length).filter_map(move |index| unsafe { part.find(index, &Plain) })
}

/// # Safety
///
/// As for [`items`], and they must be dense.
#[inline]
pub unsafe fn reduce<T>(leaves: &impl Producer<Item = T>, op: &impl Fn(T, T) -> T) -> Option<T> {
    let length = leaves.outline().length;
    let part = leaves.part(0..length);
    // SAFETY: each index comes once.
    in_order(length, |index| unsafe { part.get(index, &Plain) }, op)
}
