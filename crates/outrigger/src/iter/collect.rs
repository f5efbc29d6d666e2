//! The ends that keep the items.

use std::any::type_name;
use std::mem::{ManuallyDrop, MaybeUninit, transmute_copy};

use rayon::prelude::*;

use super::links::{Lower, own};
use super::route::{self, Route, raised};
use super::{Par, inner};
use crate::loops::mapped;
use crate::producer::{Found, Indexed, Producer, Room, Window, reserve};

/// The most bytes that the slots of a filtered chain take at once.
const SLAB_BYTES: usize = 1 << 28;
/// So many slots are one thread's work.
const PIECE: usize = 1 << 15;

impl<C: Lower> Par<C> {
    /// Gathers the items in their order. Any collection but a `Vec` is then made from one, by rayon. A `Result` or an
    /// `Option` of a collection is left to rayon altogether, which stops at a failure.
    #[track_caller]
    pub fn collect<B>(self) -> B
    where
        B: FromParallelIterator<C::Item>,
    {
        let (items, name) = (self.0.lower(), type_name::<B>());
        if name.starts_with("core::result::Result<") || name.starts_with("core::option::Option<") {
            return B::from_par_iter(own(items));
        }
        as_itself(gather(items, Vec::new())).unwrap_or_else(B::from_par_iter)
    }

    /// Gathers the two halves of pairs.
    #[track_caller]
    pub fn unzip<A, B, FromA, FromB>(self) -> (FromA, FromB)
    where
        C: Lower<Item = (A, B)>,
        FromA: Default + Send + ParallelExtend<A>,
        FromB: Default + Send + ParallelExtend<B>,
        A: Send,
        B: Send,
    {
        let items = self.0.lower();
        if const { !C::Producer::IS_DENSE } {
            return gather(items, Vec::new()).into_par_iter().unzip();
        }
        let (left, right) = gather_pairs(items, Vec::new(), Vec::new());
        (extended(left), extended(right))
    }
}

impl<C: Lower<Producer: Indexed>> Par<C> {
    /// Replaces the contents of a `Vec`, whose allocation is used again.
    #[track_caller]
    pub fn collect_into_vec(self, target: &mut Vec<C::Item>) {
        *target = gather(self.0.lower(), std::mem::take(target));
    }

    /// Likewise, for the two halves of pairs.
    #[track_caller]
    pub fn unzip_into_vecs<A, B>(self, left: &mut Vec<A>, right: &mut Vec<B>)
    where
        C: Lower<Item = (A, B)>,
        A: Send,
        B: Send,
    {
        let spare = (std::mem::take(left), std::mem::take(right));
        (*left, *right) = gather_pairs(self.0.lower(), spare.0, spare.1);
    }
}

#[track_caller]
fn gather<P: Producer<Item: Send>>(items: P, mut spare: Vec<P::Item>) -> Vec<P::Item> {
    if const { P::IS_DENSE } {
        return fill(items, spare);
    }
    spare.clear();
    match inner::is_inner(items.outline()) {
        // SAFETY: the items are this call's own.
        true => spare.extend(unsafe { inner::items(&items) }),
        false => Route::sift(items, &mut spare),
    }
    spare
}

impl Route {
    #[inline(never)]
    #[track_caller]
    fn sift<P: Producer<Item: Send>>(items: P, kept: &mut Vec<P::Item>) {
        let (length, found, mut slots) = (items.outline().length, Found(items), Vec::new());
        let slab = SLAB_BYTES.div_ceil(size_of::<Option<P::Item>>().max(1));
        for start in (0..length).step_by(slab) {
            let range = start..length.min(start.saturating_add(slab));
            slots = fill(Window::of(&found, range), slots);
            compact(&mut slots, kept);
        }
    }
}

/// The items must be dense, and not have run before.
#[track_caller]
fn fill<P: Producer<Item: Send>>(items: P, spare: Vec<P::Item>) -> Vec<P::Item> {
    let outline = items.outline();
    let mut room = raised(Room::new(outline.length, spare));
    // SAFETY: the room outlives the chain, which gives each of its spots a value.
    unsafe {
        let items = mapped((items, room.spots()), |(item, spot)| spot.put(item));
        route::for_each(&items);
        room.into_vec()
    }
}

/// Likewise.
#[track_caller]
fn gather_pairs<A: Send, B: Send>(
    items: impl Producer<Item = (A, B)>,
    left: Vec<A>,
    right: Vec<B>,
) -> (Vec<A>, Vec<B>) {
    let outline = items.outline();
    let mut left = raised(Room::new(outline.length, left));
    let mut right = raised(Room::new(outline.length, right));
    // SAFETY: as above.
    unsafe {
        let items = (items, left.spots(), right.spots());
        let items = mapped(items, |((a, b), left, right)| {
            left.put(a);
            right.put(b);
        });
        route::for_each(&items);
        (left.into_vec(), right.into_vec())
    }
}

/// Moves the values of all slots to the end of a `Vec`.
#[track_caller]
fn compact<T: Send>(slots: &mut Vec<Option<T>>, kept: &mut Vec<T>) {
    let count = |piece: &mut [Option<T>]| piece.iter().flatten().count();
    let counts = match slots.len() <= PIECE {
        true => vec![count(slots)],
        false => slots.par_chunks_mut(PIECE).map(count).collect(),
    };
    let total = counts.iter().sum();
    raised(reserve(kept, total));
    let mut rest = kept.spare_capacity_mut();
    let targets = counts.iter().map(|&count| rest.split_off_mut(..count));
    let pieces = Vec::from_iter(slots.chunks_mut(PIECE).zip(targets.flatten()));
    // SAFETY: each value is moved to a place of its own, and nothing can panic before both lengths say so.
    unsafe {
        let pieces = pieces.into_par_iter();
        pieces.for_each(|(slots, target)| move_values(slots, target));
        slots.set_len(0);
        kept.set_len(kept.len() + total);
    }
}

/// It has no branch on a slot, which would often be mispredicted.
///
/// # Safety
///
/// The slots must not be used or dropped afterwards.
unsafe fn move_values<T>(slots: &[Option<T>], target: &mut [MaybeUninit<T>]) {
    let mut place = 0;
    for slot in slots {
        let Some(next) = target.get_mut(place) else {
            break;
        };
        place += usize::from(slot.is_some());
        // SAFETY: the caller vouches for the slot.
        *next = unsafe { std::ptr::read(slot) }.map_or(MaybeUninit::uninit(), MaybeUninit::new);
    }
}

fn extended<T: Send, B: Default + ParallelExtend<T>>(items: Vec<T>) -> B {
    as_itself(items).unwrap_or_else(|items| {
        let mut collection = B::default();
        collection.par_extend(items);
        collection
    })
}

/// The `Vec`, if that is the collection which rayon would make of its items.
fn as_itself<T, B>(items: Vec<T>) -> Result<B, Vec<T>> {
    if typeid::of::<B>() != typeid::of::<Vec<T>>() {
        return Err(items);
    }
    // SAFETY: the types differ at most in their lifetimes. rayon makes a `Vec` only of its own items, or references to them.
    Ok(unsafe { transmute_copy(&ManuallyDrop::new(items)) })
}
