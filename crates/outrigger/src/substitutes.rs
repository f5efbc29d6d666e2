//! What a loop calls in place of the parts of `std` that need an operating system or an unwinder, or are too large.

use std::any::{Any, TypeId};
use std::fmt::{Arguments, format};
use std::sync::atomic::Ordering::Relaxed;

use outrigger_abi::{HASH_KEYS, intrinsic};
use outrigger_device::floats;

outrigger_device::substitutes! {
    /// The compiler finds these by this name.
    static OUTRIGGER_STD;
    {
        "std::io::stdio::_print" => print, "std::io::stdio::_eprint" => eprint,
        "std::sys::random::linux::hashmap_random_keys" => hash_keys,
        "std::sys::random::hashmap_random_keys" => hash_keys,
        "std::panicking::catch_unwind::cleanup" => caught_payload,
    }
    {
        "<f32 as core::fmt::Display>::fmt" => floats::display_f32, "<f64 as core::fmt::Display>::fmt" => floats::display_f64,
        "<f32 as core::fmt::Debug>::fmt" => floats::debug_f32, "<f64 as core::fmt::Debug>::fmt" => floats::debug_f64,
        "<f32 as core::fmt::LowerExp>::fmt" => floats::lower_exp_f32, "<f64 as core::fmt::LowerExp>::fmt" => floats::lower_exp_f64,
        "<f32 as core::fmt::UpperExp>::fmt" => floats::upper_exp_f32, "<f64 as core::fmt::UpperExp>::fmt" => floats::upper_exp_f64,
    }
}

/// The text is formatted first, so that a line leaves the device in one piece.
fn print(arguments: Arguments) {
    assert!(
        intrinsic::write(1, &format(arguments)),
        "failed printing to stdout"
    );
}

fn eprint(arguments: Arguments) {
    assert!(
        intrinsic::write(2, &format(arguments)),
        "failed printing to stderr"
    );
}

fn hash_keys() -> (u64, u64) {
    HASH_KEYS.each_ref().map(|key| key.load(Relaxed)).into()
}

/// What `catch_unwind` gives for a panic. A kernel formats no message, so asking for the payload's type is a fault.
fn caught_payload(_exception: *mut u8) -> Box<dyn Any + Send> {
    /// It has the one method of [`Any`].
    trait Unreadable {
        #[expect(dead_code, reason = "it is called as `Any::type_id`")]
        fn type_id(&self) -> TypeId;
    }
    impl Unreadable for () {
        fn type_id(&self) -> TypeId {
            panic!("a kernel keeps no payload of a panic that it catches; use only `is_ok` or `ok`")
        }
    }
    // SAFETY: only kernels run this, and the two vtables have one layout there.
    unsafe { std::mem::transmute::<Box<dyn Unreadable + Send>, _>(Box::new(())) }
}
