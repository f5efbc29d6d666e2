//! The numbers that blocks multiply, and those that they add the products in.

use outrigger_abi::intrinsic::Factors;

/// The items of a [`Matrix`](super::Matrix): `i8`, and with the feature `half` that crate's `f16` and `bf16`.
pub trait Factor: sealed::Factor {
    /// `i32` or `f32`.
    type Sum: Sum;

    /// The same number as a sum.
    fn widen(self) -> Self::Sum;
}

/// The items of [`Sums`](super::Sums): `i32` and `f32`.
pub trait Sum: sealed::Sum {}

mod sealed {
    pub trait Factor: Copy + Default + Send + Sync {
        const KIND: super::Factors;

        fn bits(self) -> u32;
    }

    pub trait Sum: Copy + Default + Send + Sync {
        fn plus_product(self, left: Self, right: Self) -> Self;
    }
}

macro_rules! factor {
    ($factor:ty, $sum:ty, $kind:ident, $bits:expr) => {
        impl Factor for $factor {
            type Sum = $sum;

            #[inline]
            fn widen(self) -> $sum {
                self.into()
            }
        }

        impl sealed::Factor for $factor {
            const KIND: Factors = Factors::$kind;

            #[inline]
            fn bits(self) -> u32 {
                $bits(self).into()
            }
        }
    };
}

factor!(i8, i32, I8, i8::cast_unsigned);
#[cfg(feature = "half")]
factor!(half::f16, f32, F16, half::f16::to_bits);
#[cfg(feature = "half")]
factor!(half::bf16, f32, Bf16, half::bf16::to_bits);

impl Sum for i32 {}

impl sealed::Sum for i32 {
    #[inline]
    fn plus_product(self, left: i32, right: i32) -> i32 {
        self.wrapping_add(left.wrapping_mul(right))
    }
}

impl Sum for f32 {}

impl sealed::Sum for f32 {
    #[inline]
    fn plus_product(self, left: f32, right: f32) -> f32 {
        self + left * right
    }
}
