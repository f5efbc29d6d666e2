//! Atomic floats.

use std::fmt;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use outrigger_abi::intrinsic;

macro_rules! atomic_float {
    ($($name:ident($bits:ident): $float:ident, $add:ident;)*) => {$(
        #[doc = concat!("An `", stringify!($float), "` that a loop's items can add to. Capture it, or get one from `as_atomic`.")]
        ///
        /// Each sum is rounded as on the host, but their order is not fixed. For the same bits each time, use
        /// [`reduce`](crate::Device::reduce).
        ///
        /// ```
        #[doc = concat!("let total = outrigger::", stringify!($name), "::new(0.0);")]
        /// outrigger::Device::open()?.for_range(0..8, |_| {
        ///     total.fetch_add(0.25, std::sync::atomic::Ordering::Relaxed);
        /// })?;
        /// assert_eq!(total.into_inner(), 2.0);
        /// # Ok::<(), outrigger::Error>(())
        /// ```
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name($bits);

        impl $name {
            /// One that holds this value.
            #[inline]
            pub const fn new(value: $float) -> Self {
                $name($bits::new(value.to_bits()))
            }

            /// Its value.
            #[inline]
            pub fn into_inner(self) -> $float {
                $float::from_bits(self.0.into_inner())
            }

            /// Reads it.
            #[inline]
            pub fn load(&self, order: Ordering) -> $float {
                $float::from_bits(self.0.load(order))
            }

            /// Writes it.
            #[inline]
            pub fn store(&self, value: $float, order: Ordering) {
                self.0.store(value.to_bits(), order);
            }

            /// Adds to it, and gives its old value. `Relaxed` is one instruction on a GPU that has one.
            #[inline]
            pub fn fetch_add(&self, addend: $float, order: Ordering) -> $float {
                // From 2^-100 on, an addend absorbs a subnormal and gives no subnormal sum, so flushing changes nothing.
                if order == Ordering::Relaxed && addend.abs() >= 1.0 / (1u128 << 100) as $float {
                    return intrinsic::$add(&self.0, addend);
                }
                $float::from_bits(self.0.update(order, Ordering::Relaxed, |old| ($float::from_bits(old) + addend).to_bits()))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.load(Ordering::Relaxed).fmt(f)
            }
        }
    )*};
}

atomic_float! {
    AtomicF32(AtomicU32): f32, add_f32;
    AtomicF64(AtomicU64): f64, add_f64;
}
