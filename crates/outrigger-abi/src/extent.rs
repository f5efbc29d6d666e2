//! What a crate says of a raw pointer in one of its types.

use std::marker::PhantomData;

/// The compiler finds declarations by their references to this.
pub static OUTRIGGER_EXTENT_MARK: u8 = 0;

/// What `outrigger::extent!` defines. It holds for every instance of `T`'s generic.
#[repr(C)]
pub struct Declaration<T> {
    /// [`OUTRIGGER_EXTENT_MARK`].
    pub mark: &'static u8,
    /// The field that holds the pointer.
    pub pointer: &'static str,
    /// The length and the stride of each axis, each a field or a number.
    pub axes: &'static [[&'static str; 2]],
    /// Has debug info describe the type.
    pub ty: PhantomData<fn(T)>,
}
