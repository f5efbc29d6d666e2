//! Instances of `std`'s generics and panics, from which the compiler learns what this version of Rust makes of them.
//!
//! rustc leaves the members of some instances out, and the compiler works them out from other instances of the same
//! generic. These make sure that there is one which leaves no doubt: its arguments occur nowhere else in it, and are
//! not in the order that rustc would lay them out in.

#![expect(dead_code, reason = "only their descriptions are read")]

use std::collections::{
    BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque, hash_map,
};
use std::marker::PhantomData;
use std::sync::Arc;

/// The compiler finds this by its name.
#[used]
pub static OUTRIGGER_SPECIMENS: Holder<Specimens> = Holder(0, PhantomData);

/// A function that panics on the two lines after the one that is given.
#[repr(C)]
pub struct Panics(fn(i8, u32), u32);

/// The compiler finds this by its name too.
#[used]
pub static OUTRIGGER_PANICS: Panics = Panics(panic_twice, LINE + 2);

const LINE: u32 = line!();

fn panic_twice(small: i8, large: u32) {
    assert!(small != 0, "plain");
    assert!(large == 0, "{1} is not {1:4} but {0}", large, small);
}

/// Describes a type without holding one.
pub struct Holder<T>(u8, PhantomData<fn(T)>);

struct A(u8);
struct B(&'static u8);
struct C(u16);
struct D(u32);

/// The enums among its fields also show which values rustc takes from a niche, and the iterator over a table how
/// many control bytes one probe reads.
#[expect(clippy::type_complexity, reason = "it is a list of types")]
pub struct Specimens(
    (HashMap<A, B, C>, HashSet<A, B>, BTreeMap<A, B>, BTreeSet<A>),
    (Vec<A>, VecDeque<A>, LinkedList<A>, BinaryHeap<A>),
    (Arc<A>, Arc<B>, std::slice::Iter<'static, A>),
    hash_map::Iter<'static, A, B>,
    ((A,), (A, B), (B, A), (A, B, C), (A, B, C, D)),
    Option<A>,
    Option<B>,
    Option<bool>,
    Option<char>,
    Option<String>,
    Option<Option<D>>,
    Result<A, B>,
    Result<Vec<A>, C>,
);
